"""Inductor's CPU code generator, run on the simulated device's memory, which is the host's."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._inductor import config, ir, lowering, utils
from torch._inductor.codegen import common
from torch._inductor.codegen.cpp import CppScheduling
from torch._inductor.codegen.cpu_device_op_overrides import CpuDeviceOpOverrides
from torch._inductor.codegen.wrapper import PythonWrapperCodegen, SubgraphPythonWrapperCodegen
from torch._inductor.scheduler import BaseSchedulerNode, Scheduler
from torch._inductor.virtualized import V

from porter import torch_compat
from porter.simulator import inductor_inspection, inductor_strides
from porter.simulator.limits import NotSimulated


def load() -> None:
    """torch_npu calls this again after each switch of backend, having reset the lowerings."""
    common.register_backend_for_device("npu", CppScheduling, _Wrapper)
    common.register_device_op_overrides("npu", CpuDeviceOpOverrides())
    utils.GPU_TYPES[:] = [kind for kind in utils.GPU_TYPES if kind != "npu"]
    _generate_as_for_cpu()
    _conform_aten_results()
    _fall_back_on_npu_philox()
    inductor_inspection.install()


def launch(kernel: Callable[..., None], *arguments: Any) -> None:
    """Generated code calls its kernels through this, since a graph would not record them."""
    if torch.npu.is_current_stream_capturing():
        raise NotSimulated("an inductor kernel in a captured graph")
    inductor_inspection.on_use()
    kernel(*arguments)


@functools.cache
def _conform_aten_results() -> None:
    """The generated code gives each result of an aten op the strides that it expects."""
    check = ir.ExternKernel.codegen_size_asserts

    def conform_and_check(node: Any, wrapper: PythonWrapperCodegen) -> None:
        if node.get_device().type == "npu" and _is_aten(node):
            name, strides = node.get_name(), wrapper.codegen_shape_tuple(node.get_stride())
            wrapper.writeline(f"{name} = with_strides({name}, {strides})")
        check(node, wrapper)

    ir.ExternKernel.codegen_size_asserts = conform_and_check


def _is_aten(node: Any) -> bool:
    op = node.fx_node.target if node.fx_node else None
    return getattr(op, "namespace", None) == "aten"


@functools.cache
def _generate_as_for_cpu() -> None:
    """Inductor shapes its loops for C++ on the CPU alone, and for triton anywhere else."""
    device_type = ir.get_device_type
    backend: Any = getattr(utils, "get_current_backend", None)

    def host_type(node: Any) -> str | None:
        kind = device_type(node)
        return "cpu" if kind == "npu" else kind

    def current_backend(kind: str | None = None) -> str:
        kind = kind or V.graph.get_current_device_or_throw().type
        return "cpp" if kind == "npu" else torch_compat.call_with_known(backend, device_type=kind)

    def generate_as_cpp(scheduler: Scheduler) -> None:
        with config.patch(cuda_backend="cpp"):
            generate(scheduler)

    if backend is None:  # torch 2.7 reads CUDA's setting for any device but the CPU
        generate, Scheduler.codegen = Scheduler.codegen, generate_as_cpp
    ir.get_device_type = host_type
    BaseSchedulerNode.is_cpu = lambda node: host_type(node.get_device()) == "cpu"
    for module in (utils, common):
        torch_compat.replace_existing(module, get_current_backend=current_backend)
    # These ask in order to place a result, and an NPU operand must still win over a CPU scalar.
    ir.is_gpu = lowering.is_gpu = lambda kind: kind == "npu" or utils.is_gpu(kind)


def _fall_back_on_npu_philox() -> None:
    """torch_npu's list of fallbacks has philox_rand, so on hardware it equals the eager op."""
    op = torch.ops.rngprims.philox_rand.default
    fallback = lowering.fallback_handler(op, add_to_fallback_set=False)
    # Some releases register the op anew after inductor has made its table.
    generated = lowering.lowerings.get(op, fallback)

    def lower(size: Any, seed: Any, offset: Any, stride: Any, device: Any, dtype: Any) -> Any:
        chosen = fallback if device.type == "npu" else generated
        return chosen(size, seed, offset, stride, device, dtype)

    lowering.lowerings[op] = lower


class _Wrapper(PythonWrapperCodegen):
    """Writes the Python that allocates buffers and calls the kernels."""

    @staticmethod
    def create(is_subgraph: bool, *subgraph: Any) -> PythonWrapperCodegen:
        if config.triton.cudagraphs:  # inductor would quietly do without them
            raise NotSimulated("inductor's captured graphs")
        if config.combo_kernels:  # only triton can generate them
            raise NotSimulated("inductor's combo kernels")
        inductor_inspection.on_use()
        return _SubgraphWrapper(*subgraph) if is_subgraph else _Wrapper()

    def write_header(self) -> None:
        super().write_header()
        self.imports.writeline(f"from {__name__} import launch")
        self.imports.writeline(f"from {inductor_strides.__name__} import with_strides")

    def make_allocation(self, name: str, device: torch.device, *args: Any, **kwargs: Any) -> str:
        # No device guard is written for a device that is not a GPU, so name the index.
        line = super().make_allocation(name, device, *args, **kwargs)
        return line.replace("device='npu'", f"device='{device}'")


_write_other_call = torch_compat.find("kernel call writer")


def _write_kernel_call(
    wrapper: _Wrapper, kernel: str, arguments: list[str], *, device: Any = None, **options: Any
) -> None:
    device = device or V.graph.get_current_device_or_throw()
    if device.type == "npu":
        wrapper.writeline(wrapper.wrap_kernel_call("launch", [kernel, *arguments]))
    else:
        _write_other_call(wrapper, kernel, arguments, device=device, **options)


setattr(_Wrapper, _write_other_call.__name__, _write_kernel_call)


class _SubgraphWrapper(SubgraphPythonWrapperCodegen, _Wrapper):
    pass
