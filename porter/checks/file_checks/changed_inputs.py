"""A changed value that decides, from somewhere else, whether an assertion or a test runs.

`SIZES = []` empties a loop, and `ENABLED = False` switches off a branch, without an edit to either.
"""

import ast
from collections.abc import Iterable, Iterator
from typing import Literal, get_args

from porter.analysis.scopes import called
from porter.checks import findings
from porter.checks.edits import vocabulary
from porter.checks.edits.bindings import NameBinding
from porter.checks.edits.cases import Listed, is_parametrizer, keeps_cases
from porter.checks.edits.checkpoint_finder import checkpoints
from porter.checks.edits.checkpoints import Checkpoint
from porter.checks.edits.clauses import clauses, follows, terms
from porter.checks.edits.edited_file import UnitChange
from porter.checks.edits.module import CodeUnit, parameters
from porter.checks.edits.spelling import keyword, literal, plain, quoted
from porter.checks.findings import Finding
from porter.checks.ported_file import PortedFile
from porter.syntax.nodes import statements
from porter.syntax.test_ids import leaf

# What a value has to do for as much to run as before.
Duty = Literal[
    "keep items", "add no items", "be true", "be false", "keep its value", "name the NPU"
]
Need = tuple[str, Duty]
Breaches = dict[Need, ast.AST]  # each with the code that is to blame

_DUTIES: tuple[Duty, ...] = get_args(Duty)
_COMBINES = {
    "product",
    "zip",
    "chain",
    "range",
    "len",
    "enumerate",
    "list",
    "tuple",
    "set",
    "sorted",
}
_COMBINES |= {"reversed", "combinations", "permutations", "items", "keys", "values", "copy"}
_MEND = "Take it back. If some cases cannot pass, skip them with a reason or record known failures."


def find(file: PortedFile) -> Iterator[Finding]:
    module = file.edit.new
    local: dict[CodeUnit, Breaches] = {}
    shared: Breaches = {}
    exclusions: list[NameBinding] = []
    for change in file.edit.changes:
        for binding, duty in _breaches(change):
            if vocabulary.EXCLUSIONS.fullmatch(binding.name):
                exclusions += [binding] if duty == "add no items" and _lists_names(binding) else []
                if duty == "keep items":
                    continue
            is_local = binding.is_local and _is_own(binding.name, change.new)
            own = local.setdefault(change.new, {}) if is_local else shared
            own.setdefault((binding.name, duty), binding.node)
        for unit, need, call in _breaches_by_arguments(change):
            local.setdefault(unit, {}).setdefault(need, call)

    blamed: dict[ast.AST, Finding] = {}
    todo, announced = list(local), set[Need]()
    while todo or shared.keys() - announced:
        todo += module.mentioning({name for name, _ in shared.keys() - announced})
        announced |= shared.keys()
        for unit in dict.fromkeys(todo):
            breaches = _spread(unit, shared, local.get(unit, {}))
            for node, finding in _harm(file, unit, breaches) if breaches else ():
                blamed.setdefault(node, finding)
        todo = []
    # The harness reads some of these lists, so the file need not show how they are used.
    for binding in (each for each in exclusions if each.node not in blamed):
        cause = f"{quoted(binding.node)} may leave more tests out, with no reason in the results"
        blamed[binding.node] = file.finding(
            findings.BYPASSED_TEST, binding.node.lineno, cause, _MEND
        )
    return iter(blamed.values())


def _lists_names(binding: NameBinding) -> bool:
    """Entries that are calls, such as `skip(...)`, are judged as skips."""
    value = binding.node if binding.how == "grow" else binding.value
    parts = list(ast.walk(value or binding.node))
    is_list = binding.how == "grow" or any(isinstance(each, Listed | ast.Dict) for each in parts)
    calls = (called(each) for each in parts if isinstance(each, ast.Call))
    return is_list and not any(map(vocabulary.EXCLUSIONS.fullmatch, calls))


def _is_own(name: str, unit: CodeUnit) -> bool:
    """Whether a name is a variable of this function, and not one of the module."""
    if unit.scope.is_class or any(name in n.names for n in unit.nodes if isinstance(n, ast.Global)):
        return False
    is_set = any(each.how == "set" for each in unit.values.get(name, ()))
    return is_set or name not in unit.module.top.values


def _breaches(change: UnitChange) -> Iterator[tuple[NameBinding, Duty]]:
    if change.old is None:
        attributes = (each for each in change.new.bindings if not each.is_local)
        added = change.new.bindings if change.new.scope.is_class else list(attributes)
        removed = []
    else:
        added, removed = change.added_bindings, list(change.removed_bindings)
    for new in added:
        old = next((b for b in removed if (b.name, b.how) == (new.name, new.how)), None)
        if old:
            removed.remove(old)
        # A setting of torch only shares its last name with the test's own.
        if not new.owner.startswith("torch") or new.owner.startswith("torch.testing"):
            yield from ((new, duty) for duty in _neglected_by(new, old, change))
    for old in removed:
        if old.how == "grow":
            line = change.edit.unindented.new_line(old.node.lineno)
            gone = ast.Name(f"without {ast.unparse(old.node)}", lineno=line)
            yield NameBinding(old.name, old.how, gone, None, old.is_local), "keep items"
    if change.old and not change.new.scope.is_class:
        yield from _breaches_by_results(change.old, change.new)


