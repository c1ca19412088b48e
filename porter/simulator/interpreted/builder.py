"""The operations of Triton's interpreter, with those added that it lacks or gets wrong."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy
import torch
import triton.language as tl
from triton.runtime import interpreter
from triton.runtime.interpreter import TensorHandle

from porter.simulator.interpreted import libdevice
from porter.simulator.interpreted.memory import Memory
from porter.simulator.limits import NotSimulated

# The work of a launch is counted and not timed, so that a test always gets the same outcome.
STEP = 20_000  # one step of the interpreter costs as much as this many elements
MOST_WORK = 500_000 * STEP

# NumPy has no such types. The interpreter keeps their bits in integers, and computes on those.
_NARROW = {"bf16": torch.bfloat16, "fp8e4nv": torch.float8_e4m3fn, "fp8e5": torch.float8_e5m2}


class DeviceAssertion(RuntimeError):
    """`tl.device_assert` failed."""


def numbers(handle: Any) -> Any:
    """The values of a handle, in a type that NumPy can compute with."""
    narrow = _NARROW.get(handle.dtype.scalar.name)
    if narrow is None:
        return handle.data
    return torch.from_numpy(numpy.array(handle.data)).view(narrow).float().numpy()


def make_handle(values: Any, dtype: Any) -> Any:
    """The opposite of `numbers`. It rounds to the nearest even value."""
    dtype = dtype.scalar
    stored = _stored_type(dtype)
    if narrow := _NARROW.get(dtype.name):
        rounded = torch.from_numpy(numpy.array(values, numpy.float32, order="C")).to(narrow)
        return TensorHandle(rounded.view(torch.uint8).numpy().view(stored), dtype)
    if dtype.is_fp8():
        raise NotImplementedError(f"the type {dtype}")
    return TensorHandle(values.astype(stored, copy=False), dtype)


def make_tensor(values: Any, dtype: Any, shape: Any = ()) -> Any:
    """With no shape it is a scalar, which the interpreter keeps as one element."""
    handle = make_handle(numpy.reshape(values, shape or (1,)), dtype)
    return tl.tensor(handle, tl.block_type(dtype, list(shape)) if shape else dtype)


_stored_types: dict[str, Any] = {}


def _stored_type(dtype: Any) -> Any:
    if dtype.name not in _stored_types:
        _stored_types[dtype.name] = interpreter._get_np_dtype(dtype)
    return _stored_types[dtype.name]


@functools.cache
def _keep_signs() -> None:
    """Triton's IR has no unsigned types, and NumPy needs them."""
    to_ir = tl.dtype.to_ir
    tl.dtype.to_ir = lambda self, by: self if isinstance(by, Builder) else to_ir(self, by)


