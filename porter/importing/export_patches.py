"""`porter export`: writes one plain patch for each file, for a `patch -p1` loop over `DIR/test`."""

import hashlib
import re
from pathlib import Path
from typing import NamedTuple

from porter.errors import PorterError
from porter.patching import diffs
from porter.porting.status import full_survey
from porter.workspace import files
from porter.workspace.layout import Workspace
from porter.workspace.ledger import back_up
from porter.workspace.stored_diffs import load
from porter.workspace.upstream import require_synced

SUFFIXES = ".patch", ".diff"
# patch and git skip this line. The checksum tells an earlier export from somebody's work.
_STAMP = b"# Written by porter export; make changes in the workspace. Checksum %b\n"


class ExportResult(NamedTuple):
    patches: int
    written: int
    removed: list[str]
    copies: list[str]  # of the hand-made patches that were replaced


def _stamped(diff: bytes) -> bytes:
    checksum = hashlib.sha1(diff.replace(b"\r", b"")).hexdigest()[:12]  # a checkout may add CRs
    return _STAMP % checksum.encode() + diff


def is_exported(data: bytes) -> bool:
    """Whether this patch is as an export wrote it."""
    stamp, _, diff = data.partition(b"\n")
    return _stamped(diff).startswith(stamp.rstrip() + b"\n")


def export(workspace: Workspace, folder: Path, force: bool) -> ExportResult:
    top = folder.resolve() / "test"
    for own in workspace.patches, workspace.upstream, workspace.generated, workspace.private:
        if top.resolve().is_relative_to(own.resolve()):
            raise PorterError(f"{folder} is in the workspace's {own.name}/. Give another folder.")
    with workspace.lock():
        require_synced(workspace)
        wanted = _patches(workspace)
        for name in wanted:
            if not (top / name).resolve().is_relative_to(top):
                raise PorterError(
                    f"{folder}/test/{name} is a link to another folder. Remove the link."
                )
        found = {
            name: files.read(entry.path) or b""
            for name, entry in files.walk(top)
            if name.endswith(SUFFIXES)
        }
        foreign = sorted(name for name, data in found.items() if not is_exported(data))
        if foreign and not force:
            others = f" and {len(foreign) - 1:,} more" if foreign[1:] else ""
            raise PorterError(
                f"{folder}/test/{foreign[0]}{others}: made or changed by hand, and would be "
                f"applied with the export. Run `porter import {folder}`, then add --force to "
                "replace what is there. porter keeps a copy."
            )
        copies = [back_up(workspace, f"export/test/{name}", found[name]) for name in foreign]
        removed = sorted(found.keys() - wanted.keys())
        for name in removed:
            files.remove(top / name, top)
        changed = [name for name, data in wanted.items() if found.get(name) != data]
        top.mkdir(parents=True, exist_ok=True)
        for name in changed:
            files.write_atomic(top / name, wanted[name])
    return ExportResult(len(wanted), len(changed), removed, copies)


def _patches(workspace: Workspace) -> dict[str, bytes]:
    """By name under `test/`. Refused unless they would give what `generated/` has, or will."""
    problems = [problem for problem in full_survey(workspace)[1] if problem.kind != "unwritten"]
    if problems:
        first = problems[0]
        others = f" `porter status` lists {len(problems) - 1:,} more." if problems[1:] else ""
        fix = f". Run `{first.fix}`." if first.fix else ""
        raise PorterError(f"nothing was exported. {first.path}: {first.cause}{fix}{others}")
    patches = {}
    for path in sorted(workspace.stored_files):
        stored = load(workspace, path)
        if diff := diffs.diff(path, stored.upstream, stored.final or b""):
            patches[_shell_safe(path.removeprefix("test/")) + SUFFIXES[0]] = _stamped(diff)
    return patches


def _shell_safe(name: str) -> str:
    """The loop splits the names of patches at spaces, and expands globs in them."""
    return re.sub(r"[\s%*?[\\]", lambda found: f"%{ord(found[0]):02X}", name)