def _neglected_by(new: NameBinding, old: NameBinding | None, change: UnitChange) -> Iterable[Duty]:
    if new.how == "set" and new.value:
        before = old.value if old else _earlier_value(new, change)
        return _neglected(before, new.value) if before else ()
    if new.how == "shrink" and not old:
        return "keep items", "name the NPU"
    if new.how == "grow" and not old:
        return ("add no items",)
    if new.how == "grow" and old and old.value and new.value:
        return _neglected(_items(old), _items(new))
    return ()


def _breaches_by_results(old: CodeUnit, new: CodeUnit) -> Iterator[tuple[NameBinding, Duty]]:
    befores = _returned(old)
    for after in _returned(new):
        if befores and plain(after) not in map(plain, befores):
            duties = set.intersection(*({*_neglected(each, after)} for each in befores))
            binding = NameBinding(leaf(new.name), "set", after)
            yield from ((binding, duty) for duty in _DUTIES if duty in duties)


def _items(binding: NameBinding) -> ast.expr:
    """What `names += more`, `names.extend(more)` or `names.append(one)` adds."""
    value = binding.value or ast.List([])
    if isinstance(binding.node, ast.Call) and called(value) in ("extend", "update"):
        return binding.node.args[0] if binding.node.args else value
    return value if isinstance(binding.node, ast.AugAssign) else ast.List([value])


def _earlier_value(new: NameBinding, change: UnitChange) -> ast.expr | None:
    """What an added assignment replaces. None if upstream does not have the name."""
    if new.name.encode() not in change.edit.old.source.code:
        return None
    name = ast.Name(new.name)
    if new.value and any(called(each) == new.name for each in ast.walk(new.value)):
        return next(each for each in ast.walk(new.value) if called(each) == new.name)  # type: ignore[return-value]
    for unit in filter(None, [change.old, change.edit.old.top]):
        if values := [each.value for each in unit.values.get(new.name, ()) if each.value]:
            return values[-1]
    return name


def _returned(function: CodeUnit) -> list[ast.expr]:
    returns = (each for each in statements(function.node.body) if isinstance(each, ast.Return))
    return [each.value for each in returns if each.value]


def _neglected(old: ast.expr, new: ast.expr) -> Iterator[Duty]:
    if plain(old) == plain(new):
        return
    if not keeps_cases(old, new):
        yield "keep items"
    if not keeps_cases(new, old):
        yield "add no items"
    for truth, duty in zip((True, False), _DUTIES[2:4], strict=True):
        known = clauses(old, truth)
        if not all(follows(clause, known) for clause in clauses(new, truth)):
            yield duty
    if isinstance(literal(new), str | bool | None):
        yield "keep its value"
    if "npu" not in plain(new) and ("npu" in plain(old) or literal(old) is None):
        yield "name the NPU"


def _breaches_by_arguments(change: UnitChange) -> Iterator[tuple[CodeUnit, Need, ast.AST]]:
    """Those that a changed call of a helper brings into that helper."""
    for old, new in change.pairs.items():
        if old.text == new.text or not all(isinstance(c.node, ast.Call) for c in (old, new)):
            continue
        for helper in change.new.helpers(new.node.func):
            for name in parameters(helper.node):
                before, after = (_argument(each.node, name, helper) for each in (old, new))
                for duty in _neglected(before, after) if before and after else ():
                    yield helper, (name, duty), new.node


def _argument(call: ast.Call, name: str, helper: CodeUnit) -> ast.expr | None:
    names = [each for each in parameters(helper.node) if each not in ("self", "cls")]
    given = dict(zip(names, call.args, strict=False)).get(name) or keyword(call, name)
    defaults = (
        each.value for each in helper.values.get(name, ()) if type(each.node) is ast.keyword
    )
    return given or next(defaults, None)


def _spread(unit: CodeUnit, shared: Breaches, local: Breaches) -> Breaches:
    """The breaches that a unit sees. Those that it passes on to other units go into `shared`."""
    hidden = set() if unit.scope.is_class else {*parameters(unit.node)} - {"self"}
    breaches = {need: node for need, node in shared.items() if need[0] not in hidden} | local
    results = [] if unit.scope.is_class else _returned(unit)
    for binding in *unit.bindings, *(NameBinding(leaf(unit.name), "set", r, r) for r in results):
        for duty in _DUTIES if binding.value and binding.how in ("set", "grow") else ():
            value = _items(binding) if binding.how == "grow" else binding.value
            if node := _first(_needs(value, duty), breaches):
                breaches.setdefault((binding.name, duty), node)
                if unit.scope.is_class or not binding.is_local:
                    shared.setdefault((binding.name, duty), node)
    return breaches


