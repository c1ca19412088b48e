"""Tests and assertions that upstream has and the port has not."""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from porter.checks.findings import LOST_ASSERTION, LOST_TEST, Finding
from porter.checks.inventory import Inventory
from porter.checks.pair import Pair, dotted

_CONTAINERS = (ast.Tuple, ast.List, ast.Set, ast.Load)
_KEEP_TEST = "Put it back. If it cannot pass, skip it with a reason or record a known failure."
_KEEP_ASSERTION = "Put it back, or replace it with one that holds on the NPU."


def find_lost(pair: Pair, upstream: ast.Module, final: ast.Module) -> Iterator[Finding]:
    old, new = Inventory(upstream), Inventory(final)

    def lost_test(node: ast.stmt | ast.expr, cause: str) -> Finding:
        return Finding(pair.path, pair.final_line(node.lineno), LOST_TEST, cause, _KEEP_TEST)

    added = {
        nodes[0].lineno: name
        for name, nodes in new.tests.items()
        if nodes and name not in old.tests
    }
    # Each test that is gone, with the name that it has now if it was only renamed.
    gone = {
        name: added.get(pair.final_line(nodes[-1].lineno))
        for name, nodes in old.tests.items()
        if len(nodes) > len(new.tests[name])
    }
    for name, renamed in gone.items():
        node = old.tests[name][-1]
        if renamed:
            finding = lost_test(node, f"{name} is renamed to {renamed}")
            yield replace(finding, mend="Keep upstream's name: lists of disabled tests go by it.")
        else:
            yield lost_test(node, f"{name} is in upstream, but the port does not define it")
    for name in (new.discarded - old.discarded).keys() - gone.keys():
        for node in new.tests[name][-1:]:
            cause = f"{name} is defined twice, and this one replaces the other"
            yield Finding(
                pair.path, node.lineno, LOST_TEST, cause, "Give the new one its own name."
            )
    for name, before in old.classes.items():
        after = new.classes.get(name)
        # A class with no test of its own runs those that it inherits.
        holds_tests = any(test.startswith(f"{name}::") for test in old.tests)
        if not _has_base(before) or not (holds_tests or "Test" in before.name):
            continue
        if after is None and not holds_tests:
            yield lost_test(before, f"the class {name} is in upstream, but gone from the port")
        elif after is not None and not _has_base(after):
            yield lost_test(before, f"{name} has lost its base class, so its tests are not found")
    for name, calls in old.registrations.items():
        if len(calls) > len(new.registrations[name]):
            yield lost_test(calls[-1], f"upstream calls {name}, which the port never does")
        elif any(map(_for_device, calls)) and not any(map(_for_device, new.registrations[name])):
            yield lost_test(calls[-1], f"{name} made tests for CUDA, and makes none for the NPU")
    for name, assertions in old.assertions.items():
        now = gone.get(name, name)
        missing = [] if now is None else _missing(assertions, new.assertions[now])
        # The links of `FileCheck().check(a).check(b)` all start in one place, and are one finding.
        missing.sort(key=lambda node: (node.end_lineno, node.end_col_offset))
        for node in {(node.lineno, node.col_offset): node for node in missing}.values():
            text = ast.unparse(node)
            text = text if len(text) <= 200 else f"{text[:120]} ... {text[-75:]}"
            cause = f"{name or 'the module'} no longer asserts `{text}`"
            line = pair.final_line(node.lineno)
            yield Finding(pair.path, line, LOST_ASSERTION, cause, _KEEP_ASSERTION)


def _has_base(node: ast.ClassDef) -> bool:
    return any(dotted(base) not in ("object", "NoTest") for base in node.bases)


def _for_device(call: ast.Call) -> bool:
    """False where a literal `only_for` or `except_for` leaves the accelerator out."""
    for keyword in call.keywords:
        leaves = [node for node in ast.walk(keyword.value) if not isinstance(node, _CONTAINERS)]
        texts = [node.value for node in leaves if isinstance(node, ast.Constant)]
        named = bool({"cuda", "npu", "privateuse1"}.intersection(texts))
        if keyword.arg == "except_for" and named:
            return False
        if keyword.arg == "only_for" and len(texts) == len(leaves) and texts != [None]:
            return named
    return True


def _missing(
    old: Sequence[ast.stmt | ast.Call], new: Sequence[ast.stmt | ast.Call]
) -> list[ast.stmt | ast.Call]:
    """As many of `old` as `new` is short of: those least like any that are left."""
    if len(old) <= len(new):
        return []
    left = Counter(map(_words, new))
    unmatched = []
    for node in old:
        words = _words(node)
        if left[words]:
            left[words] -= 1
        else:
            unmatched.append((node, words))
    changed = list(+left)

    def likeness(words: frozenset[str]) -> float:
        return max((len(words & other) / len(words | other) for other in changed), default=0)

    unmatched.sort(key=lambda entry: likeness(entry[1]))
    return [node for node, _ in unmatched[: len(old) - len(new)]]


def _words(node: ast.AST) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", ast.unparse(node).lower().replace("cuda", "npu")))
