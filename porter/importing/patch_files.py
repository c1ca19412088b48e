"""Finds the patches to import, and splits each by the files that it is for."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, field

from porter.errors import PorterError
from porter.importing.export_patches import SUFFIXES, is_exported
from porter.importing.line_accounting import LineResult
from porter.importing.patch_reader import FilePatch, read_patch
from porter.importing.torch_patches import replacement_of
from porter.patching import diffs
from porter.patching.diff_parser import BadDiff
from porter.porting.updater import FileUpdate
from porter.syntax.limits import MAX_BYTES
from porter.workspace import files, settings
from porter.workspace.conflict_record import open_conflicts
from porter.workspace.layout import MANUAL_SUFFIX, RULE_SUFFIX, Workspace, find_root
from porter.workspace.ledger import is_blob, kept
from porter.workspace.stored_diffs import Stale

# Only porter writes full blob ids with no mode after them; for a new file, git does too.
_GENERATED = re.compile(
    rb"\W*diff --git .*(\n|\.expect\W*\nnew file mode.*\n)index \w{40}\.\.\w{40}\r?\n"
)


class PatchRefusal(NamedTuple):
    """Why nothing of a patch was imported."""

    line: int
    cause: str
    code: int = 2  # the exit code: 2 if the patch is malformed, and 1 if it is not

    @classmethod
    def of(cls, error: Exception) -> "PatchRefusal":
        if isinstance(error, BadDiff):
            return cls(error.line, error.cause)
        return cls(1, str(error).removesuffix("."), 1 if isinstance(error, Stale) else 2)


class PatchReport(Struct):
    """What became of one patch."""

    name: str
    refusal: PatchRefusal | None = None
    results: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    lines: list[LineResult] = field(default_factory=list)
    imported: bool = False
    generated: bool = False
    has_edits: bool = False
    conflicts: int = 0
    movable_tests: int = 0  # those for which `move_to_npu` is on offer


class HandMadePart(NamedTuple):
    """What a hand-made patch does to one file."""

    name: str
    path: str
    file: FilePatch
    exported: bool
    origin: bytes | None = None  # the file that it copies or renames


class ManualDiffPart(NamedTuple):
    """Another workspace's hand edits to one file."""

    name: str
    path: str
    diff: diffs.Diff
    base: bytes | None  # what they were made on, if that is available
    preamble: bool
    is_picked: bool = False  # it may be only some of them


Part = HandMadePart | ManualDiffPart


def collect(given: Path, workspace: Workspace) -> tuple[dict[str, PatchReport], list[Part]]:
    """Read one patch, or every patch in a folder."""
    found = _patches_in(given) if given.is_dir() else {_name_of(given, workspace): given}
    reports, parts = {name: PatchReport(name) for name in sorted(found)}, list[Part]()
    for name, report in reports.items():
        try:
            parts += _parts(found[name], report, workspace)
        except BadDiff as error:
            report.refusal = PatchRefusal.of(error)
        except OSError as error:
            report.refusal = PatchRefusal(1, f"it cannot be read: {error.strerror}")
    return reports, parts


def _patches_in(folder: Path) -> dict[str, Path]:
    if (folder / settings.NAME).is_file():
        folder /= "patches"
    names = [name for name, _ in files.walk(folder) if name.lower().endswith(SUFFIXES)]
    if not names:
        raise PorterError(
            f"there is no .patch or .diff file under {folder}. Give the folder that holds them."
        )
    return {name: folder / name for name in names}


def _name_of(patch: Path, workspace: Workspace) -> str:
    """The name that a single patch would have if its whole tree were imported."""
    steps = patch.resolve().parts
    for at, step in enumerate(steps[:-1]):
        if step == "test" and workspace.upstream.joinpath(*steps[at:-1]).is_dir():
            return "/".join(steps[at:])
    return patch.name


def left_behind(folder: Path, workspace: Workspace) -> FileUpdate:
    """Says what another workspace has outside its manual diffs."""
    root = folder.resolve().parent if folder.resolve().name == "patches" else folder
    if not (root / settings.NAME).is_file():
        return FileUpdate(str(folder))
    other = Workspace(root)
    unresolved = [
        f"{path} has an open conflict in {root}, whose hand edit was not imported. Resolve it "
        "there, then import again."
        for path in sorted(other.files_with_conflict_record)
        if open_conflicts(other, path)
    ]
    notes = unresolved + _settings_left_behind(root, workspace)
    return FileUpdate(str(folder), int(bool(unresolved)), notes)


