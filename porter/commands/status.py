import sys
from collections import defaultdict

import click

from porter.commands.output import print_idle_settings
from porter.plural import counted

SHOWN = 20  # of files that one command fixes all at once
FIXED_BY_REGEN = ("stale", "unported", "unwritten")


@click.command("status")
def command() -> None:
    """Show what is stale, edited but unsaved, or in conflict, and the command that fixes it."""
    from porter.porting.status import DRIFT, full_survey
    from porter.workspace.git_attributes import union_merge_note
    from porter.workspace.layout import Workspace
    from porter.workspace.stored_diffs import version_note
    from porter.workspace.upstream import require_synced

    workspace = Workspace.find()
    with workspace.lock(shared=True):
        require_synced(workspace)
        paths, problems = full_survey(workspace)
    by_kind = defaultdict(list)
    for problem in problems:
        by_kind[problem.kind].append(problem)
    for kind, group in sorted(by_kind.items()):
        listed = group[:SHOWN] if kind in FIXED_BY_REGEN else group
        for problem in listed:
            fix = f". Run `{problem.fix}`." if problem.fix else ""
            click.echo(f"{kind:9}  {problem.path}: {problem.cause}{fix}")
        if rest := len(group) - len(listed):
            click.echo(f"{kind:9}  and {rest:,} more. Run `porter regen patches/`.")
    print_idle_settings(workspace)
    for note in filter(None, [version_note(workspace), union_merge_note(workspace.root)]):
        click.echo(note)
    current = paths - {problem.path for problem in problems}
    edited = sum(map(workspace.has_hand_edits, current))
    click.echo(f"{counted(len(current), 'file')} current, {edited:,} with hand edits.")
    if not paths:
        click.echo(
            "Nothing is ported yet. Run `porter apply test_cuda.py` or `porter apply --all`."
        )
    sys.exit(any(kind in (*DRIFT, "conflict") for kind in by_kind))
