"""Compares code without regard to the device that it names."""

import ast
import builtins
import re
from typing import Any

from porter.analysis.scopes import called

_DEVICE = r"(?:'(?:npu|cpu)(?::\d+)?'|[\w.]*(?:device|_type)\w*)"
_MOVES = re.compile(
    rf"\.(?:npu|cpu)\(\d*\)|\.to\((?:device=)?{_DEVICE}\)"
    rf"|, device={_DEVICE}(?=[,)])|(?<=\()device={_DEVICE}(?:, |(?=\)))"
)
_NAMES = {"cuda": "npu", "privateuse1": "npu", "nccl": "hccl", "torch_npu.": "torch."}
_NAMES |= {"npu_support.npu_type": "'npu'", "npu_support.hccl": "'hccl'"}
_NAME = re.compile("|".join(map(re.escape, _NAMES)))
# Methods and functions that give back the same values.
_COPIES = {"cpu", "npu", "cuda", "to", "clone", "detach", "contiguous", "item", "tolist", "numpy"}
_COPIES |= {"float", "double", "int", "long", "copy", "deepcopy", "list", "tuple", "tensor"}
_NOT_DATA = {"self", "cls", "torch", "torch_npu", "npu_support", "np", "math", "device", "dtype"}
_NOT_DATA |= {name for name, value in vars(builtins).items() if callable(value)} - {"input"}


def plain_name(text: str) -> str:
    return _NAME.sub(lambda name: _NAMES[name[0]], text.lower())


def plain(node: ast.AST) -> str:
    """The code in one layout, with CUDA spelled as NPU and with no moves between devices."""
    return _MOVES.sub("", plain_name(ast.unparse(node)))


def quoted(node: ast.AST) -> str:
    """The code for a message."""
    text = ast.unparse(node)
    return f"`{text if len(text) <= 200 else f'{text[:120]} ... {text[-75:]}'}`"


def original(node: ast.expr) -> ast.expr:
    """What an expression copies: `x` for `float(x.cpu().clone())`."""
    while isinstance(node, ast.Call) and called(node) in _COPIES:
        owner = node.func.value if isinstance(node.func, ast.Attribute) else None
        if owner and getattr(owner, "id", "") not in ("torch", "copy"):
            node = owner
        elif node.args:
            node = node.args[0]
        else:
            break
    return node


def variables(node: ast.AST) -> frozenset[str]:
    """The names of the data that the code reads."""
    names = (each.id for each in ast.walk(node) if isinstance(each, ast.Name))
    return frozenset(plain_name(name) for name in names if name not in _NOT_DATA)


def keyword(call: ast.Call, *names: str) -> ast.expr | None:
    return next((each.value for each in call.keywords if each.arg in names), None)


def literal(node: ast.AST | None) -> Any:
    """The value of a literal, or the node itself if it is not one."""
    try:
        return ast.literal_eval(node) if isinstance(node, ast.expr) else node
    except (ValueError, TypeError, OverflowError):
        return node
