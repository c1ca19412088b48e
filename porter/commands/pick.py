import sys

import click

from porter.commands.output import print_notes


@click.command("pick")
@click.argument("ref", metavar="REF")
@click.argument("targets", nargs=-1, metavar="[TARGET]...")
@click.option(
    "--commit",
    "as_commit",
    is_flag=True,
    help="Bring only what the commit REF, or the range A..B, added, changed or removed.",
)
@click.option("--all", "everything", is_flag=True, help="Bring everything that REF has.")
def command(ref: str, targets: tuple[str, ...], as_commit: bool, everything: bool) -> None:
    """Bring hand edits and known failures over from a git branch or commit, with their reasons.

    A TARGET is a file, a folder or FILE::Class::test. Nothing is checked out or committed.
    Exits 1 if there is a conflict.
    """
    from porter.branches.pick import pick
    from porter.workspace.layout import Workspace

    if everything == bool(targets) and (everything or not as_commit):
        raise click.UsageError("Name files or tests, or give one of --commit and --all.")
    updates = pick(Workspace.find(), ref, targets, as_commit=as_commit)
    sys.exit(print_notes(updates, f"{ref} has no hand edit or known failure to bring over."))
