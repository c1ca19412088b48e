"""What the verbs that write files print."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from porter.porting.updater import FileUpdate
    from porter.workspace.layout import Workspace

force_option = click.option(
    "--force", is_flag=True, help="Overwrite unsaved edits in generated/, keeping a copy."
)


def print_notes(updates: Sequence["FileUpdate"], if_none: str = "") -> int:
    """Print what there is to say of each file, and return the exit code."""
    if if_none and not any(update.notes for update in updates):
        click.echo(if_none)
    for update in updates:
        for note in update.notes:
            click.echo(note, err=bool(update.code))
    return max((update.code for update in updates), default=0)


def print_idle_settings(workspace: "Workspace") -> None:
    for entry in workspace.settings.idle_entries(workspace.portable_files | workspace.stored_files):
        click.echo(f"porter.toml: no file matches {entry}", err=True)
