"""What the code around a string or a name says that it is for."""

import ast
import math
import re
from bisect import bisect_right
from collections import defaultdict
from typing import Any

from porter.analysis import guards, skips
from porter.analysis.scopes import called, dotted, enclosing, is_lookup
from porter.rewrite.site import Site
from porter.rewrite.tables.names import BUILDERS, CUDA_OPTIONS, CUDA_SOURCE
from porter.syntax.nodes import Function
from porter.syntax.source import Source

# A string keeps its role through these.
_CARRIERS = (ast.List, ast.Tuple, ast.Set, ast.BinOp, ast.IfExp, ast.BoolOp, ast.Starred)
STRING_METHODS = {"format", "strip", "lstrip", "join", "replace", "dedent", "escape"}
_SENTENCE = re.compile(r"\w\W* \W*\w")
_TRITON = re.compile(rb"\b(?:import|from) triton\b|@triton\.")
_SCRIPTING = re.compile(rb"cript\(\s*(\w+)\s*[,)]")  # jit.script and checkScript
_LIBRARY_GUARDS = re.compile(
    rb"\b(?:skipCUDAIf\w+|%b)\b"
    % "|".join(name.rpartition(".")[2] for name in guards.LIBRARY_TWINS).encode()
)
_LEAVES = re.compile(rb"\b(?:return|continue|break|raise)\b|skip")
_VARIABLE = re.compile(rb"(?<![\w.])[a-z]\w*_\w*\b(?! *\()")
_ONE_WORD = re.compile(rb"""["'][a-z]+["']""")
_OPERATOR = re.compile(rb"\baten::\w+")  # as a test looks for it in a graph or a profile
_NAME = re.compile(r"[\w.]+")
_CATALOGUE = 20
_CONDITIONS = (ast.BoolOp, ast.UnaryOp, ast.Call)


def asks_for_cuda_build(node: ast.AST) -> bool:
    """Whether a keyword or a string would make an extension a CUDA one, if it went to a builder."""
    if isinstance(node, ast.keyword):
        is_off = isinstance(node.value, ast.Constant) and not node.value.value
        return node.arg in CUDA_OPTIONS and not is_off
    parts = node.values if isinstance(node, ast.JoinedStr) else [node]
    texts = (each.value for each in parts if isinstance(each, ast.Constant))
    return any(text in CUDA_OPTIONS or CUDA_SOURCE.search(str(text)) for text in texts)


def builds_around(path: list[Any], source: Source) -> list[ast.AST]:
    """The builders that the end of the path is passed to, or else those in its function."""
    calls = [node for node in path if isinstance(node, ast.Call) and called(node) in BUILDERS]
    function = next(enclosing(path))
    if not calls and isinstance(function, Function) and b"cpp_extension" in source.code:
        found = (node for node in ast.walk(function) if isinstance(node, ast.Call))
        calls = [node for node in found if called(node) in BUILDERS]
    return [call.func for call in calls]


def scripted_by_name(source: Source) -> dict[str, list[int]]:
    """Where each name is handed to TorchScript's compiler."""
    places = defaultdict(list)
    for found in _SCRIPTING.finditer(source.code):
        places[found[1].decode()].append(source.line(found.start()))
    return places


def is_scripted(path: list[Any], by_name: dict[str, list[int]]) -> bool:
    """Whether the end of the path is in a function that is compiled where it is defined."""
    scopes = enclosing(path)
    function = next(scopes)
    if not isinstance(function, Function):
        return False
    if any(called(each) in ("script", "script_method") for each in function.decorator_list):
        return True
    lines = by_name.get(function.name)
    if not lines:
        return False
    last = getattr(next(scopes), "end_lineno", math.inf)
    return bisect_right(lines, function.lineno) < bisect_right(lines, last)


def use_of_name(path: list[Any]) -> str:
    node, parent = path[-1], path[-2]
    if not isinstance(node.ctx, ast.Load):
        return "stored"
    if isinstance(parent, ast.Call):
        if parent.func is node:
            return "called"
        function = called(parent)
        if function == "hasattr" or (function == "getattr" and len(parent.args) == 3):
            return "probed"
        if function == "set_default_tensor_type":
            return "default"
        if function.startswith("assert"):
            return "asserted"
        return "parsed" if re.search(r"(?i)^(?:int|float|parse)$|version$", function) else ""
    if isinstance(parent, ast.Compare):
        by_identity = isinstance(parent.ops[0], ast.Is | ast.IsNot | ast.Eq | ast.NotEq)
        return "" if by_identity else "parsed"
    if len(getattr(parent, "elts", ())) > 1:
        return "listed"
    return "parsed" if isinstance(parent, ast.Subscript) else ""


