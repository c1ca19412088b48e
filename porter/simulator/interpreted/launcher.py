"""Launches a Triton kernel as an op of the simulator, so streams, races and graphs all see it."""

import functools
import itertools
import json
import math
import threading
from typing import Any

import numpy
import torch
import triton.language as tl

from porter.hidden_frames import hidden_from_dynamo
from porter.simulator import routes
from porter.simulator.interpreted.builder import Builder, DeviceAssertion, make_tensor
from porter.simulator.interpreted.evaluator import Evaluator
from porter.simulator.interpreted.memory import Memory
from porter.simulator.limits import NotSimulated

_launchers: list["Launcher"] = []  # a graph names a kernel by its place here
_last = threading.local()


class Launcher:
    """Takes the arguments of triton-ascend's `NPULauncher`."""

    def __init__(self, source: Any, metadata: Any) -> None:
        if not hasattr(source, "fn"):
            raise NotSimulated("a Triton kernel that has no Python source")
        self.function = source.fn
        self.signature = source.signature
        self.checks_assertions = bool(metadata.debug)
        names = self.function.arg_names
        # By the path to each: the number of the parameter, and then the places in its tuples.
        self.constants = {
            key if isinstance(key, tuple) else (names.index(key),): value
            for key, value in source.constants.items()
            if isinstance(key, tuple) or key in names
        }
        self.number = len(_launchers)
        _launchers.append(self)

    @hidden_from_dynamo
    def __call__(self, *given: Any) -> None:
        grid, arguments = given[:3], given[9:]  # between them are the stream, handles and hooks
        if len(arguments) != len(self.signature):
            raise TypeError(f"the kernel takes {len(self.signature)} arguments: {len(arguments)}")
        tensors: list[torch.Tensor] = []
        values = {
            name: self._plain((self.function.arg_names.index(name),), kind, argument, tensors)
            for (name, kind), argument in zip(self.signature.items(), arguments, strict=True)
        }
        call = json.dumps([self.number, [int(size) for size in grid], values])
        run, mark_written = _ops()
        device = torch._C.DispatchKey.PrivateUse1  # no mode, subclass or autograd sees a launch
        with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
            run._op_dk(device, tensors, call)
            if written := [tensors[index] for index in _last.written]:
                mark_written._op_dk(device, written)

    def _plain(self, path: tuple[int, ...], kind: Any, value: Any, tensors: list[Any]) -> Any:
        """The argument as the device gets it. A graph keeps an address, and not its tensor."""
        if path in self.constants or kind == "constexpr":
            return None
        if isinstance(kind, tuple):
            parts = enumerate(zip(kind, value, strict=True))
            return [self._plain((*path, index), *part, tensors) for index, part in parts]
        if kind.startswith(("tensordesc", "nvTmaDesc")):
            raise NotSimulated("a tensor descriptor as the argument of a Triton kernel")
        if not kind.startswith("*"):
            return float(value) if kind.startswith(("fp", "bf")) else int(value)
        if not hasattr(value, "data_ptr"):
            return value or 0
        tensor = value if isinstance(value, torch.Tensor) else value.base  # triton.reinterpret
        if tensor.device.type == "npu":
            tensors.append(tensor)
        elif tensor.numel():
            raise NotSimulated(f"a Triton kernel with a tensor on the {tensor.device.type}")
        return value.data_ptr()

    def interpret(self, grid: list[int], values: dict[str, Any], memory: Memory) -> None:
        builder = Builder(memory, self.checks_assertions)
        evaluator = Evaluator(builder)
        arguments = {
            name: self._typed((index,), self.signature.get(name), values.get(name))
            for index, name in enumerate(self.function.arg_names)
            if name in self.signature or (index,) in self.constants
        }
        builder.set_grid_dim(*grid)
        for done, (z, y, x) in enumerate(itertools.product(*map(range, reversed(grid))), 1):
            builder.set_grid_idx(x, y, z)
            evaluator.call(self.function, **arguments)
            if done == _SAMPLED_PROGRAMS:
                builder.check_work(builder.work * math.prod(grid) // done)

    def _typed(self, path: tuple[int, ...], kind: Any, value: Any) -> Any:
        if path in self.constants or kind == "constexpr":
            return self.constants.get(path)
        if isinstance(kind, tuple):
            parts = enumerate(zip(kind, value, strict=True))
            return tuple(self._typed((*path, index), *part) for index, part in parts)
        # 3.6 also takes the constants of a tuple.
        dtype = tl.str_to_ty(*(kind, None)[: tl.str_to_ty.__code__.co_argcount])
        return make_tensor(numpy.array([value], numpy.uint64 if dtype.is_ptr() else None), dtype)


_SAMPLED_PROGRAMS = 4  # after these, a grid that is far too large is refused at once


@functools.cache
def _ops() -> tuple[Any, Any]:
    """Which tensors a kernel writes is known only when it has run, so a second op says that."""
    return (
        routes.define("_triton_kernel", "(Tensor[] tensors, str call) -> ()", _run),
        routes.define("_triton_kernel_store", "(Tensor(a!)[] tensors) -> ()", lambda tensors: None),
    )


def _run(tensors: list[torch.Tensor], call: str) -> None:
    number, grid, values = json.loads(call)
    memory = Memory(tensors)
    try:
        with numpy.errstate(all="ignore"):
            _launchers[number].interpret(grid, values, memory)
    except (NotSimulated, DeviceAssertion):
        raise
    except Exception as error:
        # Triton has compiled this kernel, so the fault is the interpreter's.
        cause = f"{type(error).__name__}: {error}".partition("\n")[0].replace("`", "'")
        raise NotSimulated(f"a gap in Triton's interpreter ({cause[:120]})") from error
    _last.written = sorted(memory.written)
