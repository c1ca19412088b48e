import sys

import click


@click.command("check")
@click.argument("files", nargs=-1, metavar="[FILE]...")
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json", "github"]),
    default="text",
    show_default=True,
    help="`github` writes annotations and a job summary for GitHub Actions.",
)
@click.option(
    "--remove-unused", is_flag=True, help="Remove the [[accept]] entries that match no finding."
)
def command(files: tuple[str, ...], form: str, remove_unused: bool) -> None:
    """Check the ported tests, hand edits included. Needs no torch and no device.

    Exits 1 if a diff is out of step, or if a port has broken or lost something that upstream has.
    To let a finding through, give it an [[accept]] entry with a reason in porter.toml.
    """
    from porter.checks import formats, github
    from porter.checks.accept import unused_note
    from porter.checks.gate import check
    from porter.porting.regen import chosen
    from porter.workspace.layout import Workspace
    from porter.workspace.settings import NAME, remove_accepts
    from porter.workspace.tracked_files import tracked
    from porter.workspace.upstream import require_synced

    workspace = Workspace.find()
    with workspace.lock(shared=not remove_unused):
        require_synced(workspace)
        verdict = check(workspace, chosen(workspace, files, tracked(workspace)), whole=not files)
        if remove_unused:
            remove_accepts(workspace.root / NAME, verdict.unused)
            for entry in verdict.unused:
                verdict.notes.remove(unused_note(entry))
                verdict.notes.append(
                    f"{NAME}: removed the [[accept]] of {entry.finding} in {entry.file}."
                )
    if form == "github":
        lines = github.annotations(verdict, workspace.root)
        github.write_job_summary(verdict, workspace.root)
    else:
        lines = formats.as_json(verdict) if form == "json" else formats.as_text(verdict)
    click.echo("\n".join(lines))
    sys.exit(bool(verdict.findings))
