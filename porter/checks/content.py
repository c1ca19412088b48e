"""All that can be wrong inside one ported file, but for undefined names."""

import gc
import sys
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from porter.checks import guards, syntax
from porter.checks.file_pair import Pair
from porter.checks.findings import CONFLICT, REFUSED, SYNTAX, Finding
from porter.checks.lost_tests import find_lost
from porter.checks.missing_api import find_missing, redirects_an_import
from porter.errors import PorterError
from porter.patching.conflicts import marker_lines
from porter.rewrite import api
from porter.rewrite.model import Reference
from porter.workspace.rule_options import Options

# Enough to walk the longest chain of operators, or of `elif`, that the rules take.
_FRAMES = 8000


def examine(
    path: str, upstream: bytes, final: bytes, options: Options, left: Sequence[Reference] | None
) -> tuple[list[Finding], bool]:
    """The findings, and whether the file could be read as Python.

    `left` is the guards that the rules left, or None if the rules alone did not give this file.
    """
    if markers := marker_lines(final, upstream):
        mend = "Resolve them in generated/ and run `porter save`."
        return [Finding(path, markers[0], CONFLICT, "it holds conflict markers", mend)], False
    if not path.endswith(".py"):
        return [], False
    pair = Pair(path, upstream, final)
    gc.disable()  # a tree has no cycles, and the collector would walk it again and again
    try:
        trees: syntax.Trees | str | None = syntax.changed_trees(pair)
        if not isinstance(trees, tuple) or redirects_an_import(*trees):
            trees = syntax.whole_trees(pair)
        if trees is None:
            return [], False
        if isinstance(trees, str):
            line, _, said = trees.removeprefix("line ").partition(": ")
            cause = f"the file does not compile: {said}"
            mend = "Mend it in generated/ and run `porter save`."
            return [Finding(path, int(line), SYNTAX, cause, mend)], False
        found = [*_compared(pair, trees, options), *_guards(pair, options, left)]
        return [
            replace(each, upstream_line=each.upstream_line or pair.upstream_line(each.line))
            for each in found
        ], True
    finally:
        gc.enable()


def _compared(pair: Pair, trees: syntax.Trees, options: Options) -> list[Finding]:
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _FRAMES))
    try:
        table = api.table(options.torch_npu)
        return [*find_lost(pair, *trees), *find_missing(pair.path, *trees, table)]
    except RecursionError:
        return [Finding(pair.path, 1, REFUSED, "it nests too deeply to be checked", "Split it up.")]
    finally:
        sys.setrecursionlimit(limit)


def _guards(pair: Pair, options: Options, left: Sequence[Reference] | None) -> Iterator[Finding]:
    try:
        if left is None:
            yield from guards.left_in_edited(pair, options)
        else:
            yield from guards.left_by_rules(pair, left)
    except PorterError as error:
        yield Finding(pair.path, 1, REFUSED, f"its guards cannot be checked: {error}", "")