def _settings_left_behind(root: Path, workspace: Workspace) -> list[str]:
    """What another workspace's settings did is in its generated diffs, which are dropped."""
    theirs, ours = Workspace(root).settings, workspace.settings
    keys = "preamble", "move_to_npu", "rules_off", "renames"
    return [
        f"`{key}` in {root / settings.NAME} has entries that this workspace lacks. Copy those "
        "that you want, then run `porter regen`."
        for key in keys
        if set(getattr(theirs, key)) - set(getattr(ours, key))
    ]


def _parts(patch: Path, report: PatchReport, workspace: Workspace) -> list[Part]:
    name = report.name
    if not patch.is_file() or patch.stat().st_size > 2 * MAX_BYTES:
        raise BadDiff(1, f"it is not a file of at most {2 * MAX_BYTES // 2**20} MiB")
    data = patch.read_bytes()
    if name.endswith(MANUAL_SUFFIX):
        return [_manual(patch, name, data, workspace)]
    if name.endswith(RULE_SUFFIX) and _GENERATED.match(data):
        report.generated = True
        report.results.append("dropped: a generated diff, which the rules make again")
        return []
    parts: list[Part] = []
    for file in read_patch(data):
        path = _rooted(file.path, workspace) or _namesake(patch, workspace)
        if not path:
            raise BadDiff(file.number, "this hunk has no file header. Put `---` and `+++` above it")
        if path.startswith("test/"):
            origin = _rooted(file.origin, workspace)
            text = workspace.read(workspace.upstream, origin) if origin else None
            parts.append(HandMadePart(name, path, file, is_exported(data), text))
        elif path.startswith("torch/"):
            result, notes = replacement_of(file, workspace)
            report.results.append(f"not imported: {path} is for torch itself, and {result}")
            report.notes += notes
        else:
            report.results.append(f"not imported: {path} is not under test/")
    return parts


def _rooted(path: str, workspace: Workspace) -> str:
    """A patch that was made inside test/ leaves that folder out of its paths."""
    is_inside = not path.startswith("test/") and f"test/{path}" in workspace.upstream_files
    return f"test/{path}" if is_inside else path


def _namesake(patch: Path, workspace: Workspace) -> str:
    """The upstream file that a patch is named after, as in test/nn/X.py.patch or test/nn/X.diff."""
    steps = patch.resolve().with_suffix("").parts
    for start in range(len(steps)):
        for suffix in "", ".py":
            if (path := "/".join(("test", *steps[start:])) + suffix) in workspace.upstream_files:
                return path
    return ""


def _manual(file: Path, name: str, data: bytes, workspace: Workspace) -> ManualDiffPart:
    path = read_patch(data)[0].path
    try:
        diff = diffs.parse(path, data)
    except diffs.DamagedDiff as error:
        raise BadDiff(error.line, f"it is damaged: {error.cause}. Restore it with git") from None
    rule_diff = files.read(os.fspath(file).removesuffix(MANUAL_SUFFIX) + RULE_SUFFIX)
    root = find_root(file.resolve().parent)
    base = _base(diff, path, rule_diff, [Workspace(root), workspace] if root else [workspace])
    return ManualDiffPart(name, path, diff, base, b"import npu_support" in (rule_diff or b""))


def _base(
    manual: diffs.Diff, path: str, rule_diff: bytes | None, workspaces: list[Workspace]
) -> bytes | None:
    """The text that a manual diff was made on, from either workspace's upstream."""
    for workspace in workspaces:
        with suppress(PorterError):
            text = workspace.read(workspace.upstream, path)
            if rule_diff:
                rules = diffs.parse(path, rule_diff)
                text = diffs.apply(rules, is_blob(text, rules.old_id))[0]
            if found := is_blob(text, manual.old_id):
                return found
        with suppress(PorterError):
            if found := kept(workspace, manual.old_id):
                return found
    return None
