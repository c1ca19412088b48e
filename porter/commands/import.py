import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from porter.commands.output import print_notes
from porter.plural import counted

if TYPE_CHECKING:
    from porter.importing.patch_files import Report


@click.command("import")
@click.argument("folder", metavar="DIR", type=click.Path(True, file_okay=False, path_type=Path))
@click.option("--lines", is_flag=True, help="Show what became of each changed line of each patch.")
def command(folder: Path, lines: bool) -> None:
    """Take in a tree of .patch and .diff files, or another workspace's patches/.

    Boilerplate, and whatever the rules do, is dropped. Every other edit becomes a hand edit.
    """
    from porter.importing.import_patches import take_in
    from porter.workspace.layout import Workspace

    reports, outcomes = take_in(Workspace.find(), folder)
    for report in reports:
        _print(report, lines)
    code = print_notes(outcomes)
    _summarize(reports, lines)
    codes = (one.refusal.code if one.refusal else int(one.in_conflict) for one in reports)
    sys.exit(max(code, *codes))


def _print(report: "Report", lines: bool) -> None:
    name = click.format_filename(report.name)
    if refusal := report.refusal:
        click.echo(f"{name}:{refusal.line}: refused: {refusal.cause}.", err=True)
        return
    click.echo(f"{name}: {'; '.join(report.results)}")
    for note in dict.fromkeys(report.notes):
        click.echo(f"    {note}")
    for line, kind, detail in report.fates if lines else ():
        text = line.text.decode(errors="replace")
        click.echo(f"    {line.number}: {kind}{detail and f' ({detail})'}: {line.sign}{text}")


def _summarize(reports: list["Report"], lines: bool) -> None:
    imported = [report for report in reports if report.imported]
    with_edits = sum(report.has_edits for report in imported)
    refused = sum(bool(report.refusal) for report in reports)
    conflicts = sum(report.in_conflict for report in reports)
    generated = sum(report.generated for report in reports)
    rest = {"refused": refused, "in conflict": conflicts, "dropped as generated": generated}
    rest["not imported"] = len(reports) - len(imported) - sum(rest.values())
    click.echo(
        f"{counted(len(reports), 'patch file')}: {len(imported):,} imported "
        f"({len(imported) - with_edits:,} with no manual diff, {with_edits:,} with hand edits)"
        + "".join(f", {number:,} {what}" for what, number in rest.items() if number)
        + "."
    )
    if fates := Counter(fate.kind for report in imported for fate in report.fates):
        click.echo(
            f"Changed lines: {fates['kept']:,} kept, {fates['boilerplate']:,} on the boilerplate "
            f"list, {fates['rule']:,} covered by a rule{'' if lines else ' (--lines shows each)'}."
        )