def of_guard(site: Site, path: list[Any], source: Source) -> Site:
    """Add what a guard is given, and what it guards."""
    depth = len(path) - 1 - (site.use == "called")
    whole, parent = path[depth], path[depth - 1]
    asks_for_library = {site.name, site.name.rpartition(".")[2]} & guards.LIBRARY_TWINS.keys()
    if asks_for_library and _is_about_a_library(path, source):
        return site._replace(guards="library")
    if site.use == "called" and whole.args:
        site = site._replace(argument=source.text(*source.span(whole.args[0])))
    if isinstance(parent, ast.Call) and parent.args[:1] == [whole]:
        reasons = [*parent.args[1:], *(keyword.value for keyword in parent.keywords)]
        if reasons and called(parent) in skips.IF:
            return site._replace(guards="against", argument=source.text(*source.span(reasons[0])))
    while isinstance(path[depth - 1], _CONDITIONS):
        depth -= 1
    owner = path[depth - 1]
    if isinstance(owner, Function) and path[depth] in owner.decorator_list:
        names = map(called, owner.decorator_list)
        if "dtypesIfPRIVATEUSE1" in names and site.name.endswith(".dtypesIfCUDA"):
            return site._replace(guards="twice")
        guarded = owner.body
    elif isinstance(owner, ast.If) and path[depth] is owner.test:
        # A class under the guard is there for its other tests too.
        guarded = [each for each in owner.body if not isinstance(each, ast.ClassDef)]
    else:
        return site
    uses_triton = any(_TRITON.search(source.code, *source.span(each)) for each in guarded)
    return site._replace(guards="triton") if uses_triton else site


def _is_about_a_library(path: list[Any], source: Source) -> bool:
    """Whether the code that a guard protects names one of NVIDIA's libraries for its own sake."""
    statement = next(node for node in reversed(path) if isinstance(node, ast.stmt))
    start, end = source.span(statement)
    if isinstance(statement, ast.If) and not _LEAVES.search(source.code, start, end):
        choices = _ONE_WORD.findall(source.data, start, end)  # such as the name of a backend
        parts = [_LIBRARY_GUARDS.sub(b"", source.code[start:end]), *choices]
    else:
        guarded = next((node for node in path if isinstance(node, Function)), statement)
        start, end = source.span(guarded)
        if isinstance(guarded, ast.ClassDef):
            end = source.start(guarded.body[0])
        # A variable of the test's own does not make the whole test need the library.
        parts = [_VARIABLE.sub(b"", _LIBRARY_GUARDS.sub(b"", source.code[start:end]))]
    parts += _OPERATOR.findall(source.data, start, end)
    return any(map(guards.LIBRARIES.search, parts))


def of_string(site: Site, path: list[Any]) -> Site:
    placed = _placed(site, path)
    is_device = placed.use == "compared" and placed.argument == "upper"
    return site._replace(use="catalogue") if _is_catalogue(path[-2]) and not is_device else placed


def _placed(site: Site, path: list[Any]) -> Site:
    depth = len(path) - 1
    while _carries(path[depth - 1], path[depth]):
        depth -= 1
    node, parent = path[depth], path[depth - 1]
    if isinstance(parent, ast.Expr) and isinstance(node, ast.Constant):
        return site._replace(use="docstring")
    if isinstance(parent, ast.Assert) and node is parent.msg:
        return site._replace(use="reason")
    if node is getattr(parent, "annotation", None) or node is getattr(parent, "returns", None):
        return site._replace(use="annotation")
    if isinstance(parent, ast.Compare):
        other = parent.left if node is not parent.left else parent.comparators[0]
        return site._replace(use="compared", argument=called(other))
    if isinstance(parent, ast.Assign | ast.AnnAssign | ast.For):
        target = parent.targets[0] if isinstance(parent, ast.Assign) else parent.target
        return site._replace(use="assigned", argument=dotted(target)[-1])
    if isinstance(parent, ast.BinOp):
        return site._replace(use="path")
    if isinstance(parent, ast.Subscript):
        return site._replace(use="key", argument=dotted(parent.value)[-1])
    if isinstance(parent, ast.Dict):
        depth -= 1
        node, parent = parent, path[depth - 1]
    if isinstance(parent, ast.keyword) and isinstance(call := path[depth - 2], ast.Call):
        argument = parent.arg or ""
    elif isinstance(parent, ast.Call) and node is not parent.func:
        argument, call = str(parent.args.index(node)) if node in parent.args[:9] else "", parent
    else:
        return site
    if is_lookup(call) and call.args[1] is path[-1]:
        site = site._replace(use="member")
    elif skips.is_mark(call) and _SENTENCE.search(site.code):
        site = site._replace(use="reason")
    return site._replace(callee=".".join(dotted(call.func)), argument=argument)


def _is_catalogue(node: ast.AST) -> bool:
    """A long list of names, or one of every backend's dispatch keys, that takes stock of torch."""
    elements = getattr(node, "elts", ())
    values = [getattr(each, "value", None) for each in elements[:_CATALOGUE]]
    names = {value for value in values if isinstance(value, str) and _NAME.fullmatch(value)}
    return len(names) == _CATALOGUE or "XLA" in names


def _carries(parent: ast.AST, node: ast.AST) -> bool:
    if isinstance(parent, ast.Attribute):
        return parent.attr in STRING_METHODS
    if isinstance(parent, ast.Call):
        name = called(parent)
        return name in STRING_METHODS and (parent.func is node or name in ("dedent", "escape"))
    if isinstance(parent, ast.BinOp) and isinstance(parent.op, ast.Div):
        return False
    return isinstance(parent, _CARRIERS)
