import sys

import click

from porter.commands.output import force_option, print_idle_settings, print_notes
from porter.plural import counted


@click.command("regen")
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option("--check", is_flag=True, help="Write nothing, and exit 1 if a diff would change.")
@force_option
def command(paths: tuple[str, ...], check: bool, force: bool) -> None:
    """Rebuild the diffs after upstream, the rules or the settings changed.

    Hand edits are carried over. One that does not fit is put on record in patches/, and shown
    as a conflict in generated/. This also finishes a git merge of patches/ and the known failures.
    """
    from porter.porting import regen
    from porter.workspace.layout import Workspace
    from porter.workspace.stored_diffs import version_note

    workspace = Workspace.find()
    if check:
        problems = regen.drift(workspace, paths)
        for problem in problems:
            click.echo(f"{problem.path}: {problem.kind}: {problem.cause}")
        if problems:
            fix = version_note(workspace) or "Run `porter regen patches/`."
            if all(problem.conflict for problem in problems):
                fix = "Run `porter status`."
            click.echo(f"{counted(len({p.path for p in problems}), 'file')} not current. {fix}")
        else:
            click.echo("The diffs are current.")
        sys.exit(bool(problems))
    updates = regen.regenerate(workspace, paths, force)
    code = print_notes(updates)
    print_idle_settings(workspace)
    files = {update.path for update in updates}
    changed = {update.path for update in updates if update.diffs_changed}
    held = {update.path for update in updates if update.code}
    click.echo(
        f"{counted(len(files), 'file')}: {len(changed):,} with new diffs, "
        f"{len(held):,} not finished."
    )
    sys.exit(code)
