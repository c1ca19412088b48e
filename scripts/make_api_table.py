"""Write porter's API tables for the torch_npu wheels that go with the installed torch.

    pip download --no-deps torch_npu==2.12.0.post3
    python scripts/make_api_table.py torch_npu-2.12.0*.whl

Give every post release of that torch in one call, because the earlier ones are stored as their
difference from the newest. Each wheel is unpacked and imported in a process of its own, over the
simulator's runtime where there is no NPU. Its source adds what an import does not show: the
attributes of instances, and the modules that are not imported.
"""

import inspect
import multiprocessing
import pkgutil
import re
import sys
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path
from types import ModuleType

import msgspec
from wheel_source import NATIVE, Scopes, Wheel

from porter import releases
from porter.rewrite import api
from porter.runtime import device
from porter.simulator.start import load_runtime
from porter.workspace.files import write_atomic

HIDDEN = ("__", "_pybind11")
VARIABLE = re.compile(
    rb"""[\0"']((?:TORCH_HCCL|HCCL|ASCEND|PYTORCH_\w*NPU)_[A-Z0-9_]+)(?=[\0"'])"""
)


def import_torch_npu(wheel: Wheel, folder: str) -> None:
    """Without the runtime layer or transfer_to_npu, whose names are not the wheel's."""
    if device.choose() == "sim":
        load_runtime()
    wheel.zip.extractall(folder)
    sys.path.insert(0, folder)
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


def correct_by_import(scopes: Scopes) -> None:
    """Make each module's list the one that it really has once it is imported."""
    for name, scope in scopes.items():
        module = sys.modules.get(name)
        if not name.startswith("torch_npu"):  # a part of torch, to which the wheel adds names
            owner = pkgutil.resolve_name(name)
            scopes[name] = {each: scope[each] for each in scope if hasattr(owner, each)}
        # A module that has put a proxy in its place answers to more names than `dir` gives.
        elif type(module) is ModuleType:
            children = pkgutil.iter_modules(vars(module).get("__path__", []))
            real = {*dir(module), *(child.name for child in children)}
            scopes[name] = {each: scope.get(each) for each in real if not each.startswith(HIDDEN)}


def variables(wheel: Wheel) -> list[str]:
    """The environment variables that the wheel's code names, and those that CANN reads for it."""
    found = VARIABLE.findall(wheel.binary + wheel.text.encode())
    return sorted({"ASCEND_RT_VISIBLE_DEVICES", *(name.decode() for name in found)})


def read(path: Path) -> api.Table:
    warnings.simplefilter("ignore")  # invalid escapes in the wheel's source
    wheel = Wheel(path)
    with tempfile.TemporaryDirectory() as folder:
        import_torch_npu(wheel, folder)
        list_native(NATIVE, sys.modules[NATIVE], wheel.scopes)
        wheel.read_python()
        scopes = wheel.reachable()
        correct_by_import(scopes)
    return api.Table(format=2, release=wheel.release, scopes=scopes, variables=variables(wheel))


def difference(earlier: api.Table, newest: api.Table) -> api.Difference:
    changed, removed = {}, {}
    for name, members in earlier.scopes.items():
        later = newest.scopes.get(name, {})
        other = {key: value for key, value in members.items() if later.get(key, ...) != value}
        if other or name not in newest.scopes:
            changed[name] = other
        if added_later := later.keys() - members.keys():
            removed[name] = sorted(added_later)
    return api.Difference(changed, removed, earlier.variables)


def write(name: str, content: msgspec.Struct) -> None:
    """JSON with one scope a line, so that a new table's diff can be read."""
    text = msgspec.json.encode(content, order="deterministic").replace(b"},", b"},\n")
    write_atomic(api.FOLDER / f"{name}.json", text + b"\n")
    print(api.FOLDER / f"{name}.json")


def main(paths: list[Path]) -> None:
    torch = releases.base(device.installed_version("torch") or "")
    if not paths or any(not path.name.startswith(f"torch_npu-{torch}") for path in paths):
        sys.exit(f"Give the wheels of torch_npu {torch}, the release of the installed torch.")
    tables = []
    for path in paths:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            tables.append(process.submit(read, path).result())
    *earlier, newest = sorted(tables, key=lambda table: api.post_number(table.release) or 0)
    write(torch, newest)
    for table in earlier:
        write(f"{torch}.post{api.post_number(table.release) or 0}", difference(table, newest))


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]])
