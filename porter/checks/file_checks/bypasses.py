"""Control flow that a hand edit put in the way of an assertion or a test.

Whatever stands between the start of a function and an assertion must have stood there before, or
be known to do no harm. So a way around that porter has never seen is reported too.
"""

import ast
from collections import defaultdict
from collections.abc import Iterator

from porter.analysis.scopes import called
from porter.checks import findings
from porter.checks.edits import vocabulary
from porter.checks.edits.cases import is_empty, keeps_cases
from porter.checks.edits.checkpoints import Checkpoint, Gate, one_per_chain
from porter.checks.edits.clauses import NEVER, Clause, clauses, follows
from porter.checks.edits.edited_file import UnitChange
from porter.checks.edits.module import CodeUnit
from porter.checks.edits.spelling import literal, plain, plain_name, quoted
from porter.checks.edits.wrappers import lets_it_fail
from porter.checks.findings import Finding
from porter.checks.ported_file import PortedFile

_MEND = (
    "Take it out. If the test cannot pass, skip it with a reason or record a known failure; "
    "if this is intended, accept the finding."
)


def find(file: PortedFile) -> Iterator[Finding]:
    for change in file.edit.changes:
        if change.old:
            yield from _in_unit(file, change, _Judge(change, change.old))
            yield from _lost_loops(file, change, change.old)


def _in_unit(file: PortedFile, change: UnitChange, judge: "_Judge") -> Iterator[Finding]:
    hindered: dict[tuple[ast.AST, str], list[Checkpoint]] = defaultdict(list)
    gates: dict[tuple[ast.AST, str], Gate] = {}
    for old, new in change.pairs.items():
        for gate in judge.new_gates(old, new):
            hindered[gate.node, gate.kind].append(old)
            gates.setdefault((gate.node, gate.kind), gate)
    for key, olds in hindered.items():
        gate = gates[key]
        olds = [old for old in olds if old.kind != "step"] or olds
        if judge.is_made_up_for(gate, olds):
            continue
        is_final, olds = judge.is_final(gate), one_per_chain(olds)
        # Each assertion that is sure to be lost is a finding of its own, as if it were deleted.
        each_alone = is_final and olds[0].kind in ("assertion", "helper")
        for group in ([old] for old in olds) if each_alone else [olds]:
            yield _finding(file, judge.old, gate, group, is_final, judge.explain(gate))


def _lost_loops(file: PortedFile, change: UnitChange, unit: CodeUnit) -> Iterator[Finding]:
    """An assertion that has left its loop sees one case, unless the loop was written out."""
    reported = set()
    for old, new in change.pairs.items():
        before, after = ([g for g in each.gates if g.kind == "loop"] for each in (old, new))
        if old.kind == "step" or len(after) >= len(before):
            continue
        kept = {plain(gate.expression) for gate in after}
        loop = next((gate for gate in before if plain(gate.expression) not in kept), before[0])
        is_written_out = any(
            each.name == new.name and each.kind == new.kind for each in change.spare
        )
        is_one_case = keeps_cases(loop.expression, ast.List([ast.Constant(0)]))
        if loop not in reported and not is_written_out and not is_one_case:
            reported.add(loop)
            cause = (
                f"{unit.title} no longer {old.verb}s {file.quoted_upstream(old, unit)} "
                f"for each of {quoted(loop.expression)}"
            )
            yield file.finding(findings.FEWER_CASES, new.line, cause, _MEND, old.line)


def _finding(
    file: PortedFile, unit: CodeUnit, gate: Gate, olds: list[Checkpoint], is_final: bool, how: str
) -> Finding:
    first = olds[0]
    what = first.name if first.kind == "test" else file.quoted_upstream(first, unit)
    what += f" and {len(olds) - 1:,} more" if len(olds) > 1 else ""
    of_test = first.kind in ("test", "registration")
    if is_final:
        kind = findings.LOST_TEST if of_test else findings.LOST_ASSERTION
        cause = f"{unit.title} no longer {first.verb}s {what}: {how}"
    elif gate.kind == "loop":
        kind = findings.FEWER_CASES
        cause = f"{unit.title} may {first.verb} {what} for fewer cases: {how}"
    else:
        kind = findings.BYPASSED_TEST if of_test else findings.BYPASSED_ASSERTION
        cause = f"{unit.title} may not {first.verb} {what}: {how}"
    return file.finding(kind, gate.node.lineno, cause, _MEND, first.line)


