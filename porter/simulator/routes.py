"""Decides where the values come from, for each kernel that torch_npu registers."""

import ctypes
import re
from typing import Any

import torch

from porter.hidden_frames import hidden_from_dynamo
from porter.simulator import build, kernels, wrong_values
from porter.simulator.machine import SimulatedMachine
from porter.simulator.refusals import hook

DEVICE, AUTOGRAD = "PrivateUse1", "AutogradPrivateUse1"
# A spare key for the kernels of kernels.py, which must not become the CPU's.
WRITTEN = "PrivateUse3"
EXPLICIT, IMPLICIT = "CompositeExplicitAutograd", "CompositeImplicitAutograd"

# These launch nothing themselves, so they stay torch_npu's, with their checks and their quirks.
KEPT = {
    *("aten::empty", "aten::empty_like", "aten::empty_strided", "aten::new_empty_strided"),
    *("aten::as_strided", "aten::as_strided_", "aten::_reshape_alias", "aten::view"),
    *("aten::squeeze", "aten::unsqueeze", "aten::unfold"),
    *("aten::view_as_complex", "aten::view_as_real"),
    *("aten::resize_", "aten::resize_as_", "aten::set_", "aten::is_set_to"),
    *("aten::is_pinned", "aten::_pin_memory", "aten::record_stream"),
    *("aten::_to_copy", "aten::contiguous", "aten::_lazy_clone", "aten::_copy_from_and_resize"),
    *("aten::_local_scalar_dense", "aten::_fused_sdp_choice", "aten::_to_sparse"),
    "aten::scaled_dot_product_attention",
    *("npu::get_npu_format", "npu::get_storage_size", "npu::npu_change_data_ptr"),
    *("npu::npu_format_cast", "npu::npu_format_cast_", "npu::_npu_format_cast"),
}
# Their tensors need not all be on one device. If they are not, the op is taken apart there.
SPREAD_OUT = ("aten::_foreach_", "aten::_pack_padded_sequence")
# A result of each of these has Ascend's own encoding. The CPU's backward kernel needs the CPU's.
PRIVATE_RESULTS = {"aten::max_pool2d_with_indices", "aten::_ctc_loss"}

_has = torch._C._dispatch_has_kernel_for_dispatch_key
_registered_for = torch._C._dispatch_get_registrations_for_dispatch_key
# A library takes its kernels with it when it is collected.
_libraries: dict[str, torch.library.Library] = {}


def install(native: ctypes.CDLL, machine: SimulatedMachine) -> None:
    native.porter_limit_kernel_memory()
    wrong_values.install(native)
    if machine.predicts_refusals:
        hook.install(native, machine.family)
    if machine.finds_races:
        native.porter_find_races()
    replaced = _replaceable(DEVICE)
    written = {op: kernel for op, kernel in kernels.table().items() if op in replaced}
    for op, kernel in written.items():
        _register(op, WRITTEN, kernel)
    # Each route keeps the kernel that it finds for the device, so these must come first.
    for op in kernels.DIFFERENTIATED_BY_PARTS & {*written}:
        _route(native, op, AUTOGRAD, WRITTEN, parts=WRITTEN)
    for op in _replaceable(AUTOGRAD):
        if _has(op, IMPLICIT) and _has(op, DEVICE) and not _has_own_derivative(op):
            _route(native, op, AUTOGRAD, "CPU", parts=IMPLICIT)
    for op in replaced:
        parts = EXPLICIT if op.startswith(SPREAD_OUT) and _has(op, EXPLICIT) else ""
        _route(native, op, DEVICE, WRITTEN if op in written else _cpu_key(op), parts)


def define(name: str, schema: str, kernel: kernels.Kernel) -> Any:
    """A new op of the device. Its kernel gets CPU tensors that share the device's memory."""
    library = _libraries[name] = torch.library.Library("npu", "FRAGMENT")
    library.define(name + schema)
    library.impl(name, hidden_from_dynamo(kernel), "CPU")
    _route(ctypes.CDLL(build.KERNEL), f"npu::{name}", DEVICE, "CPU")
    return getattr(torch.ops.npu, name).default


def _route(native: ctypes.CDLL, op: str, key: str, values: str, parts: str = "") -> None:
    """Put the boxed kernel of native/kernel.cpp in the place of the op's kernel for `key`.

    It gets the values from the kernel for the key `values`, on the host. Where that cannot be, as
    when autograd must see the steps, it runs the kernel for the key `parts` on the device.
    """
    keys = (each.encode() for each in (op, key, values, parts))
    native.porter_route(*keys, op.partition(".")[0] in PRIVATE_RESULTS)


def _replaceable(key: str) -> set[str]:
    """The ops whose kernel for `key` is native code of torch_npu's that needs the device."""
    defined = set(torch._C._dispatch_get_all_op_names())
    in_python = {name.replace("/", "::", 1) for name in torch.library._impls}
    return {
        op
        for op in _registered_for(key)
        if op.startswith(("aten::", "npu::"))
        and op in defined
        and op.partition(".")[0] not in KEPT
        and f"{op}/{key}" not in in_python
    }


def _has_own_derivative(op: str) -> bool:
    """Without one, torch_npu registers the op's kernel itself for autograd, in another file."""
    return bool(
        re.search(rf"^{AUTOGRAD}: \S+ at \S*VariableType", torch._C._dispatch_dump(op), re.M)
    )


def _cpu_key(op: str) -> str:
    """The dispatch key at which torch can do the op's work on the CPU, if there is one."""
    keys = ("CPU", EXPLICIT, f"{EXPLICIT}NonFunctional", IMPLICIT)
    return "CPU" if op.startswith("aten::") and any(_has(op, key) for key in keys) else ""


def _register(op: str, key: str, kernel: kernels.Kernel) -> None:
    namespace, _, name = op.partition("::")
    if namespace not in _libraries:
        _libraries[namespace] = torch.library.Library(namespace, "IMPL")
    _libraries[namespace].impl(name, hidden_from_dynamo(kernel), key)
