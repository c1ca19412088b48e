"""Fills `upstream_tests/`, and records which of its files `sync` wrote."""

import hashlib
import os
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec
from msgspec import Struct, field

from porter import releases
from porter.errors import PorterError
from porter.patching.edits import blob_id
from porter.plural import listed
from porter.workspace import git_fetch, upstream_version
from porter.workspace.files import read, remove, walk, write_atomic
from porter.workspace.layout import Workspace
from porter.workspace.ledger import Ledger, is_blob, keep
from porter.workspace.settings import NAME, Upstream, written_keys

UNFINISHED = "unfinished"


class Synced(Struct):
    pin: str | None = None
    # For each file, the blob ids that sync may have written there.
    files: dict[str, list[str]] = field(default_factory=dict)
    # The files that stayed when upstream last removed one. None of them is its new name.
    settled: list[str] = field(default_factory=list)
    version: str = ""  # of PyTorch, if upstream tells it

    @classmethod
    def load(cls, workspace: Workspace) -> "Synced":
        try:
            return msgspec.json.decode(
                workspace.read(workspace.private, "synced.json") or b"", type=cls
            )
        except msgspec.DecodeError:
            return cls()  # then sync replaces nothing

    def save(self, workspace: Workspace) -> None:
        write_atomic(workspace.at(workspace.private, "synced.json"), msgspec.json.encode(self))


class SyncSummary(Struct):
    upstream: Upstream
    files: int
    changed: int = 0
    removed: int = 0
    links: list[str] = field(default_factory=list)  # left out
    torch_npu: str = ""  # the release that sync wrote to porter.toml, if it changed it


def require_synced(workspace: Workspace) -> None:
    """Working on the wrong upstream would rewrite every diff, or take files for deleted."""
    pin, wanted = Synced.load(workspace).pin, workspace.settings.upstream.pin
    if pin == UNFINISHED:
        raise PorterError("the last sync did not finish. Run `porter sync`.")
    if pin is not None and wanted and pin != wanted:
        raise PorterError("upstream_tests/ is not at the pin in porter.toml. Run `porter sync`.")
    if not workspace.upstream_files:
        raise PorterError("upstream_tests/ has no tests. Run `porter sync`.")


def locate(root: Path, source: str) -> str:
    """`source` as `porter.toml` holds it: a relative folder is counted from the workspace."""
    if git_fetch.is_url(source) or os.path.isabs(source) or source.startswith("~"):
        return source
    return os.path.relpath(source, root)


def is_git(root: Path, upstream: Upstream) -> bool:
    """Whether to fetch from the source, as opposed to copying its `test/` as it stands."""
    git_fetch.check_source(upstream.source, upstream.ref)
    if git_fetch.is_url(upstream.source):
        return True
    folder = root / os.path.expanduser(upstream.source)
    bare = (folder / "HEAD").is_file()
    if bare or (upstream.ref and (folder / ".git").exists()):
        return True
    if not (folder / "test").is_dir():
        hint = f"--upstream {folder.parent}" if folder.name == "test" else "--upstream URL|DIR"
        raise PorterError(f"{upstream.source} holds no test/ folder. Give `{hint}`.")
    if upstream.ref:
        raise PorterError(
            f"{upstream.source} is not a git repository, so it has no {upstream.ref}."
        )
    return False


def sync(workspace: Workspace, source: str | None, ref: str | None) -> SyncSummary:
    old = workspace.settings.upstream
    upstream, repin = _requested(workspace, source, ref), source is not None or ref is not None
    new_source, ref = upstream.source, upstream.ref
    folder = workspace.root / os.path.expanduser(new_source)
    if repin or old.pin.rpartition("@")[0] not in ("", ref or "HEAD"):
        _keep_old_pin(workspace, old)
    if not is_git(workspace.root, upstream):
        if folder.resolve() == workspace.upstream.resolve():
            return SyncSummary(old, len(workspace.upstream_files))
        return _mirror(workspace, folder, upstream)
    pinned_ref, _, commit = old.pin.rpartition("@")
    name = ref or "HEAD"
    wanted = name if repin or pinned_ref != name else commit
    if not repin and wanted == commit and _is_intact(workspace):
        return SyncSummary(old, len(Synced.load(workspace).files))
    url = git_fetch.as_url(workspace.root, new_source)
    with git_fetch.checkout(url, wanted) as (checked_out, commit):
        if not (checked_out / "test").is_dir():
            raise PorterError(f"{new_source} has no test/ folder at {name}. Give another --ref.")
        return _mirror(workspace, checked_out, Upstream(new_source, ref, f"{name}@{commit}"))


def _requested(workspace: Workspace, source: str | None, ref: str | None) -> Upstream:
    """The options of `sync`, with porter.toml's values for those that are not given."""
    old = workspace.settings.upstream
    if source is None and not old.source.strip():
        raise PorterError("porter.toml names no upstream. Run `porter sync --upstream URL|DIR`.")
    git_fetch.check_source(old.source if source is None else source, ref or "")
    source = old.source if source is None else locate(workspace.root, source)
    if ref is None:
        ref = old.ref if source == old.source or git_fetch.is_url(source) else ""
    return Upstream(source, ref)


