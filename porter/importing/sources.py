"""The patches in a folder, each split by the file that it is for."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, field

from porter.errors import PorterError
from porter.importing.accounting import Fate
from porter.importing.exporting import SUFFIXES, is_exported
from porter.importing.reading import FilePatch, Refused, read
from porter.patching import diffs
from porter.rewrite.limits import MAX_BYTES
from porter.workspace import files, settings
from porter.workspace.layout import MANUAL_SUFFIX, RULE_SUFFIX, Workspace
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


def _parts(folder: Path, report: Report, workspace: Workspace) -> list[Part]:
    name = report.name
    if not (folder / name).is_file() or (folder / name).stat().st_size > 2 * MAX_BYTES:
        raise Refused(1, f"it is not a file of at most {2 * MAX_BYTES // 2**20} MiB")
    data = (folder / name).read_bytes()
    # The folder may be a part of a tree, such as test_upstream/test/nn.
    steps = (*folder.resolve().parts, *name.split("/"))
    start = next(
        (n for n in range(len(steps) - name.count("/") - 1, -1, -1) if steps[n] == "test"), None
    )
    rooted = "/".join(steps[start:]) if start is not None else f"test/{name}"
    if name.endswith(MANUAL_SUFFIX):
        return [_manual(folder / name, name, rooted.removesuffix(MANUAL_SUFFIX), workspace)]
    if name.endswith(RULE_SUFFIX) and _GENERATED.match(data):
        report.results.append("dropped: a generated diff, which the rules make anew")
        return []
    parts: list[Part] = []
    for file in read(data):
        stem = rooted.rpartition(".")[0]
        named = [path for path in (stem, f"{stem}.py") if path in workspace.upstream_files]
        if not file.path and not named:
            raise Refused(file.number, "this hunk has no file header. Put `---` and `+++` above it")
        path = file.path or named[0]
        if f"test/{path}" in workspace.upstream_files:
            path = f"test/{path}"  # it was made inside test/
        if path.startswith("test/"):
            parts.append(Plain(name, path, file, is_exported(data)))
        else:
            what = "for torch itself" if path.startswith("torch/") else "not under test/"
            report.results.append(f"not imported: {path} is {what}")
    return parts


def _manual(file: Path, name: str, path: str, workspace: Workspace) -> Manual:
    try:
        diff = diffs.parse(path, file.read_bytes())
    except diffs.Damaged as error:
        number, cause = str(error).removeprefix("line ").split(": ", 1)
        raise Refused(int(number), f"it is damaged: {cause}. Restore it with git") from None
    rule_diff = files.read(os.fspath(file).removesuffix(MANUAL_SUFFIX) + RULE_SUFFIX)
    other = Workspace(file.resolve().parents[path.count("/") + 1])
    base = _base(diff, path, rule_diff, [other, workspace])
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
