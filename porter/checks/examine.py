"""Runs every check in file_checks/ on one ported file."""

import sys
from copy import copy

from porter.analysis.lazy_source import collector_paused
from porter.checks import file_checks
from porter.checks.findings import CONFLICT, REFUSED, SYNTAX, Finding
from porter.checks.ported_file import PortedFile, parsed
from porter.errors import PorterError
from porter.patching.conflicts import marker_lines
from porter.syntax.compile_errors import CompileError, syntax_error
from porter.syntax.limits import PastLimit

# Enough to walk the longest chain of operators, or of `elif`, that the rules take.
_FRAMES = 8000


@collector_paused()
def examine(file: PortedFile) -> tuple[list[Finding], bool]:
    """The findings, and whether the file could be read as Python."""
    if markers := marker_lines(file.final, file.upstream):
        mend = "Resolve them in generated/ and run `porter save`."
        return [Finding(file.path, markers[0], CONFLICT, "it holds conflict markers", mend)], False
    if not file.path.endswith(".py"):
        return [], False
    file = copy(file)  # its syntax trees go when this returns
    limit = sys.getrecursionlimit()
    try:
        if (file.is_edited or file.guards_left is None) and not _edits_compile(file):
            faults = syntax_faults(file)
            if faults or isinstance(parsed(file.final, whole=True), CompileError):
                return faults, False
        sys.setrecursionlimit(max(limit, _FRAMES))
        return _run_checks(file), True
    finally:
        sys.setrecursionlimit(limit)


def _edits_compile(file: PortedFile) -> bool:
    """A quick test, which leaves out the functions that no hand edit touches."""
    if isinstance(file.final_source, CompileError):
        return False
    try:
        for change in file.edit.changes:
            if not change.new.scope.is_class:
                file.final_source.parse_body(file.final_source.node(change.new.scope))
    except (SyntaxError, ValueError, LookupError, RecursionError, MemoryError, PastLimit):
        return False
    return not syntax_error(file.final_source.tree)


def syntax_faults(file: PortedFile) -> list[Finding]:
    """Why the port does not compile, if upstream's file does."""
    if isinstance(final := parsed(file.final, whole=True), CompileError):
        fault = None if isinstance(parsed(file.upstream, whole=True), CompileError) else final
    else:
        # Some faults only the compiler sees, such as a line above `from __future__`.
        fault = syntax_error(file.final)
        fault = None if fault and syntax_error(file.upstream) else fault
    if not fault:
        return []
    cause = f"the file does not compile: {fault.cause}"
    mend = "Fix it in generated/ and run `porter save`."
    return [Finding(file.path, fault.line, SYNTAX, cause, mend)]


def _run_checks(file: PortedFile) -> list[Finding]:
    found: list[Finding] = []
    for check in file_checks.ALL:
        try:
            if file.is_edited or getattr(check, "ALSO_WITHOUT_HAND_EDITS", False):
                found += check.find(file)
        except RecursionError:
            cause = "it nests too deeply to be checked"
            found.append(Finding(file.path, 1, REFUSED, cause, "Split it up."))
        except (PorterError, SyntaxError, PastLimit) as error:
            found.append(Finding(file.path, 1, REFUSED, f"it cannot be checked: {error}", ""))
    return found
