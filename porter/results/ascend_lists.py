"""Imports and exports the known failures in whichever form one of Ascend's lists has."""

from collections.abc import Iterator
from pathlib import Path

from porter.errors import PorterError
from porter.plural import counted
from porter.results import disabled_list, node_id_lists
from porter.results.id_index import ASCEND_FORM
from porter.results.known_failures import NAME, KnownFailures
from porter.results.outcomes import FAILED, PASSES, Run
from porter.workspace.files import write_atomic


def import_list(root: Path, path: Path) -> Iterator[str]:
    """Add the list to the known failures, and yield what there is to say."""
    known, idle = KnownFailures(root), list[str]()
    if (tests := node_id_lists.read(path)) is not None:
        entries = node_id_lists.as_entries(path.name, tests)
        for start, rest in node_id_lists.meta_comment(path.name, tests).items():
            known.keep_comment(start, rest)
    else:
        entries, idle = disabled_list.load(path)
    added = known.add(entries, replace=False)
    yield f"Imported {len(entries):,} entries into {NAME}, {added:,} of them new."
    for key in idle:
        yield f"left out, because it disables nothing in torch_npu either: {key!r}"


def export_list(root: Path, path: Path) -> Iterator[str]:
    """Write the known failures to the list, and yield what there is to say."""
    known = KnownFailures(root)
    export = _export_node_ids if _takes_node_ids(known, path) else _export_disabled_tests
    yield from export(known, path)
    if simulator_only := sum(entry.where.word == "simulator" for entry in known.entries):
        yield f"{simulator_only:,} hold only on the simulator, and are left out."


def passing_files(run: Run) -> set[str]:
    """The files for a list of those that CI runs: a test passed in each, and none failed."""
    if not run.is_whole:
        raise PorterError("these results do not hold whole files. Run `porter test FILE...` first.")
    passed = {result.file for result in run.results if result.outcome in PASSES}
    return passed - {result.file for result in run.results if result.outcome == FAILED}


def _takes_node_ids(known: KnownFailures, path: Path) -> bool:
    """A file keeps its form. A new `.json` file has node ids if the known failures came as such."""
    if path.suffix.lower() == ".jsonl":
        return True
    if path.is_file() and path.stat().st_size > len("{}\r\n"):
        return node_id_lists.read(path) is not None
    lists = {entry.list_name for entry in known.entries}
    if path.name in lists:
        return True
    has_keys = any(ASCEND_FORM.fullmatch(entry.test) for entry in known.entries)
    return not has_keys and any(name.lower().endswith(".json") for name in lists)


def _export_node_ids(known: KnownFailures, path: Path) -> Iterator[str]:
    tests = node_id_lists.export(path.name, known.entries, known.comments)
    write_atomic(path.resolve(), node_id_lists.render(path, tests))
    yield f"Exported {len(tests.keys() - {node_id_lists.META}):,} node ids to {path}."
    others = [e for e in known.entries if e.test not in tests and e.where.word != "simulator"]
    keys = sum(bool(entry.list_name or ASCEND_FORM.fullmatch(entry.test)) for entry in others)
    if keys:
        yield f"Left out: {counted(keys, 'known failure')} from Ascend's other lists."
    for entry in others:
        if not entry.list_name and not ASCEND_FORM.fullmatch(entry.test):
            yield f"left out, because a node id names only one test: {entry.test}"


def _export_disabled_tests(known: KnownFailures, path: Path) -> Iterator[str]:
    own = [entry for entry in known.entries if not entry.list_name]
    exported = disabled_list.export(own)
    path.write_bytes(exported.to_json())
    yield f"Exported {len(exported.tests):,} entries to {path}."
    if exported.widened:
        yield f"{exported.widened:,} now skip in every file, and on every chip of their kind."
    if others := len(known.entries) - len(own):
        yield f"Left out: {counted(others, 'known failure')} from Ascend's lists of node ids."
    for entry in exported.left_out:
        yield f"left out, because the JSON can only name one test of a class: {entry.test}"
