"""Runs code when a module is first imported, so that nothing is imported just to be patched."""

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any

Execute = Callable[[ModuleType], None]


def after_import(name: str, action: Callable[[], None]) -> None:
    """Call `action` once the module has run and before its importer sees it, or now if it has."""

    def execute_then_act(module: ModuleType, execute: Execute) -> None:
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


def around_import(name: str, wrapper: Callable[[ModuleType, Execute], None]) -> None:
    """Have `wrapper(module, execute)` run the module when it is first imported."""
    sys.meta_path.insert(0, _Watch(name, wrapper))


class _Watch:
    """A finder for one module, which stands in for its loader until it is run."""

    def __init__(self, name: str, wrapper: Callable[[ModuleType, Execute], None]) -> None:
        self.name = name
        self.wrapper = wrapper
        self.armed = True

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != self.name or not self.armed:
            return None
        self.armed = False
        try:
            spec = find_spec(name)
        finally:
            self.armed = True
        if spec is not None and spec.loader is not None:
            spec.loader = _Loader(spec.loader, self)  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, loader: Any, watch: _Watch) -> None:
        self.loader = loader
        self.watch = watch

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        module.__loader__ = module.__spec__.loader = self.loader
        self.watch.armed = False
        try:
            self.watch.wrapper(module, self.loader.exec_module)
        except BaseException:
            self.watch.armed = True  # the import may be tried again
            raise
