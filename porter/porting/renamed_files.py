"""Finding where upstream moved a file that has hand edits."""

from porter.errors import PorterError
from porter.patching.diffs import NO_FILE
from porter.patching.edits import lines_of
from porter.patching.scope_matching import clear_best, likeness
from porter.syntax.outline import leaf, parent
from porter.workspace.layout import RULE_SUFFIX, Workspace
from porter.workspace.ledger import kept
from porter.workspace.stored_diffs import base_id, recall
from porter.workspace.upstream import Synced


def find_renames(workspace: Workspace) -> dict[str, str]:
    """For each new path, the old one under which its hand edits are stored."""
    gone = [
        path
        for path in sorted(workspace.stored_files - workspace.portable_files)
        if workspace.has_hand_edits(path)
    ]
    found: dict[str, str] = {}
    texts: dict[str, bytes] | None = None
    for path in gone:
        try:
            stored = recall(workspace, path)
        except PorterError:
            continue  # reported when the file itself is rebuilt
        if not stored.manual or stored.manual.old_id == NO_FILE:
            continue
        texts = _newcomers(workspace) if texts is None else texts
        old = kept(workspace, base_id(workspace, path + RULE_SUFFIX) or "") or stored.ruled
        if old is None:
            tests = {name for e in stored.manual.edits for name in (e.test, parent(e.test)) if name}
            match = _by_tests(tests, texts)
        else:
            match = _by_content(old, texts)
        if match:
            found[match] = path
            del texts[match]
    return found


def _newcomers(workspace: Workspace) -> dict[str, bytes]:
    """A file that stood beside the old one is not its new name, however alike they are."""
    settled = Synced.load(workspace).settled or workspace.stored_files
    return {
        path: workspace.read(workspace.upstream, path) or b""
        for path in workspace.upstream_files.difference(settled)
        if path.endswith(".py") and not workspace.has_hand_edits(path)
    }


def _by_content(old: bytes, texts: dict[str, bytes]) -> str | None:
    def code(text: bytes) -> list[bytes]:
        return [line for line in lines_of(text) if line.strip()]

    lines = code(old)
    sized = [path for path, text in texts.items() if len(old) / 3 < len(text) < len(old) * 3]
    return clear_best(sized, lambda path: likeness(lines, code(texts[path])), least=0.5)


def _by_tests(tests: set[str], texts: dict[str, bytes]) -> str | None:
    """With no old text to compare: the one file that defines every class and test edited."""
    names = [f" {leaf(test)}".encode() for test in tests]
    having = [
        path
        for path, text in texts.items()
        if names and all(name + b"(" in text or name + b":" in text for name in names)
    ]
    return having[0] if len(having) == 1 else None
