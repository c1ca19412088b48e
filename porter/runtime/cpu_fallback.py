"""Notes each operator whose work torch_npu does on the CPU.

torch_npu warns at most once for each operator in a process, so its warnings cannot tell which tests
are affected. But the operands have to reach the CPU, and that is watched here. torch's fallback,
for operators with no kernel, fetches them with `aten::_to_cpu`. A kernel that moves its own work
calls `aten::to`. The operator's name is read from the native call stack. The simulator notes such
a kernel itself.
"""

import ctypes
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import dropwhile, takewhile
from typing import Any, NamedTuple

from porter.hidden_frames import hidden_from_dynamo
from porter.results import notes
from porter.runtime import device, throwaway

UNNAMED = "an operator that was called from native code"
# The warnings also tell of operators that have no strided operand on the NPU.
_WARNINGS = [
    re.compile(r"operator '?(\w+::\w+).*fall ?back to (?:run on the )?CPU"),
    re.compile(r"(\w+)[\w.]*\]? is not supported by NPU currently\. Now this kernel is running on"),
]
_FALLBACK_SYMBOL = "_ZN2at6native12cpu_fallback"
_OPERATOR_SYMBOL = re.compile(r"_ZN2at4_ops\d+(\w+?)(?:4call|10redispatch)E")
_KERNELS = "libtorch_npu"
_FRAMES = 96
_TRIED = "_foobar"  # torch has it only for its own tests, so no device has a kernel for it
_libc = ctypes.PyDLL(None)
_libraries: list[Any] = []  # a library takes its kernels with it when it is collected
_fault: str | None = None


class _Frame(NamedTuple):
    library: str
    symbol: str  # empty for a function that is not exported


def named_in_warnings(output: str) -> list[str]:
    names = [name for words in _WARNINGS if "CPU" in output for name in words.findall(output)]
    return [name if "::" in name else f"aten::{name.removesuffix('_out')}" for name in names]


def fault() -> str | None:
    """Why the watch cannot be trusted in this process."""
    return _fault


def watch_and_prove() -> None:
    """Watch, and make sure that a fallback is seen. That needs no device."""
    global _fault
    watch()
    _fault = _fault or _trial_fault()


@cache
def watch() -> None:
    """Call this once torch_npu is imported."""
    _libraries.append(library := sys.modules["torch"].library.Library("aten", "IMPL"))
    _watch_fallback(library)
    if device.choose() == "npu":  # the simulator has replaced torch_npu's kernels
        _watch_kernels(library)


def _watch_fallback(library: Any) -> None:
    torch = sys.modules["torch"]

    def to_cpu(tensors: list[Any]) -> list[Any]:
        if operator := _operator_falling_back():
            notes.write(notes.FALLBACK, operator)
        with torch._C.DisableTorchFunction():
            return [t.cpu() if isinstance(t, torch.Tensor) else _wrapped(t) for t in tensors]

    library.impl("_to_cpu", hidden_from_dynamo(to_cpu), "PrivateUse1")
    library.impl("_to_cpu", torch.library.fallthrough_kernel, "AutogradPrivateUse1")


def _watch_kernels(library: Any) -> None:
    """Kernels that only read a small parameter on the host use another overload of `to`."""
    global _fault
    torch = sys.modules["torch"]
    to = torch.ops.aten.to.dtype_layout
    keys = ("PrivateUse1", "AutogradPrivateUse1")
    if any(torch._C._dispatch_has_kernel_for_dispatch_key(to.name(), key) for key in keys):
        _fault = f"this torch_npu has its own {to.name()}, which hides what its kernels copy"
        return
    own_kernel = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)  # it is the same for any device

    def unchanged(*arguments: Any, **options: Any) -> Any:
        return to.redispatch(own_kernel, *arguments, **options)

    def watched(*arguments: Any, **options: Any) -> Any:
        if getattr(options.get("device"), "type", "") == "cpu" and (name := _operator_copying()):
            notes.write(notes.FALLBACK, name)
        return unchanged(*arguments, **options)

    # With a kernel for the device, the autograd key no longer gets torch's own by itself.
    for key, kernel in zip(keys, (watched, unchanged), strict=True):
        library.impl(to, hidden_from_dynamo(kernel), key)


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
    frames = _native_callers()
    for at, frame in enumerate(frames):
        if frame.symbol.startswith(_FALLBACK_SYMBOL):
            return _operator_of(frames[at:]) or UNNAMED
    return None


