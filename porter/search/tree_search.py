"""Searches a whole tree for the tests that use an API, also through helpers in other files."""

from collections import defaultdict
from functools import cached_property
from posixpath import basename, dirname
from zlib import crc32

from porter.analysis.imports import imported_modules
from porter.search.file_search import FileUses, search_file
from porter.search.query import Query
from porter.search.uses import SURE, Use
from porter.workspace.cache import Cache
from porter.workspace.layout import Workspace
from porter.workspace.parallel import on_every_core

_LIBRARIES = ("torch", "torch_npu")
_Asked = dict[str, dict[Query, Use]]  # what to look for in each file


class TreeSearch:
    def __init__(self, sources: dict[str, bytes], cache: Cache) -> None:
        self.sources, self.cache = sources, cache
        self._inputs = [(path, crc32(source)) for path, source in self.sources.items()]

    @classmethod
    def of_upstream(cls, workspace: Workspace) -> "TreeSearch":
        paths = sorted(path for path in workspace.upstream_files if path.endswith(".py"))
        sources = {path: workspace.read(workspace.upstream, path) or b"" for path in paths}
        return cls(sources, Cache(workspace, "find.index"))

    def run(self, query: Query, instead: dict[str, Query] | None = None) -> dict[str, FileUses]:
        """The files that use the API. `instead` has the files that are asked something else."""
        queries = dict.fromkeys(self.sources, query) | (instead or {})
        name = repr(sorted(sorted(each.names) for each in {query, *queries.values()}))
        found = self.cache.get(
            name, self._inputs, dict[str, FileUses], lambda: self._search(queries)
        )
        self.cache.save()
        return found

    def _search(self, first: dict[str, Query]) -> dict[str, FileUses]:
        files: dict[str, FileUses] = defaultdict(FileUses)
        asked = {
            path: {query: Use(SURE)} for path, query in first.items() if self._names(path, query)
        }
        followed: dict[tuple[str, Query], int] = {}
        while asked:
            jobs = [(path, self.sources[path], queries) for path, queries in asked.items()]
            asked = defaultdict(dict)
            results = on_every_core(search_file, jobs, "Searching")
            for (path, _, _), found in zip(jobs, results, strict=True):
                if found:
                    files[path].add(found)
                    self._follow(path, found, asked, followed)
        return dict(sorted(files.items()))

    def _follow(
        self, path: str, found: FileUses, asked: _Asked, followed: dict[tuple[str, Query], int]
    ) -> None:
        """Ask the files that import this one's module for each helper that uses the API."""
        module = basename(dirname(path) if path.endswith("/__init__.py") else path[: -len(".py")])
        for name, use in found.exported:
            query = Query(frozenset({(module, *name)}), on_values=False)
            if use.doubt < followed.get((path, query), use.doubt + 1):
                followed[path, query] = use.doubt
                for other in self._importers.get(module, ()):
                    if other != path and self._names(other, query):
                        asked[other][query] = Use(use.doubt, f"{name[-1]} in {basename(path)}")

    def _names(self, path: str, query: Query) -> bool:
        return any(word.encode() in self.sources[path] for word in query.words)

    @cached_property
    def _importers(self) -> dict[str, list[str]]:
        """The files that import a module, by each part of its name."""

        def read_imports() -> dict[str, list[str]]:
            importers = defaultdict(list)
            for path, source in self.sources.items():
                names = [n.split(".") for n in imported_modules(source.decode(errors="replace"))]
                for part in {
                    part for parts in names if parts[0] not in _LIBRARIES for part in parts
                }:
                    importers[part].append(path)
            return dict(importers)

        return self.cache.get("(importers)", self._inputs, dict[str, list[str]], read_imports)
