"""`porter doctor`: what is installed, and what the runtime layer patches."""

import os
import platform
import textwrap

import click

from porter import __version__
from porter.runtime import device, layer
from porter.runtime.diagnosis import diagnose


@click.command()
@click.option(
    "--porter-device",
    type=click.Choice(["auto", "npu", "sim"]),
    help="Where to look. The default is PORTER_DEVICE, or auto.",
)
def command(porter_device: str | None) -> None:
    """Show versions, the device, and what each runtime patch finds wrong with torch_npu.

    Exits 1 if a patch cannot be applied or does not fix its fault.
    """
    if porter_device:
        os.environ["PORTER_DEVICE"] = porter_device
    _row("porter", __version__)
    _row("Python", f"{platform.python_version()} on {platform.system()} {platform.machine()}")
    for package in ("torch", "torch_npu"):
        _row(package, device.installed_version(package) or "not installed")

    diagnoses = diagnose()
    _row("device", layer.describe_device())
    _row("chip", layer.chip())
    for diagnosis in diagnoses:
        click.echo(f"\n{diagnosis.name}: {diagnosis.verdict}")
        _paragraph("Fault", diagnosis.fault)
        _paragraph("Seen", diagnosis.seen)

    needed = [each for each in diagnoses if each.healthy and each.fault]
    unhealthy = [each.name for each in diagnoses if not each.healthy]
    click.echo(f"\n{len(needed)} of {len(diagnoses)} patches fix a fault of this installation.")
    if unhealthy:
        click.echo(f"Not working: {', '.join(unhealthy)}.")
        click.echo(f"Run `export PORTER_PATCHES_OFF={','.join(unhealthy)}` to go without them.")
        raise SystemExit(1)


def _row(label: str, value: str) -> None:
    click.echo(f"{label:<10} {value}")


def _paragraph(label: str, text: str | None) -> None:
    if text:
        lines = textwrap.wrap(
            f"{label}: {text}", 96, break_on_hyphens=False, break_long_words=False
        )
        click.echo(textwrap.indent("\n".join(lines), "    "))
