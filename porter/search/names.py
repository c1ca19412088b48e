"""Works out what a name in a file stands for, through imports and assignments."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from porter.search.file_index import FileIndex, Import
from porter.search.query import Name

CALLED = "()"  # a part of a name: what comes before it was called
DEVICE_MODULE = ("torch", "get_device_module", CALLED)  # `torch.cuda`, on a CUDA machine
UNKNOWN = "?"  # the first part of a name that is taken from a value of unknown type

_Value = tuple[Name, int]  # what is assigned, and the offset of the assignment

_REACH = 2000  # bytes to the left of a word in which its receiver must start
_MOST_STEPS = 6  # from one alias to the next
# These read the text from right to left.
_DOT = re.compile(rb"[\s\\]*\.[\s\\]*")
_WORD = re.compile(rb"\w+")
_BRACKET = re.compile(rb"[()]")
_AS_ARGUMENT = re.compile(rb"""["']\s*,(?=[\w.]+\s*\((?:rtta[a-z]{3}|tcejbo\.)\b)""")
_CHAIN = rb"([A-Za-z_][\w.]*)"
_VALUE = re.compile(rb"[ \t]*(?::[^=\n]+)?=[ \t]*" + _CHAIN + rb"[ \t]*(\(|\r?$|#)?", re.MULTILINE)
_ANNOTATION = re.compile(rb"[ \t]*:[ \t]*" + _CHAIN + rb"[ \t]*[,)=]")
_BINDERS = (b" def ", b" class ", b" for ", b" as ")
_ANOTHER_CALL = re.compile(rb"(?:\.\w+)+\(")
_END_OF_STATEMENT = re.compile(rb"[ \t]*(?:#|\r?$)", re.MULTILINE)
_OWNERS = ("self", "cls")
_IS_SET = re.compile(rb"[ \t]*=(?!=)")
_GETATTR_OF_TORCH = re.compile(rb"\s*=\s*getattr\(torch,")


class Resolver:
    def __init__(self, source: bytes, index: FileIndex) -> None:
        self.source, self.index = source, index
        self._spoken_of: dict[str, bool] = {}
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

    def written(self, offset: int, word: str) -> Name:
        """The dotted name that ends with the word at `offset`, as it is written."""
        near = self.source[max(offset - 80, 0) : offset].rstrip()
        if not near.endswith((b".", b'"', b"'")):
            return (word,)
        left = self.source[max(offset - _REACH, 0) : offset][::-1]
        parts = [word]
        # `getattr(torch.cuda, "name")` and `patch.object(torch.cuda, "name")` name a member too.
        step = _AS_ARGUMENT.match(left) or _DOT.match(left)
        while step:
            at = step.end()
            if left.startswith(b")", at):
                parts.append(CALLED)
                at = _past_brackets(left, at)
            if not (found := _WORD.match(left, at)):
                return (UNKNOWN, *reversed(parts))
            parts.append(found[0][::-1].decode())
            step = _DOT.match(left, found.end())
        return tuple(reversed(parts))

    def meanings(self, name: Name, offset: int, steps: int = _MOST_STEPS) -> list[Name]:
        """What a written name may stand for at an offset. Its start is replaced where it can be."""
        root = name[0]
        if imported := self.imported(root, offset):
            return [(*each, *name[1:]) for each in imported]
        length = 2 if root in _OWNERS and len(name) > 2 else 1
        if steps and len(name) > length and root not in (UNKNOWN, "torch"):
            values = self._values(name[:length], offset)
            found = [
                meaning
                for value, at in values
                for meaning in self.meanings((*value, *name[length:]), at, steps - 1)
            ]
            if found:
                return found
        stars = (each.target.split(".")[:-1] for each in self._imports.get("*", ()))
        return [name, *((*module, *name) for module in stars)]

    def imported(self, root: str, offset: int) -> list[Name]:
        """What imports bind a name to. One inside a function holds only there."""
        candidates = self._imports.get(root)
        if not candidates:
            return []
        if root == "torch":
            return [(root,)]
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
        own = list(self._assigned(variable, start, end))
        if own:
            # An inner function may read a variable that is set further down.
            return [value for value in own if value[1] < offset][-1:] or own[:1]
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
                    yield self._call_from(found.end()), at
            elif before.endswith(b") as "):
                yield self._call_before(at - len(b" as ")), at
            elif (found := _ANNOTATION.match(source, after)) and b"{" not in before:
                yield (*found[1].decode().split("."), CALLED), at

    def _call_from(self, at: int) -> Name:
        """The whole of `a().b()`, given the offset after its first bracket."""
        depth = 1
        for bracket in _BRACKET.finditer(self.source, at, at + _REACH):
            depth += 1 if bracket[0] == b"(" else -1
            if depth == 0 and not _ANOTHER_CALL.match(self.source, bracket.end()):
                is_whole = _END_OF_STATEMENT.match(self.source, bracket.end())
                return self._call_before(bracket.end()) if is_whole else (UNKNOWN,)
        return (UNKNOWN,)

    def _call_before(self, end: int) -> Name:
        """The call that ends at an offset."""
        left = self.source[max(end - _REACH, 0) : end][::-1]
        at = _past_brackets(left, 0)
        if not (callee := _WORD.match(left, at)):
            return (UNKNOWN,)
        return (*self.written(end - callee.end(), callee[0][::-1].decode()), CALLED)


def _past_brackets(left: bytes, at: int) -> int:
    """In reversed text, the offset after the bracket that matches the one at `at`."""
    depth = 0
    for bracket in _BRACKET.finditer(left, at):
        depth += 1 if bracket[0] == b")" else -1
        if depth == 0:
            return bracket.end()
    return len(left)
