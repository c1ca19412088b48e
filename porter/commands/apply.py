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
    """Write generated/ from the stored diffs, porting first what has none.

    A TARGET is a file, a folder, or FILE::Class::test. What a file needs to run comes with it.
    """
    from porter.porting.apply import apply_targets
    from porter.porting.updater import updating
    from porter.workspace.layout import Workspace

    if everything == bool(targets):
        raise click.UsageError("Give either a TARGET, such as test_cuda.py, or --all.")
    workspace = Workspace.find()
    with updating(workspace, force=force) as updater:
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
    click.echo(
        f"CUDA references: {states['rewritten']:,} rewritten, {states['kept']:,} kept, "
        f"{states['reported']:,} reported{' (see `porter report`)' * bool(states['reported'])}."
    )
    causes = Counter(skip.cause for one in ruled for skip in one.skips)
    if causes:
        click.echo(f"Skipped for what torch_npu lacks: {counted(causes.total(), 'test')}")
        for cause, number in causes.most_common(8):
            click.echo(f"{number:7,}  {cause}")
        if rest := causes.most_common()[8:]:
            click.echo(f"{sum(n for _, n in rest):7,}  {counted(len(rest), 'other cause')}")
