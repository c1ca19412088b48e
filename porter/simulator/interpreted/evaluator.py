"""Gives each step of a Triton kernel the meaning that Triton's compiler gives it.

Triton's own way to run the interpreter, TRITON_INTERPRET=1, will not do. With it Dynamo does not
know a kernel for one, `a and b` ignores a tensor's values, and the language's modules are changed
so that nothing can be compiled afterwards.
"""

import functools
import inspect
import operator
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import numpy
import triton
import triton.language as tl

from porter.simulator.interpreted import reductions, source
from porter.simulator.interpreted.builder import STEP, Builder, make_tensor

_REDUCTIONS: dict[str, Callable[..., Any]] = {
    "reduce": reductions.reduce,
    "_reduce_with_indices": reductions.reduce_with_indices,
    "associative_scan": reductions.scan,
}
_HINTS = {"multiple_of", "max_contiguous", "max_constancy", "compile_hint", "multibuffer"}
_TUPLES = (tuple, getattr(tl, "tuple", tuple))


def _plain(value: Any) -> Any:
    while isinstance(value, tl.constexpr):
        value = value.value
    return value


def _is_tensor(value: Any) -> bool:
    return isinstance(value, tl.tensor)


class Evaluator:
    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        if semantic := getattr(tl.semantic, "TritonSemantic", None):
            self._context = {"_semantic": semantic(builder)}
        else:
            self._context = {"_builder": builder}

    def call(self, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        self.builder.add_work(STEP)
        function = _plain(function)
        if inspect.ismethod(function) and _is_tensor(function.__self__):
            function, arguments = function.__func__, (function.__self__, *arguments)
        arguments = tuple(map(_plain, arguments))
        keywords = {name: _plain(value) for name, value in keywords.items()}
        if isinstance(function, triton.JITFunction):
            return source.as_python(function, _as_compiled)(self, *arguments, **keywords)
        if tl.core.is_builtin(function):
            return self._call_builtin(function, arguments, keywords)
        if function is tl.static_range:
            named = {name: tl.constexpr(value) for name, value in keywords.items()}
            loop = function(*map(tl.constexpr, arguments), **named)
            return range(_plain(loop.start), _plain(loop.end), _plain(loop.step))
        if function is range or (isinstance(function, type) and issubclass(function, tl.range)):
            loop = (tl.range if function is range else function)(*arguments, **keywords)
            return self._count(*map(self.assigned, (loop.start, loop.end, loop.step)))
        if function in (min, max) and any(map(_is_tensor, arguments)):
            pick = tl.minimum if function is min else tl.maximum
            return functools.reduce(functools.partial(self.call, pick), arguments)
        return function(*arguments, **keywords)

    def _call_builtin(self, function: Any, arguments: Any, keywords: dict[str, Any]) -> Any:
        name = function.__name__
        if name in _REDUCTIONS:
            return _REDUCTIONS[name](self.call, *arguments, **keywords)
        if name in _HINTS:
            return arguments[0]
        if _takes_generator(function):
            keywords["_generator"] = self
        return function(*arguments, **keywords, **self._context)

    def call_JitFunction(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """Builtins call this on the compiler's code generator."""
        return self.call(function, *args, **kwargs)

    def _count(self, *bounds: Any) -> Iterator[Any]:
        dtype = functools.reduce(functools.partial(self.binary, "add"), bounds).dtype
        for index in range(*(bound.handle.data.item() for bound in bounds)):
            self.builder.add_work(STEP)
            yield make_tensor(numpy.array(index), dtype)

    def binary(self, name: str, left: Any, right: Any) -> Any:
        self.builder.add_work(STEP)
        left, right = _plain(left), _plain(right)
        if name.startswith("is_"):
            return getattr(operator, name)(left, right)
        if _is_tensor(left):
            return getattr(left, f"__{name}__")(right, **self._context)
        if _is_tensor(right):
            return getattr(right, f"__r{name}__")(left, **self._context)
        return getattr(operator, f"__{name}__")(left, right)

    def unary(self, name: str, operand: Any) -> Any:
        operand = _plain(operand)
        if _is_tensor(operand):
            return getattr(operand, f"__{name}__")(**self._context)
        return getattr(operator, f"__{name}__")(operand)

    def logical(self, name: str, *operands: Callable[[], Any]) -> Any:
        tensors = []
        for operand in operands:
            value = _plain(operand())
            if _is_tensor(value):
                tensors.append(value)
            elif bool(value) == (name == "or"):
                return value
        if not tensors:
            return value
        combine = functools.partial(self.call, getattr(tl.tensor, f"logical_{name}"))
        return functools.reduce(combine, tensors)

    def subscript(self, value: Any, index: Any) -> Any:
        value = _plain(value)
        if _is_tensor(value):
            indices = list(index) if isinstance(index, tuple) else [index]
            return value.__getitem__(indices, **self._context)
        return value[_plain(index)]

    def attribute(self, value: Any, name: str) -> Any:
        if name == "value" and isinstance(value, int | float | str | tl.dtype):
            return value  # the compiler would have it in a constexpr
        if _is_tensor(value):
            if name == "T":
                return self.call(tl.permute, value, (1, 0))
            if isinstance(method := getattr(tl, name, None), triton.JITFunction):
                return functools.partial(self.call, method, value)
        return _as_compiled(getattr(value if hasattr(value, name) else _plain(value), name))

    def assigned(self, value: Any) -> Any:
        value = _plain(value)
        if isinstance(value, int | float):
            return tl.core.to_tensor(value, **self._context)
        if type(value) in _TUPLES:
            return tuple(map(self.assigned, value))
        return value

    def annotated(self, annotation: Any, value: Any) -> Any:
        return value if annotation is tl.constexpr else self.assigned(value)

    def truth(self, value: Any) -> bool:
        self.builder.add_work(STEP)
        value = _plain(value)
        return bool(value.handle.data.item() if _is_tensor(value) else value)

    def check(self, condition: Any, message: str) -> None:
        self.call(tl.device_assert, condition, message)


@functools.cache
def _takes_generator(function: Any) -> bool:
    return "_generator" in inspect.signature(function).parameters


def _as_compiled(value: Any) -> Any:
    """The backend has modules of its own, such as libdevice, in the place of Triton's."""
    if isinstance(value, ModuleType):
        return _module_map().get(value.__name__, value)
    if inspect.isfunction(value) and value.__module__ in _module_map():
        return getattr(_module_map()[value.__module__], value.__name__, value)
    return value


@functools.cache
def _module_map() -> dict[str, ModuleType]:
    target = triton.runtime.driver.active.get_current_target()
    return triton.compiler.compiler.make_backend(target).get_module_map()
