"""The files that a workspace ports, and those in `generated/` that it does not know."""

from porter.workspace.dependencies import needed_twins
from porter.workspace.layout import Workspace
from porter.workspace.ledger import Ledger


def tracked(workspace: Workspace, ledger: Ledger | None = None) -> set[str]:
    """The files that this workspace ports."""
    paths = workspace.stored_files | (ledger or Ledger(workspace)).records.keys()
    paths |= workspace.files_with_conflict_record
    if workspace.settings.whole_tree:
        paths |= set(filter(workspace.settings.selects, workspace.portable_files))
    if workspace.settings.only:
        # A test that joins `only` may need a new `.expect` file, and change no line of its own.
        narrowed = [p for p in paths if p.endswith(".py") and workspace.settings.options(p).only]
        paths |= needed_twins(workspace, narrowed)
    return paths


def untracked(workspace: Workspace, known: set[str]) -> set[str]:
    """Files made by hand in `generated/`: not hidden ones, nor what tools leave behind."""
    return {
        path
        for path in workspace.generated_files - known
        if not any(part.startswith((".", "#")) for part in path.split("/"))
        and not path.endswith(("~", ".pyc", ".orig", ".rej", ".bak"))
        and "/test-reports/" not in f"/{path}"
    }
