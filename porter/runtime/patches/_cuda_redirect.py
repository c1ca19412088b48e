"""Makes torch's own factory functions create an NPU tensor when they are asked for a CUDA one.

torch.cuda.is_available() is true beside transfer_to_npu, so torch and its test harness still ask
for "cuda" in places that no rule rewrites.
"""

import ctypes
from functools import partial, wraps
from pathlib import Path
from typing import Any

import torch

# Every other factory is written in terms of these.
_BASIC_FACTORIES = ("empty.memory_format", "empty_strided", "tril_indices", "triu_indices")
_DEVICE_GUARDS = "_ZN3c104impl26device_guard_impl_registryE"  # c10::impl, one for each device type
# DeviceGuardImplInterface has fewer than 32 virtual methods, and getDevice is the third.
_VirtualMethods = ctypes.c_void_p * 32
_GET_DEVICE = 2
_libraries: list[Any] = []  # a library's kernels go away with it


def redirect_cuda_to_npu() -> None:
    torch.cuda._lazy_init = torch.npu._lazy_init
    _redirect_kernels()
    _redirect_device_guard()
    _redirect_fake_tensors()
    _redirect_dynamo()


def npu_for_cuda(device: Any) -> Any:
    if isinstance(device, torch.device) and device.type == "cuda":
        return torch.device("npu", device.index)
    if isinstance(device, str) and device.partition(":")[0] == "cuda":
        return device.replace("cuda", "npu")
    return device


def _redirect_kernels() -> None:
    def on_npu(op: Any, *args: Any, device: torch.device, **options: Any) -> Any:
        return op(*args, device=npu_for_cuda(device), **options)

    library = torch.library.Library("aten", "IMPL")
    _libraries.append(library)
    for name in _BASIC_FACTORIES:
        packet, _, overload = name.partition(".")
        op = getattr(getattr(torch.ops.aten, packet), overload or "default")
        library.impl(name, partial(on_npu, op), "CUDA")


def _redirect_device_guard() -> None:
    """torch.tensor asks CUDA's device guard which device "cuda" is, before any kernel runs.

    Python cannot register a guard, so this fills the entry in c10's table. The guard is a copy of
    the CPU's, which does nothing, with the NPU's `getDevice`. Neither has any state.
    """
    kinds = torch._C._autograd.DeviceType
    cpu, cuda, npu = int(kinds.CPU), int(kinds.CUDA), int(kinds.PrivateUse1)
    c10 = ctypes.CDLL(str(Path(torch.__file__).with_name("lib") / "libc10.so"))
    guard_type = ctypes.POINTER(ctypes.POINTER(_VirtualMethods))
    guards = (guard_type * (npu + 1)).in_dll(c10, _DEVICE_GUARDS)
    methods = _VirtualMethods(*guards[cpu][0][0])
    methods[_GET_DEVICE] = guards[npu][0][0][_GET_DEVICE]
    guard = ctypes.pointer(ctypes.pointer(methods))
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(guard))  # torch may use it after Python has ended
    guards[cuda] = guard


def _redirect_fake_tensors() -> None:
    fake = torch._subclasses.fake_tensor.FakeTensor
    create = fake.__new__

    @wraps(create)
    def create_on_npu(cls: Any, mode: Any, elem: Any, device: Any, *args: Any, **more: Any) -> Any:
        return create(cls, mode, elem, npu_for_cuda(device), *args, **more)

    fake.__new__ = staticmethod(create_on_npu)


def _redirect_dynamo() -> None:
    """Inductor chooses its code generator by the device that a node of the graph names."""
    from torch._dynamo.output_graph import SubgraphTracer

    create = SubgraphTracer.create_node

    @wraps(create)
    def create_on_npu(*args: Any, **options: Any) -> Any:
        node = create(*args, **options)
        if "device" in node.kwargs:
            node.update_kwarg("device", npu_for_cuda(node.kwargs["device"]))
        return node

    SubgraphTracer.create_node = create_on_npu
