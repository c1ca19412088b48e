"""Runs code when a module is first imported, so that nothing is imported just to be patched.

wrapt's hooks run only after a module. A child process and the simulator's inductor have to act
before one, or in its place.
"""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any

Execute = Callable[[ModuleType], None]
Wrapper = Callable[[Execute, ModuleType], None]

_wrappers: dict[str, list[Wrapper]] = {}  # for each module that is not imported yet


def after_import(name: str, action: Callable[[], None]) -> None:
    """Call `action` once the module has run and before its importer sees it, or now if it has."""

    def execute_then_act(execute: Execute, module: ModuleType) -> None:
        execute(module)
        # The import system would do this only after the action, which may well need it.
        parent, _, child = name.rpartition(".")
        if parent:
            setattr(sys.modules[parent], child, sys.modules[name])
        action()

    if name in sys.modules:
        action()
    else:
        around_import(name, execute_then_act)


def around_import(name: str, wrapper: Wrapper) -> None:
    """Have `wrapper(execute, module)` run the module when it is first imported."""
    if _FINDER in sys.meta_path:
        sys.meta_path.remove(_FINDER)
    sys.meta_path.insert(0, _FINDER)
    _wrappers.setdefault(name, []).append(wrapper)


class _WrappingFinder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _wrappers:
            return None
        waiting = _wrappers.pop(name)  # or the search below would come back here
        try:
            spec = find_spec(name)
        finally:
            _wrappers[name] = waiting
        if spec is not None and spec.loader is not None:
            spec.loader = _WrappingLoader(spec.loader)  # type: ignore[assignment]
        return spec


class _WrappingLoader:
    """Stands in for a module's loader until the module is run."""

    def __init__(self, loader: Any) -> None:
        self.loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        module.__loader__ = module.__spec__.loader = self.loader
        name = module.__spec__.name
        waiting = _wrappers.pop(name, [])
        execute: Execute = self.loader.exec_module
        for wrapper in waiting:
            execute = partial(wrapper, execute)
        try:
            execute(module)
        except BaseException:
            _wrappers[name] = waiting  # the import may be tried again
            raise


_FINDER = _WrappingFinder()
