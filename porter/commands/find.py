import os
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import click

from porter.errors import PorterError
from porter.plural import counted
from porter.quoting import one_line
from porter.syntax.test_ids import join_id

if TYPE_CHECKING:
    from porter.search.file_search import FileUses
    from porter.search.matches import Match
    from porter.workspace.layout import Workspace

_WIDEST = 90  # a column is not padded beyond this
_FILES_NAMED = 5


class Found(NamedTuple):
    """What one tree has."""

    matches: list["Match"]
    files: dict[str, "FileUses"]
    summary: str
    shown: Callable[[str], str]  # a path or an id, as the other commands take it


@click.command("find")
@click.argument("api")
@click.option(
    "--ids",
    is_flag=True,
    help="Print only the ids, as `apply` and `test` take them. In a workspace, only upstream's.",
)
@click.option("--own", is_flag=True, help="Search only the checkout of torch_npu.")
def command(api: str, ids: bool, own: bool) -> None:
    """List the tests that use an API, with their state and their last result.

    This searches upstream's tests in a workspace, and torch_npu's own tests in a checkout. API is
    a function, a class, a method or a module, in CUDA's spelling or in the NPU's, such as
    torch.cuda.Stream.query or torch.npu.Stream.query. Exits 1 if no test uses it.
    """
    from porter.workspace.checkout import checkout_around, checkout_of
    from porter.workspace.layout import Workspace, find_root

    root = find_root(Path.cwd())
    workspace = Workspace(root) if root else None
    trees = []
    if own or not (ids and workspace):  # `apply` takes no id of a checkout
        if checkout := (workspace and checkout_of(workspace)) or checkout_around(Path.cwd()):
            trees.append(_in_checkout(checkout, api))
        elif own:
            raise PorterError(
                "there is no checkout of torch_npu here. Go to one, or name one as `checkout` in "
                "porter.toml."
            )
    if workspace and not own:
        trees.append(_in_upstream(workspace, api))
    if not trees:
        raise PorterError(
            "there is no porter.toml and no checkout of torch_npu here or in a folder above. "
            "Run `porter init`, or go to a checkout."
        )

    _print_table(trees, ids)
    for tree in trees:
        click.echo(one_line(tree.summary), err=True)
        with_tests = {each.path for each in tree.matches}
        unread = [path for path, file in tree.files.items() if not file.is_readable]
        others = [path for path in tree.files if path not in with_tests and path not in unread]
        _list_files("Code that is not a test uses it in", list(map(tree.shown, others)))
        _list_files(
            "These files may use it, but porter cannot parse them", list(map(tree.shown, unread))
        )
    sys.exit(not any(tree.matches for tree in trees))


def _in_upstream(workspace: "Workspace", api: str) -> Found:
    from porter.search.matches import PORTED, describe
    from porter.search.query import parse
    from porter.search.tree_search import TreeSearch
    from porter.workspace.stored_diffs import shown
    from porter.workspace.upstream import require_synced

    query = parse(api)
    with workspace.lock(shared=True):
        require_synced(workspace)
        files = TreeSearch.of_upstream(workspace).run(query)
        matches = list(describe(workspace, files))
    ported = sum(each.state == PORTED for each in matches)
    summary = f"Found {_amount(matches, 'test')}: {ported:,} ported."
    return Found(matches, files, summary if matches else f"No upstream test uses {api}.", shown)


def _in_checkout(checkout: Path, api: str) -> Found:
    from porter.search.matches import describe_own
    from porter.search.own_tests import own_sources, search_own

    sources = own_sources(checkout)
    files = search_own(checkout, sources, api)
    matches = list(describe_own(checkout, sources, files))
    summary = f"Found {_amount(matches, 'own test')} of {checkout}."
    if not matches:
        summary = f"No own test of {checkout} uses {api}."
    return Found(
        matches, files, summary, lambda name: shlex.quote(os.path.relpath(checkout / name))
    )


def _amount(matches: list["Match"], noun: str) -> str:
    return f"{counted(len(matches), noun)} in {counted(len({m.path for m in matches}), 'file')}"


def _print_table(trees: list[Found], ids: bool) -> None:
    rows = []
    for tree in trees:
        for each in sorted(tree.matches, key=lambda match: match.doubt):
            target = tree.shown(join_id(each.path, each.test))
            rows.append([target] if ids else [target, each.state, each.result, each.how])
    widths = [min(max(map(len, column)), _WIDEST) for column in zip(*rows, strict=True)]
    if rows:
        lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
        click.echo("\n".join(map(one_line, lines)))


def _list_files(heading: str, paths: list[str]) -> None:
    named = ", ".join(paths[:_FILES_NAMED])
    if paths[_FILES_NAMED:]:
        named += f" and {counted(len(paths) - _FILES_NAMED, 'more file')}"
    if paths:
        click.echo(one_line(f"{heading}: {named}."), err=True)
