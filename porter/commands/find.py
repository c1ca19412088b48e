import sys

import click

from porter.plural import counted
from porter.quoting import one_line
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
    unread = [path for path, file in files.items() if not file.is_readable]
    others = [path for path in files if path not in with_tests and path not in unread]
    _list_files("Code that is not a test uses it in", others)
    _list_files("These files may use it, but porter cannot parse them", unread)
    sys.exit(not matches)


def _list_files(heading: str, paths: list[str]) -> None:
    named = ", ".join(path.removeprefix("test/") for path in paths[:_FILES_NAMED])
    if paths[_FILES_NAMED:]:
        named += f" and {counted(len(paths) - _FILES_NAMED, 'more file')}"
    if paths:
        click.echo(one_line(f"{heading}: {named}."), err=True)
