"""`porter doctor`: what is installed, and what the runtime layer patches."""

import os
import platform
import textwrap
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

import click

from porter import __version__
from porter.errors import PorterError
from porter.results import summary
from porter.runtime import device, layer, patches, torch_npu_code
from porter.runtime.bare_script import without_paths
from porter.runtime.diagnosis import Diagnosis, ascend_versions, diagnose
from porter.simulator import inductor, triton_package


@click.command()
@click.option(
    "--porter-device",
    type=click.Choice(["auto", "npu", "sim"]),
    help="Where to look. The default is PORTER_DEVICE, or auto.",
)
@click.option(
    torch_npu_code.OPTION,
    metavar="wheel|FOLDER",
    help="Whose Python code to examine. The default is the one that `porter test` would run.",
)
@click.option(
    "--bug-report",
    multiple=True,
    metavar="PATCH|all",
    help="Write a bug report for the fault that this patch fixes, to .porter/bug-reports/.",
)
@click.option(
    "--self-check",
    is_flag=True,
    help="Run a few tests of porter itself on the device, and print a report that you can send.",
)
def command(
    porter_device: str | None,
    porter_torch_npu: str | None,
    bug_report: tuple[str, ...],
    self_check: bool,
) -> None:
    """Show versions, the device, and what each runtime patch finds wrong with torch_npu.

    Exits 1 if a patch cannot be applied or does not fix its fault, if a report that you asked for
    cannot be written, or if a part of the self-check fails.
    """
    from porter.runner import tested_code

    if porter_torch_npu:
        os.environ[torch_npu_code.VARIABLE] = porter_torch_npu
    to_report = patches.chosen(" ".join(bug_report))
    if porter_device:
        os.environ["PORTER_DEVICE"] = porter_device
    _row("porter", __version__)
    _row("Python", f"{platform.python_version()} on {platform.system()} {platform.machine()}")
    for package in ("torch", "torch_npu"):
        _row(package, device.installed_version(package) or "not installed")
    if self_check:
        raise SystemExit(_check_self())

    diagnoses = diagnose()
    _row("device", layer.describe_device())
    _row("chip", layer.chip())
    _row("compiler", _describe_compiler())
    code = tested_code.facts(patches.workspace_root() or Path.cwd())
    click.echo("\n".join(summary.facts(code)))
    if to_report:
        raise SystemExit(_write_reports(diagnoses, to_report, code[tested_code.CODE]))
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


def _describe_compiler() -> str:
    if device.choose() == "sim":
        if why := inductor.why_fallback():
            return f"the C++ generator, in the place of torch_npu's backend. {why}"
    elif why := triton_package.problem(any_release=True):
        return f"torch_npu's default backend cannot run. {why}"
    return f"torch_npu's backend, with triton-ascend {device.installed_version('triton-ascend')}"


def _check_self() -> int:
    """Returns the exit code."""
    if find_spec("pytest") is None or find_spec("psutil") is None:
        raise PorterError(
            "pytest or psutil is missing. In porter's folder, run `pip install '.[pytest]'`."
        )
    from porter.runner import self_check

    for package in ("triton-ascend", "decorator", "numpy", "pytest"):
        _row(package, device.installed_version(package) or "not installed")
    for name, version in ascend_versions().items():
        _row(name, version)
    click.echo("The self-check takes a few minutes.", err=True)
    run = self_check.run_checks()
    click.echo("\n".join(self_check.report(run)))
    unhealthy = [each for each in diagnose() if not each.healthy]
    for each in unhealthy:
        click.echo(without_paths(f"{'FAILED':<12}the patch {each.name}: {each.seen}"))
    verdicts = Counter(map(self_check.verdict, run.results))
    failed = verdicts["FAILED"] + len(unhealthy)
    click.echo(f"{verdicts['ok']} ok, {failed} failed, {verdicts['NOT CHECKED']} not checked.")
    return int(failed > 0)


def _write_reports(diagnoses: list[Diagnosis], wanted: set[str], code: str) -> int:
    """Returns the exit code."""
    from porter.results.bug_reports import FOLDER
    from porter.runtime.patch_reports import has_script, patch_report
    from porter.workspace.files import write_atomic
    from porter.workspace.layout import ignored_private_folder

    root = patches.workspace_root() or torch_npu_code.default(None) or Path.cwd()
    where = f"{layer.describe_device()}, {layer.chip()}"
    versions = [device.describe_pair(), *map(without_paths, (code, where))]
    failed = False
    for each in diagnoses:
        applies = each.healthy and each.fault and has_script(each.name)
        if each.name not in wanted and not ("all" in wanted and applies):
            continue
        try:
            if not (each.healthy and each.fault):
                raise PorterError(f"its verdict is `{each.verdict}`")
            if not applies:
                raise PorterError("the patch has no SCRIPT that shows a fault of torch_npu")
            text = patch_report(each, versions, simulated=device.choose() == "sim")
        except PorterError as reason:
            click.echo(f"{each.name}: no report, because {reason}.")
            failed |= each.name in wanted
            continue
        path = ignored_private_folder(root) / FOLDER / f"{each.name}.md"
        write_atomic(path, text.encode(errors="backslashreplace"))
        click.echo(f"{each.name}: {os.path.relpath(path)}")
    return int(failed)


def _row(label: str, value: str) -> None:
    click.echo(f"{label:<13} {value}")


def _paragraph(label: str, text: str | None) -> None:
    if text:
        lines = textwrap.wrap(
            f"{label}: {text}", 96, break_on_hyphens=False, break_long_words=False
        )
        click.echo(textwrap.indent("\n".join(lines), "    "))