class Builder(type(interpreter.interpreter_builder)):  # type: ignore[misc]
    def __init__(self, memory: Memory, checks_assertions: bool) -> None:
        super().__init__()
        _keep_signs()
        self.memory = memory
        self.work = 0
        self.options: Any = dataclasses.replace(
            self.options,
            debug=checks_assertions,
            sanitize_overflow=False,
            allowed_dot_input_precisions=("tf32", "tf32x3", "ieee", "hf32"),
        )
        self.codegen_fns["min_dot_size"] = lambda left, right: (1, 1, 1)  # it has been checked

    def add_work(self, work: int) -> None:
        self.work += work
        self.check_work(self.work)

    def check_work(self, work: int) -> None:
        if work > MOST_WORK:
            raise NotSimulated("a Triton kernel that is too large for the interpreter")

    def _compute(self, function: Callable[..., Any], dtype: Any, *operands: Any) -> Any:
        values = function(*map(numbers, operands))
        self.work += values.size
        return make_handle(values, tl.int1 if values.dtype == bool else dtype)

    def unary_op(self, operand: Any, function: Any) -> Any:
        return self._compute(function, operand.dtype, operand)

    def binary_op(self, left: Any, right: Any, function: Any) -> Any:
        return self._compute(function, left.dtype, left, right)

    def ternary_op(self, first: Any, second: Any, third: Any, function: Any) -> Any:
        return self._compute(function, third.dtype, first, second, third)

    def cast_impl(self, source: Any, dtype: Any) -> Any:
        return make_handle(numbers(source), dtype)

    def create_fp_to_fp(self, source: Any, dtype: Any, rounding: Any) -> Any:
        if "RTZ" in str(rounding):
            raise NotImplementedError("a conversion that rounds towards zero")
        return self.cast_impl(source, dtype)

    def get_bf16(self, value: float) -> Any:
        return make_handle(numpy.array([value]), tl.bfloat16)

    def get_all_ones_value(self, dtype: Any) -> Any:
        return make_handle(numpy.array([-1]), dtype)

    def create_frem(self, left: Any, right: Any) -> Any:
        return self.binary_op(left, right, numpy.fmod)

    def create_fma(self, x: Any, y: Any, z: Any) -> Any:
        return self._compute(lambda x, y, z: x.astype(numpy.float64) * y + z, z.dtype, x, y, z)

    def create_rsqrt(self, x: Any) -> Any:
        return self._compute(lambda x: 1 / numpy.sqrt(x), x.dtype, x)

    def create_erf(self, x: Any) -> Any:
        return self._compute(libdevice.find("erf"), x.dtype, x)

    def create_tanh(self, x: Any) -> Any:
        return self.unary_op(x, numpy.tanh)

    def create_extern_elementwise(
        self, library: str, path: str, symbol: str, operands: list[Any], dtype: Any, pure: bool
    ) -> Any:
        return make_handle(libdevice.find(symbol)(*map(numbers, operands)), dtype)

    def create_dot(self, left: Any, right: Any, start: Any, *precision: Any) -> Any:
        # Half precision is summed in float32, as the cube unit does.
        wide = numpy.promote_types(numbers(start).dtype, numpy.float32)
        wide = wide if start.dtype.is_floating() else start.data.dtype
        product = numbers(left).astype(wide) @ numbers(right).astype(wide)
        self.work += product.size * left.data.shape[-1] // 16
        return make_handle(product + numbers(start), start.dtype)

    def create_masked_load(self, pointers: Any, mask: Any, *rest: Any, **hints: Any) -> Any:
        self._use(pointers, mask, writes=False)
        return super().create_masked_load(pointers, mask, *rest, **hints)

    def create_masked_store(self, pointers: Any, value: Any, mask: Any, *hints: Any) -> Any:
        self._use(pointers, mask, writes=True)
        return super().create_masked_store(pointers, value, mask, *hints)

    def create_atomic_cas(self, pointers: Any, *rest: Any) -> Any:
        self._use(pointers, None, writes=True)
        return super().create_atomic_cas(pointers, *rest)

    def create_atomic_rmw(self, op: Any, pointers: Any, value: Any, mask: Any, *rest: Any) -> Any:
        self._use(pointers, mask, writes=True)
        if value.dtype.scalar.name in _NARROW:
            raise NotImplementedError(f"an atomic operation on {value.dtype}")
        return super().create_atomic_rmw(op, pointers, value, mask, *rest)

    def _use(self, pointers: Any, mask: Any, *, writes: bool) -> None:
        self.work += 16 * pointers.data.size
        self.memory.use(pointers, mask, writes=writes)

    def create_assert(self, condition: Any, message: str, *place: Any) -> None:
        if not condition.data.all():
            raise DeviceAssertion(f"device-side assertion failed: {message}")

    def create_assume(self, condition: Any) -> None:
        """It is only a hint to the compiler."""

    create_annotation = create_annotation_mark = lambda *hint: None
    get_unit_attr = get_bool_attr = get_str_attr = get_int32_attr = lambda *value: None
