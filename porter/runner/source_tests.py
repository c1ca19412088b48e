"""Links the tests that pytest collects to their definitions, and to the helpers that they use."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import accumulate
from typing import Literal, NamedTuple

from porter.syntax.outline import code_of, outline, statements
from porter.syntax.running_names import source_class, source_functions
from porter.syntax.test_ids import leaf, npu_spelling, parent, without_device

_FIXTURE = re.compile(r"(set|tear)_?(up|down).*|load_tests|world_size|run|__\w+__", re.IGNORECASE)
_IMPORT = re.compile(r"\s*(?:from\s+([\w.]+)\s+)?import\s(.*)", re.DOTALL)


class Definition(NamedTuple):
    """A piece of a file. A class's text leaves out its methods."""

    kind: Literal["class", "function", "value", "import", "statement"]
    owner: str  # the name of its class, if it is a method
    name: str  # empty for a statement
    text: str

    @property
    def is_test(self) -> bool:
        return self.kind == "function" and self.name.startswith("test")


def definitions(source: bytes) -> Iterator[Definition]:
    found, code = outline(source), code_of(source)
    offsets = [0, *accumulate(map(len, found.lines))]  # `code` lacks the line ends inside strings

    def text(lines: Iterable[bytes]) -> str:
        return b"".join(lines).decode(errors="replace").replace("\r\n", "\n").strip()

    assigned = {each.start: each.names for each in found.assignments if not each.owner}
    class_lines: dict[str, list[bytes]] = defaultdict(list)
    for start, end in statements(source):
        scope = found.scopes[found.owners[start]]
        if not scope.is_class or not (bare := text([code[offsets[start] : offsets[end]]])):
            continue
        if scope.name:
            class_lines[scope.name] += found.lines[start:end]
        elif imported := _IMPORT.match(bare):
            for each in re.finditer(r"([\w.*]+)(?:\s+as\s+(\w+))?", imported[2]):
                bound = each[2] or each[1].rpartition(".")[2]
                yield Definition("import", "", bound, f"{imported[1] or ''} {each[1]}")
        elif (names := assigned.get(start)) and "." not in "".join(names):
            for name in names:
                yield Definition("value", "", name, text(found.lines[start:end]))
        else:
            yield Definition("statement", "", "", text(found.lines[start:end]))
    for name, scope in found.scopes.items():
        if not scope.is_class:
            yield Definition("function", leaf(parent(name)), leaf(name), text(found.text(name)))
        elif name:
            yield Definition("class", leaf(parent(name)), leaf(name), text(class_lines[name]))


class SourceTests:
    """The definitions of a test file."""

    def __init__(self, source: bytes) -> None:
        self.definitions = list(definitions(source))
        self._bases: dict[str, set[str]] = defaultdict(set)
        for name, scope in outline(source).scopes.items():
            if name and scope.is_class:
                self._bases[leaf(name)].update(scope.bases)
        self._tests: dict[str, list[Definition]] = defaultdict(list)
        for each in self.definitions:
            if each.is_test:
                self._tests[each.name].append(each)

    def select(self, name: str, tests: list[str]) -> list[str]:
        """The tests that `Class` or `Class::test` names, as it runs or as the source has it."""
        name = npu_spelling(name)
        owner, _, method = name.rpartition("::")
        owner, method = (leaf(owner), method) if owner or name in self._tests else (name, "")
        direct, inherited = [], []
        for test in tests:
            spelled = npu_spelling(test)
            running_class, running_method = _class_and_method(spelled)
            lineage, origins = self._lineage(running_class), self._origins(test)
            is_method = not method or any(each.name == method for each in origins)
            variant = "(_|$)" if not origins else "_(cpu|npu|meta)(_|$)"
            is_method |= bool(re.match(re.escape(method) + variant, running_method))
            own_names = (running_class, without_device(running_class), *lineage[:1])
            is_named = f"{spelled}::".startswith((f"{name}::", f"{name}["))
            if is_named or (is_method and owner in own_names):
                direct.append(test)
            elif is_method and (owner in lineage or any(o.owner == owner for o in origins)):
                inherited.append(test)
        exact = [test for test in direct if npu_spelling(test) == name]
        return exact or direct or inherited

    def users_of(self, start: Iterable[Definition]) -> Callable[[str], bool]:
        """Tells whether a test is one of these definitions, or uses one, however indirectly."""
        reached: set[Definition] = set()
        classes: set[str] = set()  # every test of these is reached
        waiting = list(start)

        def reach_class(name: str) -> None:
            if name not in classes:
                classes.add(name)
                # `instantiate_device_type_tests(TestFoo, ...)` reaches only TestFoo again.
                waiting.extend(self._mentioning.get(name, ()))

        while waiting:
            if (each := waiting.pop()) in reached:
                continue
            reached.add(each)
            users = [user for user in self._mentioning.get(each.name, ()) if user != each]
            is_fixture = bool(_FIXTURE.fullmatch(each.name))
            if each.kind == "class":
                reach_class(each.name)
            elif each.owner and not each.is_test and (is_fixture or not users):
                reach_class(each.owner)  # the harness calls it
            elif each.kind != "statement" and not is_fixture:
                waiting += users
                if each.owner and each.owner not in self._classes_with_tests:
                    reach_class(each.owner)  # such as the `forward` of a model

        def is_user(test: str) -> bool:
            origins = self._origins(test)
            owners = [*self._lineage(_class_and_method(test)[0]), *(o.owner for o in origins)]
            return not (reached.isdisjoint(origins) and classes.isdisjoint(owners))

        return is_user

    @cached_property
    def _mentioning(self) -> dict[str, list[Definition]]:
        mentioning = defaultdict(list)
        for each in self.definitions:
            # Its own name does not count, unless it is there twice, as in a call of super().
            for word in _words(each.text.replace(f"def {each.name}(", "", 1)):
                mentioning[word].append(each)
        return mentioning

    @cached_property
    def _classes_with_tests(self) -> set[str]:
        owners = {each.owner for each in self.definitions if each.is_test}
        return {name for name in self._bases if not owners.isdisjoint(self._lineage(name))}

    def _lineage(self, running_class: str) -> list[str]:
        """The class of the source that it was made from, and then that one's bases."""
        found = [own] if (own := source_class(running_class, self._bases)) else []
        for name in found:
            found += [base for base in sorted(self._bases.get(name, ())) if base not in found]
        return found

    def _origins(self, test: str) -> list[Definition]:
        """The definition with the longest name that the test's name begins with."""
        running_class, method = _class_and_method(test)
        candidates = [self._tests[name] for name in source_functions(method, self._tests)]
        lineage = self._lineage(running_class) if running_class else [""]
        for group in candidates:
            if own := [each for each in group if each.owner in lineage]:
                return own
        return candidates[0] if candidates else []  # it was copied from a template class


def _class_and_method(test: str) -> tuple[str, str]:
    *_, owner, method = ["", *test.partition("[")[0].split("::")]
    return owner, method


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))
