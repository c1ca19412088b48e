"""Searches all of upstream for the tests that use an API, also through helpers in other files."""

from collections import defaultdict
from functools import cached_property
from posixpath import basename, dirname
from zlib import crc32

from porter.patching.edits import blob_id
from porter.search import file_index
from porter.search.file_index import FileIndex
from porter.search.helpers import FileUses, Use
from porter.search.names import Resolver
from porter.search.query import Name, Query
from porter.search.uses import SURE, aliases, uses
from porter.workspace.cache import Cache
from porter.workspace.layout import Workspace


class TreeSearch:
    def __init__(self, workspace: Workspace) -> None:
        paths = sorted(path for path in workspace.upstream_files if path.endswith(".py"))
        self.sources = {path: workspace.read(workspace.upstream, path) or b"" for path in paths}
        self.cache = Cache(workspace, "find.index")
        self.files: dict[str, FileUses] = {}

    def run(self, query: Query) -> dict[str, FileUses]:
        """The files that use the API."""
        words = [word.encode() for word in query.words]
        for path, source in self.sources.items():
            if any(word in source for word in words):
                self._search(path, query, Use(SURE))
        followed: dict[tuple[str, Name], int] = {}
        waiting = list(self.files)
        for path in waiting:  # it grows
            exported = list(self.files[path].exported())
            importers = self._importers(path) if exported else []
            for name, use in exported if importers else ():
                if followed.get((path, name), use.doubt + 1) > use.doubt:
                    followed[path, name] = use.doubt
                    waiting += self._follow(path, name, use, importers)
        self.cache.save()
        return {path: found for path, found in sorted(self.files.items()) if found.units}

    def _follow(self, path: str, name: Name, use: Use, importers: list[str]) -> list[str]:
        """Searches the files that import a helper's module, and returns those that use it."""
        query = Query(frozenset({(_module_name(path), *name)}), on_values=False)
        origin = Use(use.doubt, f"{name[-1]} in {basename(path)}")
        candidates = [other for other in importers if name[-1].encode() in self.sources[other]]
        return [other for other in candidates if self._search(other, query, origin)]

    def _search(self, path: str, query: Query, origin: Use) -> bool:
        if path not in self.files:
            source = self.sources[path]
            index = self.cache.get(
                path, blob_id(source), FileIndex, lambda: file_index.build(source)
            )
            self.files[path] = FileUses(Resolver(source, index))
        file = self.files[path]
        found = sorted(uses(file.names, query), key=lambda each: each[1])
        if basename(path) == "__init__.py":  # a package hands on what it imports
            found += [(name, SURE) for name in aliases(file.names, query)]
        file.add((unit, Use(max(doubt, origin.doubt), origin.through)) for unit, doubt in found)
        return bool(found)

    def _importers(self, path: str) -> list[str]:
        """The other files that import a module of this file's name."""
        numbers = self._importers_by_module.get(_module_name(path), ())
        return [self._paths[number] for number in numbers if self._paths[number] != path]

    @cached_property
    def _paths(self) -> list[str]:
        return list(self.sources)

    @cached_property
    def _importers_by_module(self) -> dict[str, list[int]]:
        def read_imports() -> dict[str, list[int]]:
            importers = defaultdict(list)
            for number, source in enumerate(self.sources.values()):
                targets = [each.target.split(".") for each in file_index.imports_in(source)]
                for name in {part for parts in targets if parts[0] != "torch" for part in parts}:
                    importers[name].append(number)
            return dict(importers)

        key = blob_id(repr([crc32(source) for source in self.sources.values()]).encode())
        return self.cache.get("(importers)", key, dict[str, list[int]], read_imports)


def _module_name(path: str) -> str:
    name = basename(path).removesuffix(".py")
    return basename(dirname(path)) if name == "__init__" else name