class _Judge:
    def __init__(self, change: UnitChange, old: CodeUnit) -> None:
        self.change, self.old, self.new = change, old, change.new
        self._has_assertions = any(each.kind in ("assertion", "helper") for each in change.before)
        self._clauses: dict[Gate, list[Clause]] = {}

    def new_gates(self, old: Checkpoint, new: Checkpoint) -> Iterator[Gate]:
        known = [clause for gate in old.gates for clause in self._of(gate, self.old)]
        if NEVER in known:
            return
        loops = [gate.expression for gate in old.gates if gate.kind == "loop"]
        for gate in new.gates:
            if gate.kind == "loop":
                if self._is_new_loop(gate, loops, new):
                    yield gate
                continue
            is_known = all(follows(clause, known) for clause in self._of(gate, self.new))
            if not is_known and self._matters(gate, old):
                yield gate

    def _is_new_loop(self, gate: Gate, loops: list[ast.expr], new: Checkpoint) -> bool:
        """Takes the old loop that this one stands for out of `loops`."""
        for old in loops:
            if keeps_cases(old, self._value(gate.expression, old)):
                loops.remove(old)
                return False
        later = [each for each in new.gates if each.kind == "loop"]
        is_added = len(loops) < len(later) - later.index(gate)
        source = self._value(gate.expression, None)
        return not (is_added and keeps_cases(ast.List([ast.Constant(0)]), source))

    def _value(self, source: ast.expr, old: ast.expr | None) -> ast.expr:
        """What a name stands for, if the hand edit moved the loop's source into it."""
        if isinstance(source, ast.Name) and (old is None or plain(old) != plain(source)):
            bindings = self.new.values.get(source.id) or self.new.module.top.values.get(source.id)
            uses = [each for each in self.new.bindings if each.name == source.id]
            if bindings and len(bindings) == 1 and bindings[0].value and len(uses) < 2:
                return bindings[0].value
        return source

    def _of(self, gate: Gate, unit: CodeUnit) -> list[Clause]:
        """What must hold to get past a gate."""
        if gate not in self._clauses:
            if gate.kind in ("condition", "exit"):
                found = clauses(gate.expression, gate.truth, unit.module.conditions)
            else:
                found = [frozenset({(f"{gate.kind} {each}", True)}) for each in _keys(gate)]
            self._clauses[gate] = found
        return self._clauses[gate]

    def _matters(self, gate: Gate, old: Checkpoint) -> bool:
        if gate.kind == "manager":
            is_asserted = vocabulary.EXPECTS_ERROR.fullmatch(called(gate.expression))
            return not (
                (is_asserted and old.kind == "step") or lets_it_fail(gate.expression, self.new)
            )
        # What prepares an assertion may well differ between devices.
        return gate.kind != "condition" or old.kind != "step" or not self._has_assertions

    def is_made_up_for(self, gate: Gate, olds: list[Checkpoint]) -> bool:
        """Whether the other branch has a new counterpart for each of these."""
        spare = [new for new in self.change.spare if new.line in gate.instead]
        for old in olds:
            other = next((new for new in spare if self._stands_for(old, new, gate)), None)
            if other is None:
                return False
            spare.remove(other)
        return True

    def _stands_for(self, old: Checkpoint, new: Checkpoint, gate: Gate) -> bool:
        own = (each for each in self.new_gates(old, new) if each.node.lineno in gate.instead)
        is_free = all(each.node is gate.node for each in own)
        return is_free and self.change.replaces(old, new)

    def is_final(self, gate: Gate) -> bool:
        """Whether nothing behind the gate can ever fail."""
        if gate.kind == "loop":
            return is_empty(self._value(gate.expression, None))
        if gate.kind in ("handler", "manager"):
            is_silent = gate.kind == "handler" or called(gate.expression) == "suppress"
            caught = map(called, ast.walk(gate.expression))
            return is_silent and not vocabulary.CATCHES_FAILURES.isdisjoint(caught)
        return "never starts" in gate.why or NEVER in self._of(gate, self.new)

    def explain(self, gate: Gate) -> str:
        if gate.kind == "loop":
            return f"the loop now goes over {quoted(gate.expression)}"
        if gate.kind == "handler":
            if isinstance(gate.node, ast.ExceptHandler):
                return f"{quoted(gate.expression)} is caught, and the test does not fail"
            return f"{quoted(gate.node)} in `finally` drops the error"
        if gate.kind == "manager":
            return f"a failure may not get past {quoted(gate.expression)}"
        if gate.kind == "exit":
            tests = [each for each in gate.expression.values if literal(each) is not True]
            when = f" if {' and '.join(map(_said, tests))}" if tests else ""
            return f"{quoted(gate.node)} comes first{when}"
        if gate.kind == "condition":
            return (
                f"that happens only if {_said(gate.expression)}{'' if gate.truth else ' is false'}"
            )
        return gate.why


def _keys(gate: Gate) -> list[str]:
    """What makes two gates that are not conditions the same."""
    if gate.kind == "deferred":
        return [plain_name(gate.why)]
    node = gate.expression
    if gate.kind == "handler":
        return [plain(each) for each in getattr(node, "elts", [node])]
    if gate.kind == "manager" and isinstance(node, ast.Call) and called(node) != "suppress":
        return ["raises" if vocabulary.EXPECTS_ERROR.fullmatch(called(node)) else plain(node.func)]
    return [plain(node)] if gate.kind == "manager" else []


def _said(test: ast.expr) -> str:
    """A name with spaces stands for a condition that is not written in the code."""
    return test.id if isinstance(test, ast.Name) and " " in test.id else quoted(test)
