"""Finds the definition of a test from the name under which it runs.

The names differ: `TestFoo::test_add` in the source runs as `TestFooNPU::test_add_npu_float32`.
"""

from collections import defaultdict
from collections.abc import Container

from porter.syntax.outline import ScopeTree
from porter.syntax.test_ids import join_id, leaf, parent, split_all, without_device


def source_class(running_class: str, defined: Container[str]) -> str:
    """`TestFoo` for `TestFooNPU`, and for `TestFoo_0` of `parameterized_class`. Empty if none."""
    plain = without_device(running_class)
    spellings = (running_class, plain, plain.partition("_")[0])
    return next((name for name in spellings if name in defined), "")


def source_functions(running_test: str, defined: Container[str]) -> list[str]:
    """The defined names that `test_add_npu_float32` begins with, longest first."""
    parts = running_test.split("_")
    names = ("_".join(parts[:length]) for length in range(len(parts), 0, -1))
    return [name for name in names if name in defined]


class RunningNames:
    def __init__(self, tree: ScopeTree) -> None:
        self._tree = tree
        self._definitions: dict[str, list[str]] = defaultdict(list)
        for scope in tree.tests:
            self._definitions[leaf(scope.name)].append(scope.name)

    def source_tests(self, test: str) -> list[str]:
        """`TestFoo::test_add` for `TestFooNPU::test_add_npu_float32`."""
        tree, definitions = self._tree, self._definitions
        *classes, method = split_all(test)[0]
        running_class = join_id(*classes)
        owner = source_class(running_class, tree.scopes)
        names = source_functions(method, definitions)
        is_known = owner or not running_class
        lineage = {each.name for each in tree.lineage(owner)} if is_known else set()
        for name in names:
            if any(parent(each) in lineage for each in definitions[name]):
                return [join_id(owner, name)]
        return definitions[names[0]] if names else []  # it was copied from a template class
