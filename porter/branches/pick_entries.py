"""Brings known failures and `move_to_npu` entries over. A plan is what goes and what comes."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from porter.branches.branch import ReleaseBranch, failure_key
from porter.branches.entries import failure_state, move_state, named_by
from porter.branches.picking import Picking
from porter.checks.edits.edited_file import surplus
from porter.results import known_failures
from porter.results.known_failures import Entry

Listed = TypeVar("Listed", Entry, str)
_MOVE = "move_to_npu"


def _changes(
    picking: Picking, listed_in: Callable[[ReleaseBranch], Sequence[Listed]]
) -> tuple[list[Listed], list[Listed]]:
    """The chosen entries that the picked commits removed, and those that they added."""
    now, old = listed_in(picking.source), listed_in(picking.earlier) if picking.earlier else []

    def chosen(entries: list[Listed]) -> list[Listed]:
        return [e for e in entries if picking.chosen.takes_entry(named_by(e), picking.source)]

    return chosen(surplus(old, now, str)), chosen(surplus(now, old, str))


def plan_failures(picking: Picking) -> tuple[list[Entry], list[Entry]]:
    gone, added = _changes(picking, lambda branch: branch.known_failures.entries)
    staying = picking.source.failures_by_key
    leaving = [
        own
        for entry in gone
        for own in picking.here.failures_by_key.get(failure_key(entry), ())
        if own.list_name == entry.list_name and entry.covers(own)
        # A test may have several entries, of which the commit removed only one.
        if own not in staying.get(failure_key(entry), ())
    ]
    leaving = list(dict.fromkeys(leaving))
    replaced = set(map(failure_key, leaving))
    coming = []
    for entry in added:
        if failure_key(entry) in replaced or picking.is_wanted(
            known_failures.NAME, entry.test, failure_state(entry, picking.source, picking.here)
        ):
            coming.append(entry)
    is_same = set(leaving) == set(coming)  # picked before
    return ([], []) if is_same else (leaving, coming)


def store_failures(picking: Picking, leaving: list[Entry], coming: list[Entry]) -> None:
    if leaving or coming:
        known, unwanted = picking.here.known_failures, set(leaving)
        known.save([*(entry for entry in known.entries if entry not in unwanted), *coming])
    _report(picking, known_failures.NAME, leaving, coming)


def plan_moves(picking: Picking) -> tuple[list[str], list[str]]:
    gone, added = _changes(picking, lambda branch: branch.settings.move_to_npu)
    states = {entry: move_state(entry, picking.source, picking.here) for entry in added}
    leaving = [entry for entry in gone if entry in picking.here.settings.move_to_npu]
    return leaving, [entry for entry in added if picking.is_wanted(_MOVE, entry, states[entry])]


def store_moves(picking: Picking, leaving: list[str], coming: list[str]) -> None:
    if not (leaving or coming):
        return
    workspace = picking.updater.workspace
    before = workspace.settings
    workspace.configure({_MOVE: [e for e in (*before.move_to_npu, *coming) if e not in leaving]})
    _report(picking, _MOVE, leaving, coming)
    after = workspace.settings
    sources = (path for path in workspace.upstream_files if path.endswith(".py"))
    changed = [path for path in sources if after.options(path) != before.options(path)]
    picking.updates += picking.updater.regen(changed)


def _report(
    picking: Picking, where: str, leaving: Sequence[object], coming: Sequence[object]
) -> None:
    for verb, entries in ("removed", leaving), ("added", coming):
        for entry in entries:
            picking.say(where, f"{verb} {entry}")
