"""Makes torch's own factory functions create an NPU tensor when they are asked for a CUDA one.

torch.cuda.is_available() is true beside transfer_to_npu, so torch and its test harness still ask
for "cuda" in places that no rule rewrites.
"""

from functools import cache, partial, wraps
from typing import Any

import torch

from porter.hidden_frames import hidden_from_dynamo

# Every other factory is written in terms of these.
_BASIC_FACTORIES = ("empty.memory_format", "empty_strided", "tril_indices", "triu_indices")
# And these, when they are given an NPU tensor.
_FACTORIES_FROM_A_TENSOR = ("empty_like", "ones_like", "new_empty_strided")
# These ask CUDA's device guard which device is meant, before any kernel runs. Python cannot
# register a guard, so they are the only factories that need a wrapper.
_WRAPPED = ("tensor", "as_tensor", "asarray", "range")
_SPARSE_LAYOUTS = ("coo", "csr", "csc", "bsr", "bsc", "compressed")
_libraries: list[Any] = []  # a library's kernels go away with it


def redirect_cuda_to_npu() -> None:
    torch.cuda._lazy_init = _initialise_for_cuda
    _redirect_kernels()
    _wrap_guarded_factories()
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


def _initialise_for_cuda() -> None:
    """torch calls this when a factory is first asked for "cuda", before it looks for a kernel."""
    torch.npu._lazy_init()
    _redirect_factories_from_a_tensor()


@cache
def _redirect_factories_from_a_tensor() -> None:
    """This puts Python in the way of every call, so it is done only in a process that needs it."""
    below = torch._C._dispatch_keyset_full_after(torch._C.DispatchKey.BackendSelect)

    def on_npu(op: Any, keys: Any, like: Any, *args: Any, **options: Any) -> Any:
        if not isinstance(like, torch.Tensor):  # a tensor that stood for a Python number
            like = torch.scalar_tensor(like, dtype=type(like), device="cpu")
        options["device"] = npu_for_cuda(options.get("device"))
        return op.redispatch(keys & below, like, *args, **options)

    library = torch.library.Library("aten", "IMPL")
    _libraries.append(library)
    for name in _FACTORIES_FROM_A_TENSOR:
        op = getattr(torch.ops.aten, name).default
        kernel = hidden_from_dynamo(partial(on_npu, op))
        library.impl(name, kernel, "BackendSelect", with_keyset=True)


def _wrap_guarded_factories() -> None:
    from torch._dynamo.trace_rules import torch_non_c_binding_in_graph_functions as cacheable
    from torch.jit._builtins import _register_builtin
    from torch.utils._device import _device_constructors

    # Dynamo makes this table once. Some releases of torch_npu have had it made already.
    get_handlers = torch._dynamo.variables.TorchInGraphFunctionVariable._get_handlers
    handlers = get_handlers() if get_handlers.cache_info().currsize else {}
    _wrap(torch.Tensor, "new_tensor", "Tensor.new_tensor")
    for name in (*_WRAPPED, *(f"sparse_{layout}_tensor" for layout in _SPARSE_LAYOUTS)):
        native, wrapper = getattr(torch, name), _wrap(torch, name, name)
        # torch's own tables must take the wrapper for the function that it hides.
        _register_builtin(wrapper, f"aten::{name}")
        if native in _device_constructors():
            _device_constructors().add(wrapper)
        if native in handlers:
            handlers[wrapper] = handlers[native]
        if name in _WRAPPED:  # dynamo compiles no sparse factory
            cacheable[f"torch.{name}"] = torch._dynamo.variables.TorchInGraphFunctionVariable


def _wrap(owner: Any, name: str, qualified_name: str) -> Any:
    native = getattr(owner, name)

    @wraps(native)
    def factory(*args: Any, **options: Any) -> Any:
        if torch._C._is_torch_function_mode_enabled():  # a mode must see what was called
            return torch.overrides.handle_torch_function(factory, (), *args, **options)
        if "device" in options:
            options["device"] = npu_for_cuda(options["device"])
        return native(*args, **options)

    factory.__module__, factory.__qualname__ = "torch", qualified_name  # where pickle looks
    setattr(owner, name, factory)
    return factory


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
