"""Faults of `known_failures.txt` itself."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from porter.checks.findings import CONFLICT, HIDES_EVERY_TEST, Finding
from porter.errors import PorterError
from porter.patching.conflicts import marker_lines
from porter.results.known_failures import NAME, KnownFailures
from porter.syntax.outline import lines_of, outline
from porter.syntax.test_ids import first_part, join_id, npu_variant
from porter.workspace.layout import Workspace, is_test_file
from porter.workspace.stored_diffs import read_stored
from porter.workspace.tracked_files import tracked


def find_in_known_failures(workspace: Workspace) -> Iterator[Finding]:
    text = workspace.read(workspace.root, NAME) or b""
    if markers := marker_lines(text):
        mend = "Run `porter regen`, and resolve by hand what it leaves."
        yield Finding(NAME, 0, CONFLICT, "it holds conflict markers", mend, NAME, markers[0])
    paths = cache(lambda: sorted(filter(is_test_file, tracked(workspace))))
    for number, line in enumerate(lines_of(text), 1):
        # An entry for one file is no fault, even if that is the only file so far.
        files = first_part(line.partition(b"|")[0].decode(errors="replace"))
        if "*" in files or "?" in files:
            with suppress(PorterError):  # `porter test` refuses a line that it cannot read
                known = KnownFailures(workspace.root, line)
                if known.entries and _matches_every_test(workspace, paths(), known):
                    cause = f"the known failure `{known.entries[0].test}` matches every test"
                    mend = "Name the tests that fail."
                    yield Finding(NAME, 0, HIDES_EVERY_TEST, cause, mend, NAME, number)


def _matches_every_test(workspace: Workspace, paths: list[str], known: KnownFailures) -> bool:
    has_tests = False
    for path in paths:
        for test in outline(read_stored(workspace, path).final or b"").tests:
            # Only a run can tell whether a class is device-generic.
            names = test.name, npu_variant(test.name)
            if not any(known.matching(join_id(path, name)) for name in names):
                return False
            has_tests = True
    return has_tests
