"""The first lines of a script, which give its statements the values that they had in the test."""

import builtins
import inspect
import math
import os
import sys
import unittest
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import reduce
from types import FunctionType, MethodType, ModuleType
from typing import Any

from porter.analysis.steps import Use, as_source, definition

MOST_ELEMENTS = 64  # a larger tensor gets random values
MOST_HELPERS = 6
# PyTorch's harness needs other packages, so the script has its own comparison of tensors.
_CASE = """\
class Case(unittest.TestCase):
    def assertEqual(self, a, b, *_, atol=None, rtol=None, **__):
        try:
            torch.testing.assert_close(a, b, atol=atol, rtol=rtol, check_device=False)
        except TypeError:
            super().assertEqual(a, b)
"""
_NOT_FOR_SCRIPTS = ("torch.testing._internal", "torch_npu.testing", "torch_npu.contrib.transfer")


class Unwritable(Exception):
    """A value that no short code can make from torch, torch_npu and the standard library."""


class Preamble:
    def __init__(self) -> None:
        self._torch: Any = sys.modules["torch"]
        self._imports = {"import torch", "import torch_npu"}
        self._lines: list[str] = []
        self._defined: set[Use] = set()
        self._helpers = 0
        self._case_compares_tensors = False

    def text(self) -> str:
        lines = self._lines
        if ("self", "assertEqual") in self._defined and self._case_compares_tensors:
            plain = "self = unittest.TestCase()"
            lines = [f"\n{_CASE}\nself = Case()" if line == plain else line for line in lines]
        imports = sorted(self._imports, key=lambda line: ("torch" in line, line[0] == "f", line))
        return "\n".join([*imports, "", *lines])

    def define(self, uses: Iterable[Use], variables: Mapping[str, Any]) -> None:
        for name, attribute in sorted(uses):
            if name in variables and (name, attribute) not in self._defined:
                self._define(name, attribute, variables[name])

    def _define(self, name: str, attribute: str, value: Any) -> None:
        is_new = (name, "") not in self._defined
        self._defined |= {(name, ""), (name, attribute)}
        if isinstance(value, unittest.TestCase):
            self._case_compares_tensors = type(value).assertEqual != unittest.TestCase.assertEqual
            if is_new:
                self._imports.add("import unittest")
                self._lines.append(f"{name} = unittest.TestCase()")
            is_own = attribute == "assertNotEqual" and self._case_compares_tensors
            if attribute and (is_own or not hasattr(unittest.TestCase, attribute)):
                self._define_attribute(name, attribute, value)
        elif attribute and self._is_only_a_holder(value):
            if is_new:
                self._imports.add("import types")
                self._lines.append(f"{name} = types.SimpleNamespace()")
            self._define_attribute(name, attribute, value)
        elif is_new:
            self._assign(name, value)

    def _is_only_a_holder(self, value: Any) -> bool:
        """Whether the script can have only the attributes of the value, as for an OpInfo sample."""
        if isinstance(value, ModuleType):
            return not may_import(value.__name__)
        return not may_import(type(value).__module__)

    def _define_attribute(self, name: str, attribute: str, owner: object) -> None:
        if not hasattr(owner, attribute):
            return  # the script sets it
        value = getattr(owner, attribute)
        if name == "self" and isinstance(value, MethodType) and value.__self__ is owner:
            method = self._copy(value.__func__, {"self": owner})
            self._lines.append(f"self.{attribute} = {method}.__get__(self)")
        else:
            self._assign(f"{name}.{attribute}", value)

    def _assign(self, target: str, value: Any) -> None:
        if isinstance(value, ModuleType) and may_import(value.__name__) and "." not in target:
            alias = "" if value.__name__ == target else f" as {target}"
            self._imports.add(f"import {value.__name__}{alias}")
        elif (code := self._code(value)) != target:
            self._lines.append(f"{target} = {code}")

    def _code(self, value: Any) -> str:
        torch, kind = self._torch, type(value)
        if kind is str and os.path.isabs(value):
            raise Unwritable  # a reader does not have this file
        if kind is float and not math.isfinite(value):
            return f"float('{value}')"
        if kind is complex:
            return f"complex({self._code(value.real)}, {self._code(value.imag)})"
        if value is None or value is ... or kind in (bool, int, float, str, bytes, range):
            return repr(value)
        if kind in (torch.dtype, torch.layout, torch.memory_format, torch.Size):
            return repr(value)
        if kind is torch.device:
            return f"torch.device('{value}')"
        if kind in (torch.Tensor, torch.nn.Parameter):
            return self._tensor(value)
        if kind is slice:
            return f"slice{self._code((value.start, value.stop, value.step))}"
        if kind in (list, tuple, dict) and len(value) <= MOST_ELEMENTS:
            return self._collection(value)
        if isinstance(value, torch._ops.OpOverload | torch._ops.OpOverloadPacket):
            return f"torch.ops.{value}"
        if any(base.__name__ == "OpInfo" for base in kind.__mro__):
            return self._code(value.op)  # which is all that calling it does
        return self._public_name(value) or self._copy(value, {})

    def _collection(self, value: Any) -> str:
        if isinstance(value, dict):
            pairs = (f"{self._code(key)}: {self._code(item)}" for key, item in value.items())
            return f"{{{', '.join(pairs)}}}"
        items = ", ".join(map(self._code, value))
        if isinstance(value, list):
            return f"[{items}]"
        return f"({items},)" if len(value) == 1 else f"({items})"

    def _tensor(self, tensor: Any) -> str:
        if tensor.is_nested or tensor.is_quantized or tensor.is_meta:
            raise Unwritable
        shape, data = tuple(tensor.shape), tensor.detach()
        if tensor.layout == self._torch.sparse_coo:
            parts = f"{self._tensor(data._indices())}, {self._tensor(data._values())}"
            code = f"torch.sparse_coo_tensor({parts}, {shape}, is_coalesced={data.is_coalesced()})"
        elif tensor.layout != self._torch.strided:
            raise Unwritable
        else:
            options = f"dtype={tensor.dtype}, device='{tensor.device}'"
            code = f"torch.testing.make_tensor({shape}, {options})"
            if 0 < tensor.numel() <= MOST_ELEMENTS:
                with suppress(RuntimeError):  # the failure may have broken the device
                    if tensor.is_npu:
                        self._torch.npu.synchronize(tensor.device)  # the test had its own stream
                    code = f"torch.tensor({self._code(data.cpu().tolist())}, {options})"
            if not tensor.is_contiguous():
                code = f"torch.empty_strided({shape}, {tensor.stride()}, {options}).copy_({code})"
        return f"{code}.requires_grad_()" if tensor.requires_grad else code

    def _public_name(self, value: Any) -> str:
        """The name under which the script can import a function or a class, if it has one."""
        name = getattr(value, "__name__", "")
        if getattr(builtins, name, None) is value:
            return name
        module = getattr(value, "__module__", None) or "torch"
        places = []
        if module.startswith("torch"):  # where users know it, and not where it is defined
            places += [("torch", name), ("torch", f"Tensor.{name}"), ("torch.testing", name)]
            places.append(("torch.nn.functional", name))
        places += [(module, getattr(value, "__qualname__", name)), (module, name)]
        for module, path in places:
            found = reduce(
                lambda x, y: getattr(x, y, None), path.split("."), sys.modules.get(module)
            )
            if found is value and may_import(module):
                if not module.startswith(("torch._C", "torch.testing", "torch.nn")):
                    self._imports.add(f"import {module}")
                return f"{module}.{path}"
        return ""

    def _copy(self, helper: Any, variables: Mapping[str, Any]) -> str:
        """Put the definition of a helper into the script, and return its name."""
        helper = inspect.unwrap(helper)
        if not isinstance(helper, FunctionType | type) or not helper.__name__.isidentifier():
            raise Unwritable
        self._helpers += 1
        if self._helpers > MOST_HELPERS or helper.__module__.startswith("porter."):
            raise Unwritable
        try:
            step = definition(inspect.getsource(helper))
            closure = {} if isinstance(helper, type) else inspect.getclosurevars(helper).nonlocals
        except (OSError, TypeError, ValueError) as error:
            raise Unwritable from error
        self.define(step.uses, {**vars(sys.modules[helper.__module__]), **closure, **variables})
        self._lines.append(f"\n{as_source([step])}\n")
        return helper.__name__


def may_import(module: str) -> bool:
    """Whether a reader is sure to have it, and it leaves torch_npu as it is."""
    package = module.partition(".")[0]
    if package in ("torch", "torch_npu"):
        return not module.startswith(_NOT_FOR_SCRIPTS)
    return package in sys.stdlib_module_names
