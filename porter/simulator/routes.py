"""Decides what takes the place of each kernel that torch_npu registers."""

import ctypes
from functools import partial
from typing import Any, NoReturn

import torch

from porter.simulator import build, kernels, wrong_values
from porter.simulator.limits import NotSimulated
from porter.simulator.machine import SimulatedMachine
from porter.simulator.refusals import hook

DEVICE, AUTOGRAD = "PrivateUse1", "AutogradPrivateUse1"
# A spare key for the kernels of kernels.py, so that the boxed kernel sees each call first.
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
# Its mask is packed, which torch's own derivative does not know.
KEPT_DERIVATIVES = {"aten::native_dropout"}
# Their tensors need not all be on one device, so they are taken apart before they leave it.
SPREAD_OUT = ("aten::_foreach_", "aten::_pack_padded_sequence")

_has = torch._C._dispatch_has_kernel_for_dispatch_key
_registered_for = torch._C._dispatch_get_registrations_for_dispatch_key
# A library takes its kernels with it when it is collected.
_libraries: dict[str, torch.library.Library] = {}


def install(native: ctypes.CDLL, machine: SimulatedMachine) -> None:
    def route(op: str, key: str, target: str) -> None:
        native.porter_route(op.encode(), key.encode(), target.encode())

    native.porter_limit_kernel_memory()
    wrong_values.install(native)
    if machine.predicts_refusals:
        hook.install(native, machine.family)
    if machine.finds_races:
        native.porter_find_races()
    defined = set(torch._C._dispatch_get_all_op_names())  # older releases lack some
    written = {op: kernel for op, kernel in kernels.table().items() if op in defined}
    for op in _replaceable(AUTOGRAD):
        if op.startswith("aten::") and op not in KEPT_DERIVATIVES and op not in written:
            # torch_npu's own derivatives call Ascend's operators.
            route(op, AUTOGRAD, IMPLICIT if _has(op, IMPLICIT) else "Autograd")
    for op in _replaceable(DEVICE):
        if op in written:
            continue
        if target := _target(op):
            route(op, DEVICE, target)
        else:
            _register(op, DEVICE, partial(_refuse, op))
    for op, kernel in written.items():
        _register(op, WRITTEN, kernel)
        route(op, DEVICE, WRITTEN)
        if op in kernels.DIFFERENTIATED_BY_PARTS:
            route(op, AUTOGRAD, WRITTEN)


def define(name: str, schema: str, kernel: kernels.Kernel) -> Any:
    """A new op of the device. Its kernel gets CPU tensors that share the device's memory."""
    library = _libraries[name] = torch.library.Library("npu", "FRAGMENT")
    library.define(name + schema)
    library.impl(name, kernel, "CPU")
    ctypes.CDLL(build.KERNEL).porter_route(f"npu::{name}".encode(), DEVICE.encode(), b"CPU")
    return getattr(torch.ops.npu, name).default


def _replaceable(key: str) -> list[str]:
    """The ops whose kernel for `key` is native code of torch_npu's that needs the device."""
    defined = set(torch._C._dispatch_get_all_op_names())
    in_python = {name.replace("/", "::", 1) for name in torch.library._impls}
    return [
        op
        for op in _registered_for(key)
        if op.startswith(("aten::", "npu::"))
        and op in defined
        and op.partition(".")[0] not in KEPT
        and f"{op}/{key}" not in in_python
    ]


def _target(op: str) -> str | None:
    """The dispatch key of a kernel of torch's own that can do the op's work."""
    if not op.startswith("aten::"):
        return None
    if op.startswith(SPREAD_OUT) and _has(op, EXPLICIT):
        return EXPLICIT
    if any(_has(op, key) for key in ("CPU", EXPLICIT, f"{EXPLICIT}NonFunctional")):
        return "CPU"
    return IMPLICIT if _has(op, IMPLICIT) else None


def _register(op: str, key: str, kernel: kernels.Kernel) -> None:
    namespace, _, name = op.partition("::")
    if namespace not in _libraries:
        _libraries[namespace] = torch.library.Library(namespace, "IMPL")
    _libraries[namespace].impl(name, kernel, key)


def _refuse(op: str, /, *arguments: object, **keywords: object) -> NoReturn:
    raise NotSimulated(op)
