import sys

import click

from porter.plural import counted
from porter.syntax.test_ids import join_id

_WIDEST = 90  # a column is not padded beyond this
_FILES_NAMED = 5


@click.command("find")
@click.argument("api")
@click.option("--ids", is_flag=True, help="Print only the ids, as `apply` and `test` take them.")
def command(api: str, ids: bool) -> None:
    """List the upstream tests that use an API, with their state and their last result.

    API is a function, a class, a method or a module, in CUDA's spelling or in the NPU's, such as
    torch.cuda.Stream.query or torch.npu.Stream.query. Exits 1 if no test uses it.
    """
    from porter.quoting import one_line
    from porter.search.matches import PORTED, describe
    from porter.search.query import parse
    from porter.search.tree_search import TreeSearch
    from porter.workspace.layout import Workspace
    from porter.workspace.stored_diffs import shown
    from porter.workspace.upstream import require_synced

    query = parse(api)
    workspace = Workspace.find()
    with workspace.lock(shared=True):
        require_synced(workspace)
        files = TreeSearch(workspace).run(query)
        matches = sorted(describe(workspace, files), key=lambda match: match.doubt)
    rows = []
    for each in matches:
        target = shown(join_id(each.path, each.test))
        rows.append([target] if ids else [target, each.state, each.result, each.how])
    widths = [min(max(map(len, column)), _WIDEST) for column in zip(*rows, strict=True)]
    if rows:
        lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
        click.echo("\n".join(map(one_line, lines)))

    with_tests = {each.path for each in matches}
    if matches:
        ported = sum(each.state == PORTED for each in matches)
        found = f"{counted(len(matches), 'test')} in {counted(len(with_tests), 'file')}"
        click.echo(f"Found {found}: {ported:,} ported.", err=True)
    else:
        click.echo(f"No upstream test uses {one_line(api)}.", err=True)
    if others := [path.removeprefix("test/") for path in files if path not in with_tests]:
        named = ", ".join(others[:_FILES_NAMED])
        if others[_FILES_NAMED:]:
            named += f" and {counted(len(others) - _FILES_NAMED, 'more file')}"
        click.echo(one_line(f"Code that is not a test uses it in: {named}."), err=True)
    sys.exit(not matches)
