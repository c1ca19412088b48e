"""Links the name under which a test runs to its definition.

The names differ: `TestFoo::test_add` in the source runs as `TestFooNPU::test_add_npu_float32`.
"""

from collections import defaultdict

from porter.syntax.outline import ScopeTree
from porter.syntax.test_ids import (
    class_and_method,
    join_id,
    leaf,
    npu_spelling,
    parent,
    with_parents,
    without_device,
)


class RunningNames:
    def __init__(self, tree: ScopeTree) -> None:
        self._tree = tree
        self._definitions: dict[str, list[str]] = defaultdict(list)
        for scope in tree.tests:
            self._definitions[leaf(scope.name)].append(scope.name)

    def source_class(self, running_class: str) -> str:
        """`TestFoo` for `TestFooNPU`, and for `TestFoo_0` of `parameterized_class`, or empty."""
        plain = without_device(running_class)
        spellings = (running_class, plain, plain.partition("_")[0])
        return next((name for name in spellings if name in self._tree.classes), "")

    def lineage(self, test: str) -> list[str]:
        """The class of the source that a running test's class was made from, and its bases."""
        if not (running_class := class_and_method(test)[0]):
            return [""]
        owners = self._tree.classes.get(self.source_class(running_class), ())
        return [base.name for owner in owners for base in self._tree.lineage(owner.name)]

    def definitions(self, test: str) -> list[str]:
        """The functions with the longest name that the test's name begins with."""
        parts, lineage = class_and_method(test)[1].split("_"), self.lineage(test)
        names = ("_".join(parts[:length]) for length in range(len(parts), 0, -1))
        groups = [self._definitions[name] for name in names if name in self._definitions]
        own = ([each for each in group if parent(each) in lineage] for group in groups)
        # A test with no definition in its own classes was copied from a template class.
        return next(filter(None, own), groups[0] if groups else [])

    def source_tests(self, test: str) -> list[str]:
        """`TestFoo::test_add` for `TestFooNPU::test_add_npu_float32`, also if it is inherited."""
        found, lineage = self.definitions(test), self.lineage(test)
        if found and parent(found[0]) in lineage:
            return [join_id(lineage[0], leaf(found[0]))]
        return found

    def select(self, name: str, tests: list[str]) -> list[str]:
        """The tests that `Class` or `Class::test` names, as it runs or as the source has it."""
        name = npu_spelling(name)
        is_class = not parent(name) and name not in self._definitions
        owner, method = (name, "") if is_class else (leaf(parent(name)), leaf(name))
        direct, inherited = [], []
        for test in tests:
            spelled = npu_spelling(test)
            running_class, running_method = class_and_method(spelled)
            lineage, definitions = [*map(leaf, self.lineage(test))], self.definitions(test)
            # `test_add_npu` may be a variant of `test_add` even if it is defined too.
            device = running_class.removeprefix(without_device(running_class)).lower()
            is_method = (
                method in ("", running_method, *map(leaf, definitions))
                or f"{running_method}_".startswith(f"{method}_{device}_")
                or (not definitions and running_method.startswith(f"{method}_"))
            )
            own_names = (running_class, without_device(running_class), *lineage[:1])
            if name in with_parents(spelled) or (is_method and owner in own_names):
                direct.append(test)
            elif is_method and owner in (*lineage, *(leaf(parent(d)) for d in definitions)):
                inherited.append(test)
        exact = [test for test in direct if npu_spelling(test) == name]
        return exact or direct or inherited
