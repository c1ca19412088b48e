"""Runs the rules on upstream files, and caches the results."""

from collections.abc import Iterable
from functools import cached_property

import msgspec
from msgspec import Struct

from porter.errors import PorterError
from porter.patching import diffs
from porter.patching.edits import blob_id
from porter.rewrite.model import Port, Reference, Skip
from porter.workspace.cache import Cache
from porter.workspace.layout import Workspace
from porter.workspace.parallel import on_every_core
from porter.workspace.rule_options import Options
from porter.workspace.settings import Settings, nearest
from porter.workspace.stored_diffs import StoredFile, read_stored, read_upstream

PORTABLE = (".py", ".expect")
_NOTES = tuple[tuple[Reference, ...], tuple[Skip, ...]]


class CacheEntry(Struct, frozen=True, array_like=True):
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


def _port(path: str, origin: str, source: bytes, options: Options) -> CacheEntry:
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
        return CacheEntry(refusal=str(error))
    diff = diffs.diff(path, source if origin == path else None, result.source)
    return CacheEntry(diff, msgspec.msgpack.encode((result.references, result.skips)))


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
    cache = Cache(workspace, "rules.cache")
    results: dict[str, RulesOutput | PorterError] = {}
    upstreams, inputs, entries, jobs = {}, {}, {}, []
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
        upstreams[path], inputs[path] = upstream, (origin, options, blob_id(source))
        if entry := cache.find(path, inputs[path], CacheEntry):
            entries[path] = entry
        else:
            jobs.append((path, origin, source, options))
    jobs.sort(key=lambda job: -len(job[2]))
    for entry, (path, *_) in zip(on_every_core(_port, jobs, "porting"), jobs, strict=True):
        entries[path] = entry
        cache.put(path, inputs[path], entry)
    if jobs and remember:
        cache.save(only=workspace.portable_files)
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
