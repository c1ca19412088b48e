"""Finds the definition of a test from the name under which it runs."""

import re
from collections import defaultdict

from porter.syntax.outline import ScopeTree, leaf, parent

_DEVICE_SUFFIX = re.compile(r"(CPU|NPU|META|PRIVATEUSE1)$")


class RunningNames:
    def __init__(self, tree: ScopeTree) -> None:
        self._tree = tree
        self._definitions: dict[str, list[str]] = defaultdict(list)
        for scope in tree.tests:
            self._definitions[leaf(scope.name)].append(scope.name)

    def source_class(self, name: str) -> str:
        """`TestFoo` for `TestFooNPU`."""
        return name if name in self._tree.scopes else _DEVICE_SUFFIX.sub("", name)

    def source_tests(self, test: str) -> list[str]:
        """`TestFoo::test_add` for `TestFooNPU::test_add_npu_float32`."""
        tree, definitions = self._tree, self._definitions
        owner, _, method = test.partition("[")[0].rpartition("::")
        owner = self.source_class(owner)
        parts = method.split("_")
        names = ["_".join(parts[:length]) for length in range(len(parts), 0, -1)]
        names = [name for name in names if name in definitions]
        lineage = {each.name for each in tree.lineage(owner)} if owner in tree.scopes else set()
        for name in names:
            if any(parent(each) in lineage for each in definitions[name]):
                return [f"{owner}::{name}".removeprefix("::")]
        return definitions[names[0]] if names else []  # it was copied from a template class
