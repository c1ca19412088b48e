import sys
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from porter.commands.output import force_option, print_idle_settings, print_notes
from porter.plural import counted

if TYPE_CHECKING:
    from porter.porting.updater import FileUpdate
    from porter.workspace.layout import Workspace


@click.command("apply")
@click.argument("targets", nargs=-1, metavar="TARGET...")
@click.option("--all", "everything", is_flag=True, help="Every file that porter.toml includes.")
@force_option
def command(targets: tuple[str, ...], everything: bool, force: bool) -> None:
    """Write generated/ from the stored diffs. A file that has no diff yet is ported first.

    A TARGET is a file, a folder, or FILE::Class::test. The helpers and data that a file needs
    are written too.
    """
    from porter.porting.apply import apply_targets
    from porter.porting.updater import updating
    from porter.workspace.layout import Workspace

    if everything == bool(targets):
        raise click.UsageError("Give either a TARGET, such as test_cuda.py, or --all.")
    workspace = Workspace.find()
    with updating(workspace, force=force, migrate=False) as updater:
        updates = apply_targets(updater, targets)
    code = print_notes(updates)
    print_idle_settings(workspace)
    _summarize(workspace, updates)
    sys.exit(code)


def _summarize(workspace: "Workspace", updates: Sequence["FileUpdate"]) -> None:
    done = [update for update in updates if not update.code]
    ruled = [update.ruled for update in done if update.ruled]
    ported = sum(bool(one.diff) for one in ruled)
    stored = sum(workspace.has_diffs(update.path) for update in done) - ported
    held = f", {len(updates) - len(done):,} not written" if len(done) < len(updates) else ""
    click.echo(
        f"{counted(len(updates), 'file')}: {ported:,} ported, {stored:,} from "
        f"stored diffs, {len(done) - ported - stored:,} copied{held}."
    )
    if not ported:
        return
    states = Counter(reference.state for one in ruled for reference in one.references)
    hint = " (see `porter report`)" if states["reported"] else ""
    click.echo(
        f"CUDA references: {states['rewritten']:,} rewritten, {states['kept']:,} kept, "
        f"{states['reported']:,} reported{hint}."
    )
    causes = Counter(skip.cause for one in ruled for skip in one.skips)
    if causes:
        click.echo(f"Skipped because torch_npu lacks a feature: {counted(causes.total(), 'test')}")
        for cause, number in causes.most_common(8):
            click.echo(f"{number:7,}  {cause}")
        if rest := causes.most_common()[8:]:
            click.echo(f"{sum(n for _, n in rest):7,}  {counted(len(rest), 'other cause')}")
