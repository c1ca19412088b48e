"""Compares what names a test from outside its file: known failures and `move_to_npu` entries."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from porter.branches.branch import ReleaseBranch, failure_key
from porter.branches.states import NO_FILE, NO_TEST, THERE, Cell, Row
from porter.results.known_failures import Entry, Where
from porter.syntax.outline import Outline
from porter.syntax.running_names import RunningNames
from porter.syntax.test_ids import first_part, leaf, split_first
from porter.workspace.targets import Target


def named_by(entry: Entry | str) -> Target:
    """The file and the test. The file is empty for a pattern of files, and for Ascend's form."""
    name = entry if isinstance(entry, str) else entry.test
    path, test = split_first(name.strip())
    if isinstance(entry, str):
        path = "test/" + path.removeprefix("test/")
    is_file = path.startswith("test/") and path.endswith(".py") and not {*path} & {*"*?["}
    return Target(path, test.strip()) if is_file else Target("", name)


def files_named(branch: ReleaseBranch) -> set[str]:
    entries: list[Entry | str] = [*branch.known_failures.entries, *branch.settings.move_to_npu]
    return {named_by(entry).path for entry in entries} - {""}


def definition(test: str, outline: Outline | None) -> str:
    """`TestFoo::test_add` for `TestFooNPU::test_add_npu_int8`; empty if the file does not say."""
    if outline is None or {*test} & {*"*?"}:
        return ""
    names, (first, method) = RunningNames(outline), split_first(test)
    if not method and (owner := names.source_class(first)):
        return owner
    found = names.source_tests(test)
    return found[0] if len(found) == 1 else ""


def _is_defined(name: str, outline: Outline) -> bool:
    owner, method = split_first(name)
    return owner in outline.scopes and (not method or leaf(name) in outline.methods(owner))


def _if_absent(named: Target, source: ReleaseBranch, target: ReleaseBranch) -> Cell:
    """A test that only running the file would reveal is taken to exist."""
    missing = Cell("missing", source=source.name)
    if not named.path:
        return missing
    if not target.has_own_upstream:
        return Cell("unknown", target.why_no_upstream)
    if (outline := target.outline(named.path)) is None:
        return NO_FILE
    name = definition(named.test, source.outline(named.path))
    return NO_TEST if name and not _is_defined(name, outline) else missing


def failure_state(entry: Entry, source: ReleaseBranch, target: ReleaseBranch) -> Cell:
    others = target.known_failures.matching(entry.test)
    others += target.failures_by_key.get(failure_key(entry), [])
    if entry.list_name:  # another list's entry would not be exported in its place
        others = [other for other in others if other.list_name in ("", entry.list_name)]
    holding = [other for other in others if other.where in (entry.where, Where())]
    if any(other.covers(entry) for other in holding):
        return THERE
    if holding and all(other.action != entry.action for other in holding):
        return Cell("conflict", f"it is recorded as `{holding[0].action}`", source.name)
    return _if_absent(named_by(entry), source, target)


def move_state(entry: str, source: ReleaseBranch, target: ReleaseBranch) -> Cell:
    named = named_by(entry)
    moved = target.settings.options(named.path).move_to_npu if named.path else ()
    wider = {"*", named.test, first_part(named.test)}
    if entry in target.settings.move_to_npu or not wider.isdisjoint(moved):
        return THERE
    return _if_absent(named, source, target)


def _is_same_row(entry: Entry, other: Entry, is_same_branch: bool) -> bool:
    """One branch's `skip` and another's `xfail` are one row, which shows a conflict."""
    return other.covers(entry) or (other.action != entry.action and not is_same_branch)


def rows(branches: Sequence[ReleaseBranch]) -> Iterator[Row]:
    seen: set[Target] = set()
    shown: dict[tuple[str, Where], list[tuple[str, Entry]]] = defaultdict(list)
    for source in branches:
        for entry in source.known_failures.entries:
            earlier = shown[failure_key(entry)]
            if not any(_is_same_row(entry, other, name == source.name) for name, other in earlier):
                earlier.append((source.name, entry))
                cells = {each.name: failure_state(entry, source, each) for each in branches}
                named = named_by(entry)
                yield Row(
                    "known-failure", named.path, named.test, entry.reason, [str(entry)], cells
                )
        for moved in source.settings.move_to_npu:
            if (named := named_by(moved)) not in seen:
                seen.add(named)
                cells = {each.name: move_state(moved, source, each) for each in branches}
                yield Row("move-to-npu", named.path, named.test, "", [moved], cells)
