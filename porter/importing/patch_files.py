"""The patches in a folder, each split by the file that it is for."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, field

from porter.errors import PorterError
from porter.importing.export_patches import SUFFIXES, is_exported
from porter.importing.line_accounting import Fate
from porter.importing.patch_reader import FilePatch, Refused, read
from porter.patching import diffs
from porter.syntax.limits import MAX_BYTES
from porter.workspace import files, settings
from porter.workspace.layout import MANUAL_SUFFIX, RULE_SUFFIX, Workspace, find_root
from porter.workspace.ledger import is_blob, kept

# Only porter writes full blob ids with no mode after them; for a new file, git does too.
_GENERATED = re.compile(
    rb"\W*diff --git .*(\n|\.expect\W*\nnew file mode.*\n)index \w{40}\.\.\w{40}\r?\n"
)


class Report(Struct):
    """What became of one patch."""

    name: str
    refusal: Refused | None = None
    results: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    fates: list[Fate] = field(default_factory=list)
    imported: bool = False
    generated: bool = False
    has_edits: bool = False
    in_conflict: bool = False


class Plain(NamedTuple):
    """What a hand-made patch does to one file."""

    name: str
    path: str
    file: FilePatch
    exported: bool


class Manual(NamedTuple):
    """Another workspace's hand edits to one file."""

    name: str
    path: str
    diff: diffs.Diff
    base: bytes | None  # what they were made on, if it is to be had
    preamble: bool


Part = Plain | Manual


def collect(folder: Path, workspace: Workspace) -> tuple[dict[str, Report], list[Part]]:
    if (folder / settings.NAME).is_file():
        folder /= "patches"
    names = sorted(name for name, _ in files.walk(folder) if name.lower().endswith(SUFFIXES))
    if not names:
        raise PorterError(
            f"there is no .patch or .diff file under {folder}. Give the folder that holds them."
        )
    reports, parts = {name: Report(name) for name in names}, list[Part]()
    for report in reports.values():
        try:
            parts += _parts(folder, report, workspace)
        except Refused as refusal:
            report.refusal = refusal
        except OSError as error:
            report.refusal = Refused(1, f"it cannot be read: {error.strerror}")
    return reports, parts


def settings_left_behind(folder: Path, workspace: Workspace) -> list[str]:
    """What another workspace's settings did is in its generated diffs, which are dropped."""
    root = folder.resolve().parent if folder.resolve().name == "patches" else folder
    if not (root / settings.NAME).is_file():
        return []
    theirs, ours = Workspace(root).settings, workspace.settings
    keys = "preamble", "move_to_npu", "rules_off", "renames"
    return [
        f"`{key}` in {root / settings.NAME} has entries that this workspace lacks. Copy those "
        "that you want, then run `porter regen`."
        for key in keys
        if set(getattr(theirs, key)) - set(getattr(ours, key))
    ]


def _parts(folder: Path, report: Report, workspace: Workspace) -> list[Part]:
    name = report.name
    if not (folder / name).is_file() or (folder / name).stat().st_size > 2 * MAX_BYTES:
        raise Refused(1, f"it is not a file of at most {2 * MAX_BYTES // 2**20} MiB")
    data = (folder / name).read_bytes()
    if name.endswith(MANUAL_SUFFIX):
        return [_manual(folder / name, name, data, workspace)]
    if name.endswith(RULE_SUFFIX) and _GENERATED.match(data):
        report.generated = True
        report.results.append("dropped: a generated diff, which the rules make anew")
        return []
    parts: list[Part] = []
    for file in read(data):
        path = file.path or _namesake(folder / name, workspace)
        if not path:
            raise Refused(file.number, "this hunk has no file header. Put `---` and `+++` above it")
        if not path.startswith("test/") and f"test/{path}" in workspace.upstream_files:
            path = f"test/{path}"  # it was made inside test/
        if path.startswith("test/"):
            parts.append(Plain(name, path, file, is_exported(data)))
        else:
            what = "for torch itself" if path.startswith("torch/") else "not under test/"
            report.results.append(f"not imported: {path} is {what}")
    return parts


def _namesake(patch: Path, workspace: Workspace) -> str:
    """The upstream file that a patch is named after, as in test/nn/X.py.patch or test/nn/X.diff."""
    steps = patch.resolve().with_suffix("").parts
    for start in range(len(steps)):
        for suffix in "", ".py":
            if (path := "/".join(("test", *steps[start:])) + suffix) in workspace.upstream_files:
                return path
    return ""


def _manual(file: Path, name: str, data: bytes, workspace: Workspace) -> Manual:
    path = read(data)[0].path
    try:
        diff = diffs.parse(path, data)
    except diffs.Damaged as error:
        number, cause = str(error).removeprefix("line ").split(": ", 1)
        raise Refused(int(number), f"it is damaged: {cause}. Restore it with git") from None
    rule_diff = files.read(os.fspath(file).removesuffix(MANUAL_SUFFIX) + RULE_SUFFIX)
    root = find_root(file.resolve().parent)
    base = _base(diff, path, rule_diff, [Workspace(root), workspace] if root else [workspace])
    return Manual(name, path, diff, base, b"import npu_support" in (rule_diff or b""))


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
