"""Takes out the edits that only do, in another spelling, what a rule has done."""

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from porter.analysis import guards, skips
from porter.analysis.conditions import Conditions
from porter.analysis.imports import bound_names
from porter.importing.changed_part import PLACEHOLDER, ChangedPart
from porter.patching.edits import Edit, changes, splice
from porter.patching.hand_edits import positions
from porter.syntax import tokens
from porter.syntax.outline import lines_of, statements
from porter.syntax.source import Source

# docs/reference/import.md publishes these: what a patch may say, and what the rules say for it.
SPELLINGS = {
    "torch_npu.npu": "torch.npu",
    "torch.npu.is_available()": "npu_support.TEST_NPU",
    "TEST_PRIVATEUSE1": "npu_support.TEST_NPU",
    "TEST_NPU": "npu_support.TEST_NPU",
    "onlyPRIVATEUSE1": "npu_support.onlyNPU",
    "onlyNPU": "npu_support.onlyNPU",
    "dtypesIfPRIVATEUSE1": "npu_support.dtypesIfNPU",
}
_SPELLINGS = [
    (re.compile(rb"(?<![\w.])%b(?!\w)" % re.escape(old).encode()), new.encode())
    for old, new in {**SPELLINGS, "npu_support.HAS_NPU": "npu_support.TEST_NPU"}.items()
]
_GUARD_NAMES = {name.encode() for name in (*guards.TWINS, *SPELLINGS) if name.isidentifier()}
_AS_GUARD = {old.encode(): f"npu_support.{new}".encode() for old, new in guards.TWINS.items()}
_NEEDS_AN_NPU = re.compile(rb"@npu_support\.(requires_npu(\(\))?|onlyNPU|requires_hccl\(.*\))")
_SKIP = re.compile(rb"@[\w.]*?(?:%b)\(" % "|".join(skips.IF | skips.UNLESS).encode())


def without_covered(upstream: bytes, ruled: bytes, ported: bytes) -> bytes:
    """`ported`, which is the rules' port of a patched file, put back to `ruled` where it can be."""
    part = ChangedPart(ruled, ported)
    old = _split(part.old)
    touched = _changed_by_rules(old, upstream)
    spelled = _respelled(old, _split(part.new), touched)
    new = _put_back(old, spelled, lambda was, now: _same_on_an_npu(old, was, spelled[now], touched))

    @cache
    def unused() -> set[bytes]:
        """A guard's import can go only once its uses have."""
        whole = _split(part.whole(b"".join(new)))
        code = b"".join(each for each in whole if not _is_import(each) and not _is_comment(each))
        return _GUARD_NAMES.difference(re.findall(rb"(?<![\w.])\w+", code))

    def is_needless(was: slice, now: slice) -> bool:
        names = _imports_that_differ(old[was], new[now])
        return bool(names) and names <= _GUARD_NAMES and names <= unused()

    return part.whole(b"".join(_put_back(old, new, is_needless)))


def _changed_by_rules(ported: list[bytes], upstream: bytes) -> set[bytes]:
    lines = set(lines_of(upstream))
    unlike = (part for part in set(ported) if part not in lines and PLACEHOLDER not in part)
    return {part for part in unlike if not lines.issuperset(lines_of(part))}


def _split(source: bytes) -> list[bytes]:
    lines = lines_of(source)
    return list(filter(None, (b"".join(lines[first:end]) for first, end in statements(source))))


def _diff(old: Sequence[bytes], new: Sequence[bytes]) -> Iterator[tuple[slice, slice]]:
    """Where two lists of statements differ."""
    numbers: dict[bytes, bytes] = {}
    sides = (
        [numbers.setdefault(part, b"%d\n" % len(numbers)) for part in side] for side in (old, new)
    )
    for edit, at in positions(changes(*sides)):
        yield slice(edit.start, edit.end), slice(at, at + len(edit.lines))


def _respelled(old: list[bytes], new: list[bytes], ruled: set[bytes]) -> list[bytes]:
    """`new`, with the rules' own wording for each statement that says the same."""
    result = list(new)
    for was, now in _diff(old, new):
        wording = {_key(part): part for part in old[was] if part in ruled}
        result[now] = [wording.get(_key(part), part) for part in new[now]]
    return result


def _put_back(
    old: list[bytes], new: list[bytes], same: Callable[[slice, slice], bool]
) -> list[bytes]:
    needless = ((was, now) for was, now in _diff(old, new) if same(was, now))
    return splice(new, (Edit(now.start, now.stop, tuple(old[was])) for was, now in needless))


