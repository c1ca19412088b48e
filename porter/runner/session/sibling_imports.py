"""Lets each ported file import its own siblings, in a process that holds files of many folders."""

import os
import sys
from pathlib import Path
from types import ModuleType


class SiblingImports:
    """Keeps modules of the same name apart: only the current folder's is in `sys.modules`.

    The others are put back when their turn comes, because pickle finds classes by module name.
    """

    def __init__(self, generated: Path) -> None:
        self._generated = f"{generated}{os.sep}"
        self._current: Path | None = None
        self._shelved: dict[str, dict[str, ModuleType]] = {}

    def enter(self, folder: Path) -> None:
        if folder == self._current:
            return
        self._current = folder
        # `python X.py` looks in the file's folder, and pytest in the one above its package.
        above = next(f for f in (folder, *folder.parents) if not (f / "__init__.py").exists())
        provided = {}
        for home in map(str, dict.fromkeys([folder, above])):
            sys.path[:] = [home, *(entry for entry in sys.path if entry != home)]
            for name in os.listdir(home):
                if name.endswith(".py"):
                    provided[name[:-3]] = os.path.join(home, name)
                elif os.path.isfile(package := os.path.join(home, name, "__init__.py")):
                    provided[name] = package
        for name, file in provided.items():
            loaded = getattr(sys.modules.get(name), "__file__", None) or ""
            if loaded != file and loaded.startswith(self._generated):
                family = [key for key in sys.modules if key.partition(".")[0] == name]
                self._shelved[loaded] = {key: sys.modules.pop(key) for key in family}
            if name not in sys.modules:
                sys.modules.update(self._shelved.pop(file, {}))
