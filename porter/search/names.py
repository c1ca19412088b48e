"""Works out what a name in a file stands for, through imports and assignments."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from porter.search.chains import CALLED, UNKNOWN, call_before, call_from
from porter.search.file_index import FileIndex, Import
from porter.search.query import Name

DEVICE_MODULE = ("torch", "get_device_module", CALLED)  # `torch.cuda`, on a CUDA machine

_Value = tuple[Name, int]  # what is assigned, and the offset of the assignment

_MOST_STEPS = 12  # assignments that are followed for one name
_OWNERS = ("self", "cls")
_BINDERS = (b" def ", b" class ", b" for ", b" as ")
_WORD = re.compile(rb"\w")
_CHAIN = rb"([A-Za-z_][\w.]*)"
# What may follow a variable that is given a value.
_IS_SET = re.compile(rb"[ \t]*=(?!=)")
_VALUE = re.compile(rb"[ \t]*(?::[^=\n]+)?=[ \t]*" + _CHAIN + rb"[ \t]*(\(|\r?$|#)?", re.MULTILINE)
_ANNOTATION = re.compile(rb"[ \t]*:[ \t]*" + _CHAIN + rb"[ \t]*[,)=]")
_GETATTR_OF_TORCH = re.compile(rb"\s*=\s*getattr\(torch,")


class Resolver:
    def __init__(self, source: bytes, index: FileIndex) -> None:
        self.source, self.index = source, index
        self._spoken_of: dict[str, bool] = {}
        self._locals: dict[tuple[Name, int], list[_Value]] = {}
        self._attributes: dict[str, list[_Value]] = {}

    @cached_property
    def _imports(self) -> dict[str, list[Import]]:
        by_name = defaultdict(list)
        for each in self.index.imports:
            by_name[each.name.partition(".")[0]].append(each)
        return by_name

    def offsets(self, word: str, start: int = 0, end: int | None = None) -> Iterator[int]:
        """Where a whole word is in the source."""
        source, wanted = self.source, word.encode()
        at = source.find(wanted, start, end)
        while at >= 0:
            after = at + len(wanted)
            if not (_WORD.match(source, after) or (at and _WORD.match(source, at - 1))):
                yield at
            at = source.find(wanted, after, end)

    def meanings(self, name: Name, offset: int) -> list[Name]:
        """What a written name may stand for at an offset. Its start is replaced where it can be."""
        found: list[Name] = []
        waiting = [(name, offset)]
        for step, (name, offset) in enumerate(waiting):  # it grows
            root = name[0]
            length = 2 if root in _OWNERS and len(name) > 2 else 1
            is_variable = len(name) > length and root != UNKNOWN and step < _MOST_STEPS
            if imported := self.imported(root, offset):
                found += [(*each, *name[1:]) for each in imported]
            elif is_variable and (values := self._values(name[:length], offset)):
                waiting += [((*value, *name[length:]), at) for value, at in dict(values).items()]
            else:
                stars = (each.target.split(".")[:-1] for each in self._imports.get("*", ()))
                found += [name, *((*module, *name) for module in stars)]
        return found

    def imported(self, root: str, offset: int) -> list[Name]:
        """What imports bind a name to. One inside a function holds only there."""
        if root == "torch":
            return [(root,)]
        if not (candidates := self._imports.get(root)):
            return []
        here = self.index.unit_at(offset)
        by_unit = defaultdict(list)
        for each in candidates:
            unit = self.index.unit_at(each.start)
            target = root if each.name != root else each.target
            by_unit["" if self._is_outside_functions(unit) else unit].append(target)
        targets = by_unit.get(here) or by_unit[""]
        return [tuple(target.split(".")) for target in dict.fromkeys(targets)]

    def speaks_of(self, word: str) -> bool:
        """Whether the file holds a word anywhere, in any case."""
        if word not in self._spoken_of:
            self._spoken_of[word] = word.lower().encode() in self.source.lower()
        return self._spoken_of[word]

    def is_imported(self, root: str) -> bool:
        """Whether a resolved name starts with a module that the file imports."""
        return root in self._imported_roots

    @cached_property
    def _imported_roots(self) -> set[str]:
        return {"torch", *(each.target.partition(".")[0] for each in self.index.imports)}

    def is_local(self, name: str, offset: int) -> bool:
        """Whether the function around an offset has bound this name itself by then."""
        unit, start = self.index.unit_at(offset), self.index.stretch_at(offset)[0]
        for at in () if self._is_outside_functions(unit) else self.offsets(name, start, offset):
            before = self._line_before(at)
            if before.endswith(_BINDERS):
                return True
            if not before.strip() and _IS_SET.match(self.source, at + len(name)):
                return True
        return False

    def _line_before(self, offset: int) -> bytes:
        return self.source[self.source.rfind(b"\n", 0, offset) + 1 : offset]

    def is_in_header(self, offset: int) -> bool:
        """Whether an offset is in a decorator or a class attribute, where members are in scope."""
        unit, start = self.index.unit_at(offset), self.index.stretch_at(offset)[0]
        return self._is_outside_functions(unit) or b"def " not in self.source[start:offset]

    def _is_outside_functions(self, unit: str) -> bool:
        return unit not in self.index.scopes or self.index.scopes[unit].is_class

    def _values(self, variable: Name, offset: int) -> list[_Value]:
        """What a variable was last given in its function, or else anywhere that it can see."""
        start, end = self.index.stretch_at(offset)
        if (variable, start) not in self._locals:
            self._locals[variable, start] = list(self._assigned(variable, start, end))
        if own := self._locals[variable, start]:
            # An inner function may read a variable that is set further down.
            return [own[max(bisect_left(own, offset, key=lambda value: value[1]) - 1, 0)]]
        if len(variable) == 1:
            return self._outside_functions.get(variable[0], [])
        return self._attribute(variable[1])

    def _attribute(self, name: str) -> list[_Value]:
        if name not in self._attributes:
            given = [value for owner in _OWNERS for value in self._assigned((owner, name), 0, None)]
            self._attributes[name] = given + self._outside_functions.get(name, [])
        return self._attributes[name]

    @cached_property
    def _outside_functions(self) -> dict[str, list[_Value]]:
        values: dict[str, list[_Value]] = defaultdict(list)
        ends = [*self.index.starts[1:], None]
        for unit, start, end in zip(self.index.units, self.index.starts, ends, strict=True):
            if unit not in self.index.scopes:
                name = unit.rpartition("::")[2]
                values[name] += self._assigned((name,), start, end)
        return values

    def _assigned(self, variable: Name, start: int, end: int | None) -> Iterator[_Value]:
        """Each value that `x = ...`, `with ... as x` or an annotation gives it."""
        source, text = self.source, ".".join(variable)
        for at in self.offsets(text, start, end):
            before, after = self._line_before(at), at + len(text.encode())
            if not before.strip() and _GETATTR_OF_TORCH.match(source, after):
                yield DEVICE_MODULE, at
            elif not before.strip() and (found := _VALUE.match(source, after)):
                value = tuple(found[1].decode().split("."))
                if found[2] != b"(":
                    yield (UNKNOWN,) if found[2] is None else value, at
                else:
                    yield call_from(source, found.end()), at
            elif before.endswith(b") as "):
                yield call_before(source, at - len(b" as ")), at
            elif (found := _ANNOTATION.match(source, after)) and b"{" not in before:
                yield (*found[1].decode().split("."), CALLED), at
