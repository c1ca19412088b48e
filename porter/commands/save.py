import sys

import click

from porter.commands.output import print_notes


@click.command("save")
@click.argument("files", nargs=-1, metavar="[FILE]...")
@click.option("--reason", required=True, help="Why the new edits are needed. Reviewers read it.")
def command(files: tuple[str, ...], reason: str) -> None:
    """Store the edits made in generated/, and new files there, as manual diffs."""
    from porter.porting.save import save_targets
    from porter.porting.updater import updating
    from porter.workspace.layout import Workspace

    if not reason.strip():
        raise click.UsageError("--reason is empty. Say why the edits are needed.")
    with updating(Workspace.find()) as updater:
        updates = save_targets(updater, files, " ".join(reason.split()))
    sys.exit(print_notes(updates, "There are no unsaved edits."))