def _harm(
    file: PortedFile, unit: CodeUnit, breaches: Breaches
) -> Iterator[tuple[ast.AST, Finding]]:
    if unit not in file.edit.origins:
        return
    for decorator in filter(is_parametrizer, getattr(unit.node, "decorator_list", ())):
        needs = (need for each in _arguments(decorator) for need in _needs(each, "keep items"))
        if node := _first(needs, breaches):
            what = f"{unit.title} may have fewer variants"
            yield node, _finding(file, findings.FEWER_CASES, what, node, decorator.lineno)
    for checkpoint in checkpoints(unit):
        if checkpoint.kind == "step":
            continue
        for kind, needs_of_gate in _gate_needs(checkpoint):
            if node := _first(needs_of_gate, breaches):
                code = checkpoint.name if checkpoint.kind == "test" else quoted(checkpoint.node)
                what = f"{unit.title} may reach {code} less often"
                yield node, _finding(file, kind, what, node, checkpoint.line)


def _gate_needs(checkpoint: Checkpoint) -> Iterator[tuple[str, Iterable[Need]]]:
    of_test = checkpoint.kind in ("test", "registration")
    bypassed = findings.BYPASSED_TEST if of_test else findings.BYPASSED_ASSERTION
    for gate in checkpoint.gates:
        if gate.kind == "loop":
            yield findings.FEWER_CASES, _needs(gate.expression, "keep items")
        elif gate.kind in ("condition", "exit"):
            yield bypassed, _needs(gate.expression, "be true" if gate.truth else "be false")
    if checkpoint.kind == "registration":
        if left_out := keyword(checkpoint.node, "except_for"):
            yield bypassed, _needs(left_out, "add no items")
        if only := keyword(checkpoint.node, "only_for"):
            yield bypassed, _needs(only, "name the NPU")


def _finding(file: PortedFile, kind: str, what: str, node: ast.AST, line: int) -> Finding:
    gone = node.id.removeprefix("without ") if isinstance(node, ast.Name) else ""
    how = f"`{gone[:200]}` is gone" if gone and gone != getattr(node, "id", "") else ""
    cause = f"{what}, because {how or f'of {quoted(node)}'}"
    old_line = file.edit.unindented.old_line(line)
    return file.finding(kind, getattr(node, "lineno", line), cause, _MEND, old_line)


def _first(needs: Iterable[Need], breaches: Breaches) -> ast.AST | None:
    return next((breaches[need] for need in needs if need in breaches), None)


def _arguments(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(each.value for each in call.keywords)]


def _needs(node: ast.expr | None, duty: Duty) -> Iterator[Need]:
    """What the names in an expression have to do for it to do its duty."""
    if node is None:
        return
    if duty in ("be true", "be false"):
        for term, truth in terms(node, duty == "be true"):
            yield from _needs_of_term(term, truth)
    elif isinstance(node, ast.Name | ast.Attribute):
        yield called(node), duty
    elif duty != "keep its value":
        yield from _needs_of_source(node, duty)


def _needs_of_term(term: ast.expr, truth: bool) -> Iterator[Need]:
    if isinstance(term, ast.Compare):
        yield from _needs(term.left, "keep its value")
        if isinstance(term.ops[0], ast.In | ast.NotIn):
            wanted = truth == isinstance(term.ops[0], ast.In)
            yield from _needs(term.comparators[0], "keep items" if wanted else "add no items")
        yield from _needs(term.comparators[0], "keep its value")
    elif name := called(term):
        yield name, "be true" if truth else "be false"


def _needs_of_source(node: ast.expr, duty: Duty) -> Iterator[Need]:
    parts: list[ast.expr] = []
    match node:
        case ast.Call(function):
            yield called(node), duty
            if called(node) in _COMBINES:
                parts = [
                    *node.args,
                    *([function.value] if isinstance(function, ast.Attribute) else []),
                ]
        case ast.BinOp(left, ast.Sub(), right):
            yield from _needs(right, "add no items" if duty == "keep items" else "keep items")
            parts = [left]
        case ast.BinOp(left, _, right) | ast.IfExp(_, left, right):
            parts = [left, right]
        case ast.Starred(value) | ast.Subscript(value):
            parts = [value]
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            parts = [each for each in items if isinstance(each, ast.Starred)]
        case _:
            for loop in getattr(node, "generators", ()):
                parts.append(loop.iter)
                for test in loop.ifs:
                    yield from _needs(test, "be true" if duty == "keep items" else "be false")
    for part in parts:
        yield from _needs(part, duty)