def _same_on_an_npu(old: list[bytes], was: slice, now: list[bytes], ruled: set[bytes]) -> bool:
    """Whether an edit only takes out guards that an NPU passes, or leaves old code in comments."""
    near = old[max(was.start - 1, 0) : was.stop + 1]
    code = _words(b"".join(old[was] or [part for part in near if part in ruled]))
    now = [part for part in now if not (_is_comment(part) and _is_copy(part, code))]
    if not ruled.intersection(old[was] or near):
        return False
    following = next((old[n] for n in range(was.stop, len(old)) if not _is_idle(old[n])), b"")
    wanted = [_key(part) for part in now if part.strip()]
    return list(_unguarded([p for p in old[was] if p.strip()], following, ruled)) == wanted


def _unguarded(block: list[bytes], following: bytes, ruled: set[bytes]) -> Iterator[bytes]:
    """The keys of these statements, as they come to on a machine with an NPU."""
    at = 0
    while at < len(block):
        statement, end = block[at], at + 1
        while end < len(block) and _indent(block[end]) > _indent(statement):
            end += 1
        after = (block[end : end + 1] or [following])[0]
        code = _spelled(statement) if statement in ruled else b""
        alone = _indent(after) <= _indent(statement) and not re.match(rb"\s*el(se|if)\b", after)
        if _always_passes(code):
            at += 1
        elif (
            code.startswith(b"if ")
            and alone
            and end > at + 1
            and (taken := _truth(code)) is not None
        ):
            by = _indent(block[at + 1]) - _indent(statement)
            yield from (_key(part[by:]) for part in block[at + 1 : end] if taken)
            at = end
        else:
            yield _key(statement)
            at += 1


def _always_passes(decorator: bytes) -> bool:
    if _SKIP.match(decorator):
        return _truth(decorator) is False
    return bool(_NEEDS_AN_NPU.fullmatch(decorator.partition(b"#")[0].strip()))


def _truth(code: bytes) -> bool | None:
    """The condition of an `if` or a skip, where it asks only whether there is an NPU."""
    code = code.replace(b"IS_LINUX and ", b"")  # torch_npu runs nowhere else
    with suppress(SyntaxError, ValueError, IndexError, AttributeError):
        source = Source(code[1:] if code.startswith(b"@") else code + b"\n pass")
        node: Any = source.tree.body[0]
        condition = node.test if isinstance(node, ast.If) else skips.condition(node.value)
        asked = re.findall(r"npu_support\.(\w+)", ast.unparse(condition)) if condition else ()
        if condition and set(asked) == {"TEST_NPU"}:
            return Conditions(source).truth(condition)
    return None


def _imports_that_differ(old: list[bytes], new: list[bytes]) -> set[bytes]:
    """The names whose imports an edit adds or removes, if that is all it does."""

    def imported(block: list[bytes]) -> set[tuple[bytes, bytes]]:
        return {(part.split()[1], name) for part in block for name in bound_names(part)}

    old, new = ([part for part in block if part.strip()] for block in (old, new))
    if not all(map(_is_import, old + new)):
        return set()
    return {name for _, name in imported(old) ^ imported(new)}


def _spelled(statement: bytes) -> bytes:
    for pattern, spelling in _SPELLINGS:
        statement = pattern.sub(spelling, statement)
    return statement.strip()


def _key(statement: bytes) -> bytes:
    """The same for statements that differ in spelling, quotes, layout, or a comment of old code."""
    found = tokens.split(_spelled(statement))
    code = _words(b"".join(token for token in found if not _is_comment(token)))
    is_skip = _SKIP.match(statement.strip())  # its reason is prose
    parts = []
    for token in found:
        if len(token) > 1 and token[:1] in b"\"'":
            quote = 3 if len(token) >= 6 and token[:3] in (b'"""', b"'''") else 1
            text = token[quote:-quote]
            parts.append(b'"%b"' % (text.lower() if is_skip else text))
        elif not _is_comment(token):
            parts.append(token)
        elif not _is_copy(token, code):
            parts.append(b"#" + _words(token))  # whether it says NPU depends on the code near it
    return b"%d %b" % (_indent(statement), b" ".join(parts))


def _words(text: bytes) -> bytes:
    """Text with no trace of layout, or of whether the rules have been over it."""
    text = re.sub(rb"npu_support\.\w+|\w+", lambda word: _AS_GUARD.get(word[0], word[0]), text)
    return (
        re.sub(rb"""[\s#"']""", b"", text)
        .lower()
        .replace(b"cuda", b"npu")
        .replace(b"nccl", b"hccl")
    )


def _is_copy(comment: bytes, code: bytes) -> bool:
    """Whether a comment holds nothing but a piece of this code."""
    return _is_comment(comment) and _words(comment) in code and bool(re.search(rb"[(@=:]", comment))


def _indent(statement: bytes) -> int:
    return len(statement) - len(statement.lstrip())


def _is_comment(statement: bytes) -> bool:
    return statement.lstrip().startswith(b"#")


def _is_idle(statement: bytes) -> bool:
    return not statement.strip() or _is_comment(statement)


def _is_import(statement: bytes) -> bool:
    return statement.lstrip().startswith((b"from ", b"import "))
