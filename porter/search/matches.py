"""Describes each test that a search finds: whether it is ported, and how it last ran."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from porter.analysis.skips import PORTERS_SKIP
from porter.errors import PorterError
from porter.patching import diffs
from porter.porting.rule_cache import RulesOutput, run_rules
from porter.results import history, junit
from porter.results.history import RunHistory
from porter.results.outcomes import LABELS
from porter.search.file_search import FileUses
from porter.search.uses import IN_A_STRING, ON_A_VALUE, Use
from porter.syntax.outline import outline
from porter.syntax.running_names import RunningNames
from porter.syntax.test_ids import parent
from porter.workspace.checkout import is_checkout
from porter.workspace.layout import MANUAL_SUFFIX, Workspace
from porter.workspace.stored_diffs import read_stored
from porter.workspace.tracked_files import tracked

PORTED, NOT_PORTED, OWN = "ported", "not ported", "own test"

_DOUBTS = {IN_A_STRING: "in a string", ON_A_VALUE: "maybe, on a value of unknown type"}
_MAY_CHANGE_A_STATE = re.compile(rb"(?m)^-.*(?:def test|class |%b)" % re.escape(PORTERS_SKIP))
_Outcomes = dict[str, tuple[str, str]]


class Match(NamedTuple):
    path: str
    test: str
    state: str
    result: str
    how: str  # empty if the test itself names the API
    doubt: int


def describe(workspace: Workspace, files: dict[str, FileUses]) -> Iterator[Match]:
    tests = {path: file.tests for path, file in files.items() if file.tests}
    rules = run_rules(workspace, tests.keys() & tracked(workspace))
    outcomes = _last_outcomes(workspace)
    for path, found in tests.items():
        state_of = _states(workspace, path, rules.get(path))
        results = {}
        if outcomes.get(path):
            results = _results(workspace.read(workspace.upstream, path) or b"", outcomes[path])
        for test, (definition, use) in found.items():
            yield _match(path, test, state_of(test, definition), results, use)


def describe_own(
    checkout: Path, sources: dict[str, bytes], files: dict[str, FileUses]
) -> Iterator[Match]:
    """`porter test` keeps the results of a checkout's own tests in that checkout."""
    outcomes = _last_outcomes(Workspace(checkout))
    for path, file in files.items():
        results = _results(sources[path], outcomes[path]) if outcomes.get(path) else {}
        for test, (_, use) in file.tests.items():
            yield _match(path, test, OWN, results, use)


def _match(path: str, test: str, state: str, results: dict[str, str], use: Use) -> Match:
    result = results.get(test) or results.get("", "not run")
    return Match(path, test, state, result, _how(use), use.doubt)


def _how(use: Use) -> str:
    through = f"through {use.through}" if use.through else ""
    return ", ".join(filter(None, [through, _DOUBTS.get(use.doubt)]))


def _states(
    workspace: Workspace, path: str, ruled: RulesOutput | PorterError | None
) -> Callable[[str, str], str]:
    """Tells the state of a test from its name, and from the name of its definition."""
    if not isinstance(ruled, RulesOutput) or (ruled.diff and not workspace.has_diffs(path)):
        return lambda test, definition: NOT_PORTED
    only = workspace.settings.options(path).only
    skips = {skip.test: skip.cause for skip in ruled.skips}
    final = None
    if workspace.has_hand_edits(path):
        with suppress(PorterError):  # a damaged diff is for `status` to report
            manual = workspace.read(workspace.patches, path + MANUAL_SUFFIX) or b""
            if _MAY_CHANGE_A_STATE.search(manual):
                final = outline(read_stored(workspace, path).final or b"")
                lifted = {
                    edit.test
                    for edit in diffs.parse(path, manual).edits
                    if edit.test in final.scopes
                    and PORTERS_SKIP not in b"".join(final.text(edit.test))
                }
                skips = {test: cause for test, cause in skips.items() if test not in lifted}

    def state_of(test: str, definition: str) -> str:
        if only and {test, parent(test), definition, parent(definition)}.isdisjoint(only):
            return NOT_PORTED
        if final and definition not in final.scopes:
            return "removed by a hand edit"
        return f"skipped: torch_npu lacks {skips[definition]}" if definition in skips else PORTED

    return state_of


def _last_outcomes(workspace: Workspace) -> dict[str, _Outcomes]:
    """Those of all runs here, and of a results file that was put here since, as from CI."""
    known = RunHistory.load(workspace.private)
    last_run, saved = workspace.private / junit.NAME, workspace.private / history.NAME
    if last_run.exists() and not (
        saved.exists() and saved.stat().st_mtime >= last_run.stat().st_mtime
    ):
        known.add(junit.read(last_run))
    if is_checkout(workspace.root):  # its own tests and the ported ones share one history
        for path in known.outcomes.keys() & workspace.generated_files:
            if (workspace.root / path).is_file():
                known.outcomes[path] = {
                    "": ("unknown: an own and a ported file have this name", "")
                }
    return known.outcomes


def _results(source: bytes, outcomes: _Outcomes) -> dict[str, str]:
    """The outcomes in words, by the source's name of each test. Its variants are counted."""
    names = RunningNames(outline(source))
    counts: dict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
    for test, outcome in outcomes.items():
        for name in names.source_tests(test) if test else [""]:
            counts[name][outcome] += 1
    return {name: _in_words(found) for name, found in counts.items()}


def _in_words(counts: Counter[tuple[str, str]]) -> str:
    totals: Counter[str] = Counter()
    for (outcome, _), number in counts.items():
        totals[LABELS.get(outcome, outcome)] += number
    words = ", ".join(f"{number:,} {label}" for label, number in totals.most_common())
    if totals.total() == 1:
        words = next(iter(totals))
    return f"{words} (simulator)" if any(device == "sim" for _, device in counts) else words
