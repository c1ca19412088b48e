"""Tests and assertions that upstream has and the port has not."""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from porter.checks.file_pair import Pair, dotted
from porter.checks.findings import LOST_ASSERTION, LOST_TEST, Finding
from porter.checks.inventory import Inventory

_CONTAINERS = (ast.Tuple, ast.List, ast.Set, ast.Load)
_KEEP_TEST = "Put it back. If it cannot pass, skip it with a reason or record a known failure."
_KEEP_ASSERTION = "Put it back, or replace it with one that holds on the NPU."


def find_lost(pair: Pair, upstream: ast.Module, final: ast.Module) -> Iterator[Finding]:
    old, new = Inventory(upstream), Inventory(final)
    gone = _gone(pair, old, new)
    for name, renamed in gone.items():
        cause, mend = f"{name} is in upstream, but the port does not define it", _KEEP_TEST
        if renamed:
            cause = f"{name} is renamed to {renamed}"
            mend = "Keep upstream's name: lists of disabled tests go by it."
        line = old.tests[name][-1].lineno
        yield Finding(pair.path, pair.final_line(line), LOST_TEST, cause, mend, upstream_line=line)
    for name in (new.discarded - old.discarded).keys() - gone.keys():
        for test in new.tests[name][-1:]:
            cause = f"{name} is defined twice, and this one replaces the other"
            yield Finding(
                pair.path, test.lineno, LOST_TEST, cause, "Give the new one its own name."
            )
    for line, cause in _never_collected(old, new):
        yield Finding(
            pair.path, pair.final_line(line), LOST_TEST, cause, _KEEP_TEST, upstream_line=line
        )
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
            yield Finding(
                pair.path, line, LOST_ASSERTION, cause, _KEEP_ASSERTION, upstream_line=node.lineno
            )


def _gone(pair: Pair, old: Inventory, new: Inventory) -> dict[str, str | None]:
    """Each test that is gone, with the name that it has now if it was only renamed."""
    added = {node.lineno: name for name in new.tests.keys() - old.tests for node in new.tests[name]}
    return {
        name: added.get(pair.final_line(nodes[-1].lineno))
        for name, nodes in old.tests.items()
        if len(nodes) > len(new.tests[name])
    }


def _never_collected(old: Inventory, new: Inventory) -> Iterator[tuple[int, str]]:
    """Tests that are still written down and that no runner would find, by upstream's line."""
    with_tests = {test.rpartition("::")[0] for test in old.tests}
    for name, before in old.classes.items():
        after = new.classes.get(name)
        # A class with no test of its own runs those that it inherits.
        if not _has_base(before) or not (name in with_tests or "Test" in before.name):
            continue
        if after is None and name not in with_tests:
            yield before.lineno, f"the class {name} is in upstream, but gone from the port"
        elif after is not None and not _has_base(after):
            yield before.lineno, f"{name} has lost its base class, so its tests are not found"
    for name, calls in old.registrations.items():
        if len(calls) > len(new.registrations[name]):
            yield calls[-1].lineno, f"upstream calls {name}, which the port never does"
        elif any(map(_for_device, calls)) and not any(map(_for_device, new.registrations[name])):
            yield calls[-1].lineno, f"{name} made tests for CUDA, and makes none for the NPU"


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
    changed = list(+left)[:100]  # enough to choose by, and it keeps the work linear

    def likeness(words: frozenset[str]) -> float:
        return max((len(words & other) / len(words | other) for other in changed), default=0)

    unmatched.sort(key=lambda entry: likeness(entry[1]))
    return [node for node, _ in unmatched[: len(old) - len(new)]]


def _words(node: ast.AST) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", ast.unparse(node).lower().replace("cuda", "npu")))
