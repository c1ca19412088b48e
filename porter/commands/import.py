import sys
from collections import Counter
from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING

import click

from porter.commands.output import print_notes
from porter.plural import counted

if TYPE_CHECKING:
    from porter.importing.patch_files import PatchReport


@click.command("import")
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@click.option("--lines", is_flag=True, help="Show what became of each changed line of each patch.")
@click.option(
    "--move-to-npu",
    is_flag=True,
    help='If a patch only adds .npu() or device="npu" to a test, list the test under move_to_npu '
    "in porter.toml instead of storing hand edits.",
)
def command(path: Path, lines: bool, move_to_npu: bool) -> None:
    """Import one patch, a folder of .patch and .diff files, or another workspace's patches/.

    Boilerplate, and whatever the rules do, is dropped. Every other hunk becomes a hand edit if it
    fits, and a conflict if it does not.
    """
    from porter.importing.import_patches import import_patches
    from porter.workspace.layout import Workspace

    reports, outcomes = import_patches(Workspace.find(), path, move_to_npu)
    for report in reports:
        _print(report, lines)
    code = print_notes(outcomes)
    _summarize(reports, lines)
    if movable := sum(report.movable_tests for report in reports):
        click.echo(
            f"In {counted(movable, 'test')}, the patches only move tensors to the NPU. To replace "
            f"those hand edits by a setting, run `porter import --move-to-npu {quote(str(path))}`."
        )
    if conflicts := sum(report.conflicts for report in reports):
        click.echo(
            f"{counted(conflicts, 'conflict')} on record in patches/. `porter status` lists them "
            "until you resolve each in generated/ and run `porter save`, or drop it with "
            "`porter resolve`."
        )
    codes = (each.refusal.code if each.refusal else min(each.conflicts, 1) for each in reports)
    sys.exit(max(code, *codes))


def _print(report: "PatchReport", lines: bool) -> None:
    name = click.format_filename(report.name)
    if refusal := report.refusal:
        click.echo(f"{name}:{refusal.line}: refused: {refusal.cause}.", err=True)
        return
    shown = [f"{name}: {'; '.join(report.results)}", *dict.fromkeys(report.notes)]
    for line, kind, detail in report.lines if lines else ():
        text = line.text.decode(errors="replace")
        shown.append(f"{line.number}: {kind}{detail and f' ({detail})'}: {line.sign}{text}")
    click.echo("\n    ".join(shown))


def _summarize(reports: list["PatchReport"], lines: bool) -> None:
    taken = [report for report in reports if not report.refusal]
    imported = [report for report in taken if report.imported and not report.conflicts]
    with_edits = sum(report.has_edits for report in imported)
    rest = {
        "with conflicts": sum(bool(report.conflicts) for report in taken),
        "refused": len(reports) - len(taken),
        "dropped as generated": sum(report.generated for report in taken),
    }
    rest["not imported"] = len(reports) - len(imported) - sum(rest.values())
    click.echo(
        f"{counted(len(reports), 'patch file')}: {len(imported):,} imported "
        f"({len(imported) - with_edits:,} with no manual diff, {with_edits:,} with hand edits)"
        + "".join(f", {number:,} {what}" for what, number in rest.items() if number)
        + "."
    )
    if kinds := Counter(result.kind for report in reports for result in report.lines):
        rare = {
            "upstream": "already upstream",
            "conflict": "in conflict",
            "closed": "resolved earlier",
        }
        click.echo(
            f"Changed lines: {kinds['kept']:,} kept, {kinds['boilerplate']:,} on the boilerplate "
            f"list, {kinds['rule']:,} covered by a rule"
            + "".join(f", {kinds[kind]:,} {what}" for kind, what in rare.items() if kinds[kind])
            + ("." if lines else " (--lines shows each).")
        )
