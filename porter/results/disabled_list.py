"""The rows of Ascend's disabled-tests file: `"test (__main__.Class)": [reason, [tags]]`."""

import re
from functools import cache
from typing import Any

from porter.results.id_index import ASCEND_FORM
from porter.results.known_failures import Entry, Where
from porter.results.outcomes import Place
from porter.syntax.test_ids import SEPARATOR, class_and_method

# torch_npu knows two kinds of chip: these, tagged 910A, and all others, tagged A2.
_OLD = ("910A", "910P")


def read(key: str, value: Any) -> Entry | None:
    """None if torch_npu disables nothing with it."""
    match value:
        case [] | [_]:
            return None
        case [str() | None as reason, list() | str() | None as tags, *_]:
            return entry_for(key, reason or "", tags or [])
    raise ValueError(f"{key!r} has no [reason, [tags]]")


def entry_for(key: str, reason: str, tags: list[object] | str) -> Entry | None:
    only_old, only_new = "910A" in tags, "A2" in tags
    # torch_npu takes the first and last character off the second word, whatever they are.
    words = re.split(r" (?=\(__main__)", key) if "__main__" in key else key.split()
    if len(words) < 2 or words[0] != words[0].strip():
        return None
    key = f"{words[0]} ({words[1][1:-1]})"
    if (only_old and only_new) or not ASCEND_FORM.fullmatch(key) or not key.isprintable():
        return None
    # torch_npu reads any other tag as "everywhere". People have written their reasons there.
    remarks = [str(tag) for tag in ([tags] if isinstance(tags, str) else tags)]
    said = [reason, *(f"[{tag}]" for tag in remarks if tag not in ("", "910A", "A2"))]
    where = Where("everywhere", _OLD if only_old or only_new else (), only_new)
    return Entry(key, where, "skip", "other", " ".join(said).strip(), literal=key[0] in '#"<=>')


def keys_for(entry: Entry) -> list[str]:
    """A key has no file and no pattern."""
    owner, name = class_and_method(entry.test)
    if ASCEND_FORM.fullmatch(entry.test):
        return [entry.test]
    if entry.test.count(SEPARATOR) >= 2 and owner.isidentifier() and name.isidentifier():
        return [f"{name} (__main__.{owner})"]
    return []


def is_widened(entry: Entry) -> bool:
    """Whether its key disables more than the entry does."""
    is_exact = entry.action == "skip" and entry.where.chips in ((), _OLD)
    return not (is_exact and ASCEND_FORM.fullmatch(entry.test))


def value_of(entries: list[Entry]) -> list[Any]:
    """An entry of the user's own changes a listed test only if it adds a kind of chip."""
    listed = {kind for entry in entries if entry.list_name for kind in _kinds(entry.where)}
    entries = [entry for entry in entries if entry.list_name or _kinds(entry.where) - listed]
    kinds = {kind for entry in entries for kind in _kinds(entry.where)}
    reason = "; ".join(dict.fromkeys(filter(None, (entry.words for entry in entries))))
    return [reason, [kinds.pop() if len(kinds) == 1 else ""]]


@cache  # thousands of entries name a few places
def _kinds(where: Where) -> set[str]:
    """The kinds of chip on which an entry holds, on one chip at least."""
    chips = [*_OLD, *where.chips, "any other"]
    holding = [chip for chip in chips if where.holds(Place("npu", chip))]
    return {"910A" if chip.startswith(_OLD) else "A2" for chip in holding}