def _keep_old_pin(workspace: Workspace, old: Upstream) -> None:
    """A clone that was never at the old pin needs its files too, to carry the hand edits over."""
    edited = list(filter(workspace.has_hand_edits, workspace.stored_files))
    if not edited or not old.pin or Synced.load(workspace).pin == old.pin:
        return
    # The old upstream may be gone. `regen` then says which edits it cannot place.
    with suppress(PorterError, OSError), ExitStack() as stack:
        folder = workspace.root / os.path.expanduser(old.source)
        if is_git(workspace.root, old):
            url = git_fetch.as_url(workspace.root, old.source)
            folder, _ = stack.enter_context(git_fetch.checkout(url, old.pin.rpartition("@")[2]))
        for path in edited:
            if not (folder / path).is_symlink() and (data := read(folder / path)) is not None:
                keep(workspace, data)


def _is_intact(workspace: Workspace) -> bool:
    """Whether upstream_tests/ is at the pin already, so that there is nothing to fetch."""
    synced = Synced.load(workspace)
    return synced.pin == workspace.settings.upstream.pin and all(
        blob_id(workspace.read(workspace.upstream, path)) in ids
        for path, ids in synced.files.items()
    )


def _mirror(workspace: Workspace, folder: Path, upstream: Upstream) -> SyncSummary:
    incoming, links = _listing(folder)
    if not upstream.pin:
        upstream = Upstream(upstream.source, upstream.ref, _digest(incoming))
    synced = Synced.load(workspace)
    present = _present_files(workspace, incoming, synced)
    changed = [path for path in incoming if present.get(path) != incoming[path]]
    removed = present.keys() - incoming.keys()
    if removed:
        synced.settled = sorted(present.keys() & incoming.keys())
    if changed or removed:
        both = {
            path: [present.get(path, ""), incoming.get(path, "")] for path in {*present, *incoming}
        }
        Synced(UNFINISHED, both, synced.settled, synced.version).save(workspace)
        _keep_bases(workspace, present.keys() & {*changed, *removed})
    for path in removed:
        remove(Path(workspace.at(workspace.upstream, path)), workspace.upstream)
    for path in changed:
        origin, target = f"{folder}/{path}", workspace.at(workspace.upstream, path)
        write_atomic(target, read(origin) or b"", executable=os.access(origin, os.X_OK))
    version = upstream_version.read_version(folder, upstream.ref)
    if torch_npu := _new_torch_npu(workspace, upstream, synced.version, version):
        workspace.configure({"torch_npu": torch_npu})
    if upstream != workspace.settings.upstream:
        fields = msgspec.structs.asdict(upstream)
        workspace.configure({f"upstream.{key}": value for key, value in fields.items()})
    files = {path: [id] for path, id in incoming.items()}
    Synced(upstream.pin, files, synced.settled, version).save(workspace)
    return SyncSummary(upstream, len(incoming), len(changed), len(removed), links, torch_npu)


def _present_files(
    workspace: Workspace, incoming: dict[str, str], synced: Synced
) -> dict[str, str]:
    """The id of each file that sync may replace. Refused if sync did not write one of them."""
    present, foreign = {}, []
    for path in incoming.keys() | synced.files.keys():
        if (data := workspace.read(workspace.upstream, path)) is not None:
            present[path] = blob_id(data)
            ours = [incoming.get(path, ""), *synced.files.get(path, ())]
            if present[path] not in ours and all(is_blob(data, id) is None for id in ours):
                foreign.append(path)
    if foreign:
        named = listed(sorted(foreign), 3)
        raise PorterError(
            f"sync would replace files in upstream_tests/ that it did not write: {named}. "
            "Move them away, or run `porter init` in a new folder and sync there."
        )
    return present


def _new_torch_npu(workspace: Workspace, upstream: Upstream, before: str, version: str) -> str:
    """The user's choice of torch_npu stays until upstream moves to another release of PyTorch."""
    fitting = upstream_version.torch_npu_for(version)
    old = workspace.settings.upstream
    if not old.pin and "torch_npu" not in written_keys(workspace.root / NAME):
        return fitting
    # Before the first sync there is no pin, and only another source or ref is a move.
    moved = old != Upstream(upstream.source, upstream.ref, upstream.pin if old.pin else "")
    same_release = before and upstream_version.torch_npu_for(before) == fitting
    fits = releases.base(workspace.settings.torch_npu) == releases.base(fitting)
    return fitting if version and moved and not same_release and not fits else ""


def other_torch_warning(workspace: Workspace, installed_torch: str) -> str | None:
    version, torch_npu = Synced.load(workspace).version, workspace.settings.torch_npu
    return upstream_version.mismatch(version, torch_npu, installed_torch)


def folder_pin(folder: Path) -> str:
    """The pin that a sync from this plain folder would record."""
    return _digest(_listing(folder)[0])


def _digest(ids: dict[str, str]) -> str:
    return hashlib.sha1(msgspec.json.encode(ids, order="sorted")).hexdigest()


def _listing(folder: Path) -> tuple[dict[str, str], list[str]]:
    """The id of each file, and the links that lead to no file inside the checkout."""
    top = folder.resolve()
    if not (folder / "test").resolve().is_relative_to(top):
        raise PorterError("upstream's test/ is a link that leaves it. Sync from where it leads.")
    ids, links = {}, []
    for path, entry in walk(folder / "test", "test/"):
        if entry.is_symlink() and not (
            entry.is_file() and Path(entry).resolve().is_relative_to(top)
        ):
            links.append(path)
        else:
            ids[path] = blob_id(read(entry.path))
    return ids, links


def _keep_bases(workspace: Workspace, leaving: set[str]) -> None:
    """Keep the old files that hand edits, saved or not, may have been made on."""
    records = Ledger(workspace).records
    for path in leaving:
        data = workspace.read(workspace.upstream, path) or b""
        copied = path in records and records[path].written == blob_id(data)
        if copied or workspace.has_hand_edits(path):
            keep(workspace, data)
