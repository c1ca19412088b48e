import sys

import click

from porter.commands.output import print_notes


@click.command("resolve")
@click.argument("targets", nargs=-1, metavar="[TARGET]...")
@click.option("--all", "everything", is_flag=True, help="Resolve every conflict.")
@click.option("--upstream", is_flag=True, help="Keep the lines of upstream or of the other branch.")
@click.option("--mine", is_flag=True, help="Keep your hand edit, and drop the other change.")
@click.option("--reason", required=True, help="Why this side is right. Reviewers read it.")
def command(
    targets: tuple[str, ...], everything: bool, upstream: bool, mine: bool, reason: str
) -> None:
    """Resolve conflicts by taking one side, and save the result.

    A TARGET is a file, a folder, or FILE::Class::test. What is dropped is recorded, with the
    reason, in patches/test/FILE.conflicts.json. Commit that file too.
    """
    from porter.porting.resolve import resolve_conflicts
    from porter.porting.updater import updating
    from porter.workspace.layout import Workspace

    if everything == bool(targets):
        raise click.UsageError("Give either a TARGET, such as test_cuda.py, or --all.")
    if upstream == mine:
        raise click.UsageError("Give either --upstream or --mine.")
    if not reason.strip():
        raise click.UsageError("--reason is empty. Say why this side is right.")
    with updating(Workspace.find()) as updater:
        updates = resolve_conflicts(updater, targets, mine, " ".join(reason.split()))
    sys.exit(print_notes(updates, "There are no conflicts."))
