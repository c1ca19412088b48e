"""Write porter's API table for each torch_npu wheel given.

    pip download --no-deps torch_npu==2.12.0
    python scripts/make_api_table.py torch_npu-2.12.0-*.whl

Python names are read from the wheel's source, which is never run. `torch_npu._C` is native. If the
same release is installed it is imported, on the simulator where there is no NPU. If not, its names
are looked for among the strings of the binaries, and the table calls them unverified.
"""

import inspect
import pkgutil
import re
import sys
import warnings
from importlib import import_module, metadata
from pathlib import Path
from types import ModuleType

import msgspec
from wheel_source import NATIVE, Scopes, Wheel

from porter.rewrite import api
from porter.workspace.files import write_atomic
from porter.workspace.rule_options import Options

HIDDEN = ("__", "_pybind11")


def is_installed(release: str) -> bool:
    return any(
        api.base_release(d.version) == release for d in metadata.distributions(name="torch_npu")
    )


def import_torch_npu() -> None:
    """Without the runtime layer or transfer_to_npu, whose names are not the wheel's."""
    from porter.runtime import device

    if device.choose() == "sim":
        from porter.simulator.start import start

        start()
    import_module("torch_npu")


def list_native(name: str, value: object, scopes: Scopes) -> None:
    scope = scopes[name] = {}
    for member in dir(value):
        if not member.startswith(HIDDEN):
            child = inspect.getattr_static(value, member, None)
            nested = inspect.isclass(child) or inspect.ismodule(child)
            scope[member] = f"{name}.{member}" if nested else None
            if nested:
                list_native(f"{name}.{member}", child, scopes)


def guess_native(wheel: Wheel) -> None:
    """Keep the likely names of `_C` that the binaries hold as strings."""
    known = api.table(Options().torch_npu).scopes
    used = re.findall(r"torch_npu\._C\.(\w+)", wheel.text)
    strings = [found.decode() for found in re.findall(rb"\0(_npu_\w+)(?=\0)", wheel.binary)]
    operators = re.findall(r"torch\.ops\.npu\.(\w+)", wheel.text)
    names = {*used, *strings, *known[NATIVE]}.difference(operators)
    wheel.scopes[NATIVE] = {name: None for name in names if f"{name}\0".encode() in wheel.binary}


def correct_by_import(scopes: Scopes) -> None:
    """Make each module's list the one that it really has once it is imported."""
    for name, scope in scopes.items():
        module = sys.modules.get(name)
        # A module that has put a proxy in its place answers to more names than `dir` gives.
        if name.startswith("torch_npu") and type(module) is ModuleType:
            children = pkgutil.iter_modules(vars(module).get("__path__", []))
            real = {*dir(module), *(child.name for child in children)}
            scopes[name] = {each: scope.get(each) for each in real if not each.startswith(HIDDEN)}


def read(path: Path) -> api.Table:
    wheel = Wheel(path)
    if imported := is_installed(wheel.release):
        import_torch_npu()
        list_native(NATIVE, sys.modules[NATIVE], wheel.scopes)
    else:
        guess_native(wheel)
    wheel.read_python()
    scopes = wheel.reachable()
    if imported:
        correct_by_import(scopes)
    return api.Table(format=1, release=wheel.release, imported=imported, scopes=scopes)


def dump(table: api.Table) -> bytes:
    """JSON with one scope a line, so that a new table's diff can be read."""
    return msgspec.json.encode(table, order="deterministic").replace(b"},", b"},\n") + b"\n"


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # invalid escapes in the wheel's source
    for argument in sys.argv[1:]:
        table = read(Path(argument))
        target = api.FOLDER / f"{table.release}.json"
        write_atomic(target, dump(table))
        print(target)
