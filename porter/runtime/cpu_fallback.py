"""Notes each operator that torch_npu runs on the CPU because it has no kernel for it.

torch_npu warns only the first time for each operator in a process, so its warning cannot tell
which tests are affected. But torch's fallback always fetches its arguments with `aten::_to_cpu`.
That is watched here, and the operator's name is read from the native call stack.
"""

import ctypes
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

from porter.results import notes

UNNAMED = "an operator that was called from native code"
# A few kernels move their work to the CPU themselves. They say so once in a process.
_WARNING = re.compile(r"CAUTION: The operator '?(\w+::\w+).*fall ?back to (?:run on the )?CPU")
_FALLBACK_SYMBOL = "_ZN2at6native12cpu_fallback"
_OPERATOR_SYMBOL = re.compile(r"_ZN2at4_ops\d+(\w+?)(?:4call|10redispatch)E")
_FRAMES = 96
_libc = ctypes.PyDLL(None)
_libraries: list[object] = []  # a library takes its kernels with it when it is collected


def named_in_warnings(output: str) -> list[str]:
    return _WARNING.findall(output) if "CAUTION" in output else []


@cache
def watch() -> None:
    """Call this once torch_npu is imported."""
    torch = sys.modules["torch"]

    def to_cpu(tensors: list[Any]) -> list[Any]:
        if operator := _operator_falling_back():
            notes.write(notes.FALLBACK, operator)
        with torch._C.DisableTorchFunction():
            return [t.cpu() if isinstance(t, torch.Tensor) else _wrapped(t) for t in tensors]

    library = torch.library.Library("aten", "IMPL")
    library.impl("_to_cpu", torch._disable_dynamo(to_cpu), "PrivateUse1")
    library.impl("_to_cpu", torch.library.fallthrough_kernel, "AutogradPrivateUse1")
    _libraries.append(library)


def _wrapped(number: complex) -> Any:
    """The tensor that stood for this Python number, which takes no part in type promotion.

    Python gets such a tensor only from autograd. A new thread has none of the test's modes.
    """
    torch = sys.modules["torch"]

    def saved_by_autograd() -> Any:
        return (torch.ones(1, requires_grad=True) * number).grad_fn._saved_other

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(saved_by_autograd).result()


def _operator_falling_back() -> str | None:
    addresses = (ctypes.c_void_p * _FRAMES)()
    count = _libc.backtrace(addresses, _FRAMES)
    symbols = map(_symbol_at, addresses[:count])
    if not any(symbol.startswith(_FALLBACK_SYMBOL) for symbol in symbols):
        return None
    for symbol in symbols:  # those that called the fallback
        if found := _OPERATOR_SYMBOL.match(symbol):
            return _without_overload(found[1])
        if symbol.startswith(("Py", "_Py")):
            break
    # An operator that is called through torch.ops has no native function of its own.
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(("porter.", "torch.")):
        if frame.f_globals["__name__"] == "torch._ops" and "self" in frame.f_locals:
            return "::".join(str(frame.f_locals["self"]).split(".")[:2])
        frame = frame.f_back
    return UNNAMED


@cache
def _symbol_at(address: int) -> str:
    info = (ctypes.c_char_p * 4)()  # Dl_info: the third field is the symbol's name
    found = _libc.dladdr(ctypes.c_void_p(address), info)
    return (info[2] or b"").decode() if found else ""


@cache
def _without_overload(name: str) -> str:
    """`aten::histc` for `histc_out`."""
    schemas_of = sys.modules["torch"]._C._jit_get_schemas_for_operator
    cuts = [len(name), *(at for at in reversed(range(len(name))) if name[at] == "_")]
    for cut in cuts:
        if any(s.overload_name == name[cut + 1 :] for s in schemas_of(f"aten::{name[:cut]}")):
            return f"aten::{name[:cut]}"
    return f"aten::{name}"