def _operator_copying() -> str | None:
    """The operator whose kernel in torch_npu has called `to`. torch's own kernels do so too."""
    frames = _native_callers()
    for at, frame in enumerate(frames):
        if _KERNELS in frame.library:
            return _operator_of(frames[at:])
        if (found := _OPERATOR_SYMBOL.match(frame.symbol)) and found[1] != "to_dtype_layout":
            break
    return None


def _native_callers() -> list[_Frame]:
    """The frames between the Python kernel that is running and the Python code that led to it."""
    addresses = (ctypes.c_void_p * _FRAMES)()
    count = _libc.backtrace(addresses, _FRAMES)
    frames = map(_frame_at, addresses[:count])
    inside = dropwhile(lambda frame: "libtorch_cpu" not in frame.library, frames)
    return list(takewhile(lambda frame: not frame.symbol.startswith(("Py", "_Py")), inside))


def _operator_of(frames: list[_Frame]) -> str | None:
    for each in frames:
        if found := _OPERATOR_SYMBOL.match(each.symbol):
            return _without_overload(found[1])
    # An operator that is called through torch.ops has no native function of its own.
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(("porter.", "torch.")):
        if frame.f_globals["__name__"] == "torch._ops" and "self" in frame.f_locals:
            name = "::".join(str(frame.f_locals["self"]).split(".")[:2])
            return None if name == "aten::to" else name
        frame = frame.f_back
    return None


@cache
def _frame_at(address: int) -> _Frame:
    info = (ctypes.c_char_p * 4)()  # Dl_info: the file's name is first, and the symbol's is third
    _libc.dladdr(ctypes.c_void_p(address), info)
    return _Frame(*((name or b"").decode(errors="replace") for name in (info[0], info[2])))


@cache
def _without_overload(name: str) -> str:
    """`aten::histc` for `histc_out`."""
    schemas_of = sys.modules["torch"]._C._jit_get_schemas_for_operator
    cuts = [len(name), *(at for at in reversed(range(len(name))) if name[at] == "_")]
    for cut in cuts:
        if any(s.overload_name == name[cut + 1 :] for s in schemas_of(f"aten::{name[:cut]}")):
            return f"aten::{name[:cut]}"
    return f"aten::{name}"


def _trial_fault() -> str | None:
    if os.environ.get("TORCH_NPU_FALLBACK_CPU_DISABLE") == "1":  # a fallback raises an error
        return None
    if throwaway.answer_of(_trial) == [f"aten::{_TRIED}", True]:
        return None
    return f"it did not recognise a trial with aten::{_TRIED} on the native call stack"


def _trial() -> tuple[object, ...]:
    """Send a CPU tensor down the NPU's way, as far as the watch. What it names there, and whether
    it can tell torch_npu's functions on the stack. This spoils the process.
    """
    torch = sys.modules["torch"]
    name_operator = _operator_falling_back

    def stop_at_the_watch() -> None:
        kernels = any(_KERNELS in frame.library for frame in _native_callers())
        raise LookupError(name_operator(), kernels)

    globals()[name_operator.__name__] = stop_at_the_watch
    os.environ["ASCEND_RT_VISIBLE_DEVICES"] = ""  # in case the call passes the watch
    operand = torch.empty(1)
    try:
        with torch._C._IncludeDispatchKeyGuard(torch._C.DispatchKey.PrivateUse1):
            getattr(torch, _TRIED)(operand)
    except LookupError as stop:
        return stop.args
    return ()
