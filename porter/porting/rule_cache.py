"""Runs the rules on upstream files, and caches the results."""

import hashlib
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path

import msgspec
from msgspec import Struct

from porter.errors import PorterError
from porter.patching import diffs
from porter.patching.edits import blob_id
from porter.rewrite.model import Port, Reference, Skip
from porter.workspace.files import read, walk, write_atomic
from porter.workspace.layout import Workspace
from porter.workspace.parallel import on_every_core
from porter.workspace.rule_options import Options
from porter.workspace.settings import Settings, nearest
from porter.workspace.stored_diffs import StoredFile, read_stored, read_upstream

PORTABLE = (".py", ".expect")
_NOTES = tuple[tuple[Reference, ...], tuple[Skip, ...]]


class CacheEntry(Struct, frozen=True, array_like=True):
    key: bytes = b""
    diff: bytes = b""
    notes: bytes = b""  # decoded only on demand
    refusal: str = ""


class RulesOutput:
    """What the rules give for one file: its generated diff, references and skips."""

    def __init__(self, path: str, upstream: bytes | None, entry: CacheEntry) -> None:
        self.path, self.upstream, self.diff = path, upstream, entry.diff
        self._notes = entry.notes

    @cached_property
    def source(self) -> bytes | None:
        if not self.diff:
            return self.upstream
        return diffs.apply(diffs.parse(self.path, self.diff), self.upstream)[0]

    def gives(self, text: bytes | None) -> bool:
        """Whether `source` is `text`, without the work of making it."""
        if not self.diff:
            return text == self.upstream
        ids = diffs.blob_ids(self.diff)
        return ids is not None and ids[1] == blob_id(text)

    @cached_property
    def _decoded(self) -> _NOTES:
        return msgspec.msgpack.decode(self._notes, type=_NOTES) if self._notes else ((), ())

    @property
    def references(self) -> tuple[Reference, ...]:
        return self._decoded[0]

    @property
    def skips(self) -> tuple[Skip, ...]:
        return self._decoded[1]


@cache
def fingerprint() -> bytes:
    """All that decides a result apart from the file and its options: code, tables, parsers."""
    digest = hashlib.sha1(repr(sys.version_info[:2]).encode())
    package = Path(__file__).parent.parent
    for name, entry in sorted(walk(package), key=lambda item: item[0]):
        if name.startswith(
            (
                "rewrite/",
                "syntax/",
                "patching/",
                "runtime/npu_",
                "porting/rule_cache",
                "cuda_words",
                "workspace/expect_names",
            )
        ):
            digest.update(name.encode() + blob_id(read(entry.path)).encode())
    for library, version in ("libcst", "_version.py"), ("pygit2", "_build.py"):
        if (spec := find_spec(library)) and spec.origin:
            digest.update(Path(spec.origin).with_name(version).read_bytes())
    return digest.digest()


def _port(path: str, origin: str, source: bytes, options: Options, key: bytes) -> CacheEntry:
    try:
        if origin.endswith(".py"):
            from porter.rewrite.engine import port

            result = port(source, path, options)
        else:
            from porter.rewrite.expect import port_expect
            from porter.workspace.expect_names import twin_path

            ported = port_expect(source, origin, options) if twin_path(origin) == path else None
            result = ported[1] if ported else Port(source)
    except PorterError as error:
        return CacheEntry(key, refusal=str(error))
    diff = diffs.diff(path, source if origin == path else None, result.source)
    return CacheEntry(key, diff, msgspec.msgpack.encode((result.references, result.skips)))


def _check_rule_names(settings: Settings) -> None:
    if settings.rules_off:
        from porter.rewrite.rules import NAMES

        for rule in sorted({r for rules in settings.rules_off.values() for r in rules} - {*NAMES}):
            raise PorterError(
                f"porter.toml: unknown rule `{rule}`. Did you mean `{nearest(rule, NAMES)}`?"
            )


def run_rules(
    workspace: Workspace, paths: Iterable[str], *, remember: bool = True
) -> dict[str, RulesOutput | PorterError]:
    """Port each file in memory. With `remember` off, not even the cache is written."""
    _check_rule_names(workspace.settings)
    store = workspace.at(workspace.private, "rules.cache")
    entries: dict[str, CacheEntry] = {}
    with suppress(msgspec.DecodeError):
        entries = msgspec.msgpack.decode(read(store) or b"", type=dict[str, CacheEntry])
    results: dict[str, RulesOutput | PorterError] = {}
    upstreams, jobs = {}, []
    for path in paths:
        try:
            upstream = source = read_upstream(workspace, path)
            origin = workspace.twins.get(path, path) if upstream is None else path
            if origin != path:
                source = read_upstream(workspace, origin)
        except PorterError as error:
            results[path] = error
            continue
        if source is None or not origin.endswith(PORTABLE):
            results[path] = RulesOutput(path, upstream, CacheEntry())
            continue
        options = workspace.settings.options(path)
        inputs = msgspec.msgpack.encode((fingerprint(), origin, options, blob_id(source)))
        key = hashlib.sha1(inputs).digest()
        upstreams[path] = upstream
        if path not in entries or entries[path].key != key:
            jobs.append((path, origin, source, options, key))
    jobs.sort(key=lambda job: -len(job[2]))
    for entry, job in zip(on_every_core(_port, jobs, "porting"), jobs, strict=True):
        entries[job[0]] = entry
    if jobs and remember:
        wanted = {
            path: entry for path, entry in entries.items() if path in workspace.portable_files
        }
        with suppress(OSError):  # a read-only checkout can do without
            write_atomic(store, msgspec.msgpack.encode(wanted))
    for path, upstream in upstreams.items():
        entry = entries[path]
        results[path] = (
            PorterError(entry.refusal) if entry.refusal else RulesOutput(path, upstream, entry)
        )
    return results


def run_rules_on(workspace: Workspace, path: str) -> RulesOutput:
    """For one file, whose refusal is raised."""
    ruled = run_rules(workspace, [path])[path]
    if isinstance(ruled, PorterError):
        raise ruled
    return ruled


def read_stored_with(workspace: Workspace, path: str, ruled: RulesOutput) -> StoredFile:
    """What the diffs under `path` give. With none, that is upstream, which `ruled` has read."""
    if workspace.has_diffs(path):
        return read_stored(workspace, path)
    return StoredFile(ruled.upstream, ruled.upstream, ruled.upstream)
