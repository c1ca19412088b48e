"""What the verbs that write files print."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from porter.porting.updater import Outcome
    from porter.workspace.layout import Workspace

force_option = click.option(
    "--force", is_flag=True, help="Overwrite unsaved edits in generated/, keeping a copy."
)


def print_notes(outcomes: Sequence["Outcome"]) -> int:
    """Print what there is to say of each file, and return the exit code."""
    for outcome in outcomes:
        for note in outcome.notes:
            click.echo(note, err=bool(outcome.code))
    return max((outcome.code for outcome in outcomes), default=0)


def print_idle_settings(workspace: "Workspace") -> None:
    for entry in workspace.settings.idle_entries(workspace.portable_files | workspace.stored_files):
        click.echo(f"porter.toml: no file matches {entry}", err=True)
