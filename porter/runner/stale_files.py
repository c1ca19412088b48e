"""Refuses to run ported files that are older than the pin, upstream or their diffs."""

import os
import sys
from collections.abc import Collection, Iterable
from pathlib import PurePath

from porter.analysis.imports import imported_modules
from porter.errors import PorterError
from porter.patching.conflicts import marker_lines
from porter.patching.edits import blob_id
from porter.runtime import device
from porter.workspace.conflict_record import open_conflicts
from porter.workspace.dependencies import with_dependencies
from porter.workspace.layout import Workspace
from porter.workspace.ledger import Ledger, is_blob
from porter.workspace.stored_diffs import read_stored, read_upstream, shown
from porter.workspace.upstream import other_torch_warning, require_synced


def require_current(workspace: Workspace, test_files: Iterable[str]) -> None:
    """Check these files and their helpers. Unsaved edits on top of a current file are fine."""
    ledger = Ledger(workspace)
    if not ledger.records:
        return  # generated/ was copied here, and there is nothing to compare it with
    require_synced(workspace)
    paths = with_dependencies(workspace, test_files)
    paths |= _other_helpers(workspace, ledger, paths)
    problems = [found for path in sorted(paths) if (found := _problem(workspace, ledger, path))]
    if problems:
        path, cause, verb = problems[0]
        raise PorterError(
            f"generated/{path} {cause}, so the results would be those of old tests. "
            f"Run `{_command(verb, [path for path, _, _ in problems])}`."
        )


def warn_of_other_torch(workspace: Workspace) -> None:
    installed = device.installed_version("torch")
    if installed and (warning := other_torch_warning(workspace, installed)):
        print(f"porter: {warning}", file=sys.stderr)


def _other_helpers(workspace: Workspace, ledger: Ledger, paths: set[str]) -> set[str]:
    """Modules in other folders that these files name. A test can put any folder on `sys.path`."""
    others = {path for path in ledger.records.keys() - paths if path.endswith(".py")}
    texts = (workspace.read(workspace.generated, path) or b"" for path in paths if others)
    sources = (os.fsdecode(text) for text in texts if b"sys.path" in text)
    modules = (module for source in sources for module in imported_modules(source))
    names = {name for module in modules for name in module.split(".")}
    return {path for path in others if PurePath(path).stem in names}


def _problem(workspace: Workspace, ledger: Ledger, path: str) -> tuple[str, str, str] | None:
    """The path, what is wrong with it, and the command that fixes it."""
    record = ledger.records.get(path)
    found = workspace.read(workspace.generated, path)
    if record is None:
        missing = found is None and workspace.has_diffs(path)
        return (path, "is missing", "apply") if missing else None
    if any(each.hunk for each in open_conflicts(workspace, path)):
        if marker_lines(found or b"", read_upstream(workspace, path)):
            raise PorterError(
                f"generated/{path} has conflict markers. Resolve them in the file, or take one "
                f"side with `porter resolve {shown(path)} --upstream --reason TEXT`."
            )
        if ledger.unsaved(path, found, record.written):
            return None  # the user has resolved them, and tries the result before saving it
    stored = read_stored(workspace, path)
    if not stored.current:
        return path, "was ported from another upstream file", "regen"
    wanted = blob_id(stored.final)
    if record.written == wanted or (found is not None and is_blob(found, wanted) is not None):
        return None
    if not workspace.has_diffs(path):
        return path, "is older than upstream or its diffs", "regen"
    verb = "save" if ledger.unsaved(path, found, wanted) else "apply"
    return path, "is older than its diffs", verb


def _command(verb: str, paths: Collection[str]) -> str:
    if verb == "save":
        return f"porter save {shown(next(iter(paths)))} --reason TEXT"
    if len(paths) > 5:
        return "porter regen"
    return f"porter {verb if len(paths) == 1 else 'regen'} {' '.join(map(shown, paths))}"
