"""Tells whether a changed loop source or parameter list still gives as many cases."""

import ast
from collections.abc import Sequence

from porter.analysis.scopes import called
from porter.checks.edits.clauses import always, clauses, follows
from porter.checks.edits.spelling import literal, plain

Listed = ast.List | ast.Tuple | ast.Set
Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp

# Functions that give every item of their first argument.
WRAPPERS = {"list", "tuple", "sorted", "reversed", "enumerate", "iter", "set", "frozenset"}
# Decorators that make one test for each case.
PARAMETRIZERS = {"dtypes", "parametrize", "ops", "modules", "optims", "expand", "given"}
_NEUTRAL_KEYWORDS = {"device", "dtype", "requires_grad", "name_fn", "name", "ids", "key"}


def is_parametrizer(decorator: ast.AST) -> bool:
    name = called(decorator)
    return isinstance(decorator, ast.Call) and (name in PARAMETRIZERS or name[:8] == "dtypesIf")


def is_empty(node: ast.expr) -> bool:
    return _count(_unwrapped(node)) == 0


def keeps_cases(old: ast.expr, new: ast.expr) -> bool:
    """Whether `new` is sure to give as many cases as `old`. If in doubt, it does not."""
    old, new = _unwrapped(old), _unwrapped(new)
    if plain(old) == plain(new) or is_empty(old):
        return True
    before, after = _count(old), _count(new)
    if before is not None and after is not None:
        # A dictionary can be a table of choices.
        return after >= before and (not isinstance(old, ast.Dict) or _keeps_values(old, new))
    if isinstance(new, ast.IfExp):
        return _keeps_branches(old, new)
    if _is_joined(old) or _is_joined(new):
        return _keeps_parts(_parts(old), _parts(new))
    if isinstance(new, Comprehension):
        return _keeps_generated(old, new)
    if isinstance(old, ast.Call) and isinstance(new, ast.Call):
        return plain(old.func) == plain(new.func) and keeps_arguments(old, new)
    if isinstance(old, ast.Constant) and isinstance(new, ast.Constant):
        return _keeps_number(old.value, new.value)
    return False


def keeps_arguments(old: ast.Call, new: ast.Call) -> bool:
    """Whether the arguments of a call that gives cases still ask for as many."""
    before, after = ({each.arg: each.value for each in call.keywords} for call in (old, new))
    for name in after.keys() - _NEUTRAL_KEYWORDS:
        if name not in before or not _keeps_argument(before[name], after[name]):
            return False
    if called(old).startswith(("dtypes", "all_types", "floating_", "integral_")):
        return keeps_cases(ast.List(old.args), ast.List(new.args))
    return len(new.args) >= len(old.args) and all(map(_keeps_argument, old.args, new.args))


def _keeps_argument(old: ast.expr, new: ast.expr) -> bool:
    if isinstance(old, ast.Starred) and isinstance(new, ast.Starred):
        return keeps_cases(old.value, new.value)
    return (_is_one_value(old) and _is_one_value(new)) or keeps_cases(old, new)


def _is_one_value(node: ast.expr) -> bool:
    """A device, a dtype or some other name, and not a source of cases."""
    is_dtype = isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "torch"
    name = called(node).lower()
    return is_dtype or isinstance(literal(node), str) or name in ("device", "device_type", "dtype")


def _keeps_number(old: object, new: object) -> bool:
    """A smaller size is for the reviewer to judge, unless next to nothing is left."""
    if isinstance(old, int | float) and isinstance(new, int | float):
        return new >= min(old, 2)
    return bool(new) or not old


def _keeps_values(old: ast.Dict, new: ast.expr) -> bool:
    if not isinstance(new, ast.Dict):
        return False
    after = {key and plain(key): value for key, value in zip(new.keys, new.values, strict=True)}
    return all(
        keeps_cases(value, after.get(key and plain(key), value))
        for key, value in zip(old.keys, old.values, strict=True)
        if isinstance(value, Listed)
    )


def _keeps_branches(old: ast.expr, new: ast.IfExp) -> bool:
    if isinstance(old, ast.IfExp) and plain(old.test) == plain(new.test):
        return keeps_cases(old.body, new.body) and keeps_cases(old.orelse, new.orelse)
    return keeps_cases(old, new.body) and keeps_cases(old, new.orelse)


def _keeps_generated(old: ast.expr, new: Comprehension) -> bool:
    loops = getattr(old, "generators", None) or [ast.comprehension(old, old, [], 0)]
    if len(loops) != len(new.generators):
        return False
    for was, now in zip(loops, new.generators, strict=True):
        known = [clause for test in was.ifs for clause in clauses(test, True)]
        needed = [clause for test in now.ifs for clause in clauses(test, True)]
        if not keeps_cases(was.iter, now.iter) or not all(follows(c, known) for c in needed):
            return False
    return True


def _is_joined(node: ast.expr) -> bool:
    if isinstance(node, Listed):
        return any(isinstance(each, ast.Starred) for each in node.elts)
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.BitOr)


def _parts(node: ast.expr) -> list[ast.expr]:
    """The sources that are joined in `a + [b, *c]`. The single items come first, as one list."""
    items, sources, todo = [], [], [node]
    while todo:
        part = _unwrapped(todo.pop())
        if isinstance(part, ast.BinOp) and isinstance(part.op, ast.Add | ast.BitOr):
            todo += part.right, part.left
        elif isinstance(part, Listed):
            items += [each for each in part.elts if not isinstance(each, ast.Starred)]
            todo += [each.value for each in part.elts if isinstance(each, ast.Starred)]
        else:
            sources.append(part)
    return [node] if sources == [node] else [ast.List(items), *sources]


def _keeps_parts(old: Sequence[ast.expr], new: Sequence[ast.expr]) -> bool:
    spare = list(new)
    for part in old:
        kept = next((each for each in spare if keeps_cases(part, each)), None)
        if kept is None:
            return False
        if not is_empty(part):
            spare.remove(kept)
    return True


def _unwrapped(node: ast.expr) -> ast.expr:
    """The source that an NPU takes its cases from."""
    if isinstance(node, ast.Call) and called(node) in WRAPPERS:
        return _unwrapped(node.args[0]) if node.args else ast.List([])
    if isinstance(node, ast.IfExp) and (always(node.test, True) or always(node.test, False)):
        return _unwrapped(node.body if always(node.test, True) else node.orelse)
    return node


def _count(node: ast.expr) -> int | None:
    """The number of different cases, if they are all written out."""
    if isinstance(node, Listed) and not any(isinstance(each, ast.Starred) for each in node.elts):
        return len({ast.unparse(each) for each in node.elts})
    if isinstance(node, ast.Dict) and all(node.keys):
        return len(node.keys)
    if isinstance(node, ast.Call) and called(node) == "range":
        bounds = [literal(each) for each in node.args]
        if 0 < len(bounds) < 4 and all(type(each) is int for each in bounds) and bounds[2:] != [0]:
            return len(range(*bounds)[: 2**31])
    return None
