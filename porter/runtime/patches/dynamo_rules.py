"""transfer_to_npu puts torch.npu's objects in torch.cuda, so dynamo applies its rules for CUDA to
them, and it replaces torch.Event. torch.compile then raises for a model in FullyShardedDataParallel
and for a new torch.npu.Event, and cannot trace torch.npu.device_count().

With the fix, dynamo has only torch_npu's own rules for these, as it has without transfer_to_npu.
"""

import sys
from collections.abc import Iterator
from functools import cache
from typing import Any

import torch

from porter.runtime.patches import TRANSFER

AFTER = TRANSFER


def probe() -> str | None:
    if _shares_stream_context():
        return "torch.cuda.StreamContext is torch.npu.StreamContext"
    if _disowns_events():
        return "a subclass of torch's own Event is not one of torch.Event"
    return next((f"the rule for {name} applies to torch_npu" for _, name in _stray_rules()), None)


def fix() -> None:
    if _shares_stream_context():
        # A subclass, so that code which still names CUDA's class gets one that works.
        torch.cuda.StreamContext = type("StreamContext", (torch.npu.StreamContext,), {})
    if _disowns_events():
        type(torch.Event).__subclasscheck__ = _has_subclass  # type: ignore[assignment]
    for rules, name in list(_stray_rules()):
        del rules[name]
    tables = torch._dynamo.trace_rules
    tables.get_torch_obj_rule_map.cache_clear()
    # Dynamo lists the native methods that it finds on Tensor, where a wrapper now hides this one.
    find_methods = tables.get_tensor_method.__wrapped__
    tables.get_tensor_method = cache(lambda: find_methods() | {torch._C.TensorBase.to})


def _shares_stream_context() -> bool:
    return torch.cuda.StreamContext is getattr(torch.npu, "StreamContext", None)


def _disowns_events() -> bool:
    """In some releases the proxy has no metaclass of its own, and then it cannot be corrected."""
    return type(torch.Event) is not type and not issubclass(torch._C.Event, torch.Event)


def _has_subclass(cls: type, other: Any) -> bool:
    return type.__subclasscheck__(torch._C.Event if cls is torch.Event else cls, other)


def _stray_rules() -> Iterator[tuple[dict[str, Any], str]]:
    """Dynamo keeps its rules by name, and looks the names up when it first compiles."""
    for rules in torch._dynamo.trace_rules.torch_name_rule_map:
        for name in rules:
            if name.startswith("torch.cuda."):
                module, _, member = name.rpartition(".")
                function = getattr(sys.modules.get(module), member, None)
                if (getattr(function, "__module__", None) or "").startswith("torch_npu"):
                    yield rules, name
