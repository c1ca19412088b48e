"""Turns a `@triton.jit` function into a Python function that hands each step to an evaluator."""

import ast
import inspect
import weakref
from collections.abc import Callable
from typing import Any

_EVALUATOR = "_porter_evaluator"
_OPERATORS = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.Pow: "pow",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.And: "and",
    ast.Or: "or",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
    ast.Is: "is_",
    ast.IsNot: "is_not",
    ast.USub: "neg",
    ast.UAdd: "pos",
    ast.Not: "not",
    ast.Invert: "invert",
}
_made: "weakref.WeakKeyDictionary[Any, Callable[..., Any]]" = weakref.WeakKeyDictionary()


def as_python(jit_function: Any, substitute: Callable[[Any], Any]) -> Callable[..., Any]:
    """Its first argument is the evaluator. `substitute` is applied to each global that it uses."""
    if jit_function not in _made:
        _made[jit_function] = _make(jit_function, substitute)
    return _made[jit_function]


def _make(jit_function: Any, substitute: Callable[[Any], Any]) -> Callable[..., Any]:
    original = jit_function.fn
    tree = jit_function.parse()
    visible = {**original.__globals__, **inspect.getclosurevars(original).nonlocals}
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    names = {name: substitute(visible[name]) for name in used & visible.keys()}

    definition = tree.body[0]
    definition.body = [_Steps().visit(statement) for statement in definition.body]
    parameters = [ast.arg(parameter.arg) for parameter in definition.args.args]
    definition.args = ast.arguments([ast.arg(_EVALUATOR)], parameters, None, [], [], None, [])
    definition.returns = None
    code = compile(ast.fix_missing_locations(tree), f"<Triton's {definition.name}>", "exec")
    defined: dict[str, Any] = {}
    exec(code, names, defined)
    function = defined[definition.name]
    function.__defaults__ = original.__defaults__
    return function


def _step(name: str, *arguments: ast.expr) -> ast.Call:
    method = ast.Attribute(ast.Name(_EVALUATOR, ast.Load()), name, ast.Load())
    return ast.Call(method, list(arguments), [])


def _name(operator: ast.AST) -> ast.expr:
    return ast.Constant(_OPERATORS[type(operator)])


class _Steps(ast.NodeTransformer):
    def visit(self, node: Any) -> Any:
        return ast.copy_location(self._replace(self.generic_visit(node)), node)

    def _replace(self, node: ast.AST) -> ast.AST:
        match node:
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return _step("binary", _name(op), left, right)
            case ast.UnaryOp(op, operand):
                return _step("unary", _name(op), operand)
            case ast.BoolOp(op, values):
                nothing = ast.arguments([], [], None, [], [], None, [])
                return _step("logical", _name(op), *(ast.Lambda(nothing, each) for each in values))
            case ast.Call(function, arguments, keywords):
                call = _step("call", function, *arguments)
                call.keywords = keywords
                return call
            case ast.Subscript(value, index, ast.Load()):
                return _step("subscript", value, index)
            case ast.Attribute(value, name, ast.Load()):
                return _step("attribute", value, ast.Constant(name))
            case ast.AugAssign(ast.Name(name) as target, op, value):
                result = _step("binary", _name(op), ast.Name(name, ast.Load()), value)
                return ast.Assign([target], result)
            case ast.AnnAssign(target, annotation, ast.expr() as value):
                return ast.Assign([target], _step("annotated", annotation, value))
            case ast.Assign():
                node.value = _step("assigned", node.value)
            case ast.If() | ast.IfExp() | ast.While():
                node.test = _step("truth", node.test)
            case ast.Assert(test, message):
                return ast.Expr(_step("check", test, message or ast.Constant("")))
        return node
