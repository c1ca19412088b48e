"""Finds the places in one file that use an API."""

import re
from collections.abc import Iterator

from porter.search.chains import CALLED, UNKNOWN, chain_ending_with
from porter.search.names import DEVICE_MODULE, Resolver
from porter.search.query import Name, Query, canonical, is_class
from porter.syntax.test_ids import parent

# How sure a use is. The lower, the surer.
SURE, IN_A_STRING, ON_A_VALUE = range(3)

# Many of torch's classes inherit from these, so a value of another class may still be one of them.
_BASE_CLASSES = {"Module", "Optimizer", "Tensor"}
# What the commonest functions and methods return, by their last name.
_RETURNS = {
    **dict.fromkeys(["current_stream", "default_stream"], "Stream"),
    "record_event": "Event",
    **dict.fromkeys(["tensor", "as_tensor", "make_tensor", "arange", "randint"], "Tensor"),
    **{
        f"{name}{like}": "Tensor"
        for name in ("empty", "zeros", "ones", "full", "rand", "randn")
        for like in ("", "_like")
    },
}
_DEFINED = re.compile(rb"\b(?:def|class)[ \t]+\Z")
_KEYWORD = re.compile(rb"\w+[ \t]*=(?!=)")
_BEFORE_DOCSTRING = re.compile(rb":[ \t]*(?:#[^\n]*)?\r?\n\s*[rRuU]?\Z|\A[rRuU]?\Z")


def uses(names: Resolver, query: Query) -> Iterator[tuple[str, int]]:
    """Each unit that uses the API, with how sure that is. A unit may come more than once."""
    index, sure = names.index, set()
    for word in sorted(query.words | aliases(names, query)):
        for offset in names.offsets(word):
            unit = index.unit_at(offset)
            if unit in sure:
                continue
            doubt = _doubt_at(names, query, offset, word)
            if doubt is not None:
                yield unit, doubt
            if doubt == SURE:
                sure.add(unit)


def aliases(names: Resolver, query: Query) -> set[str]:
    """The names under which the file imports the API, or a member of it."""
    words = query.words
    return {
        each.name
        for each in names.index.imports
        if not words.isdisjoint(target := tuple(each.target.split(".")))
        and each.name.isidentifier()
        and _is_under(target, query)
    }


def is_code_use(names: Resolver, offset: int) -> bool:
    """Whether the word at an offset is read: it is not imported, defined or assigned there."""
    source = names.source
    line_start = source.rfind(b"\n", 0, offset) + 1
    if _DEFINED.search(source, max(line_start, offset - 20), offset):
        return False
    if _KEYWORD.match(source, offset) and not source.endswith(b".", 0, offset):
        return False
    return not names.index.is_in_import(offset)


def _doubt_at(names: Resolver, query: Query, offset: int, word: str) -> int | None:
    source, string = names.source, names.index.span_start(offset)
    if string is None:
        if not is_code_use(names, offset):
            return None
    elif source[string] == ord("#") or _BEFORE_DOCSTRING.search(
        source[max(string - 200, 0) : string]
    ):
        return None
    written = chain_ending_with(source, offset, word)
    doubts = (_doubt(names, query, meaning, offset) for meaning in names.meanings(written, offset))
    doubt = min((each for each in doubts if each is not None), default=None)
    if string is None:
        return doubt
    return IN_A_STRING if doubt == SURE and len(written) > 1 else None


def _is_under(name: Name, query: Query) -> bool:
    """Whether a name is the API, or a member of it."""
    plain = tuple(part for part in name if part != CALLED)
    for spelling in plain, canonical(plain):
        for wanted in query.names:
            if any(spelling[:end][-len(wanted) :] == wanted for end in range(len(spelling), 0, -1)):
                return True
    return False


def _doubt(names: Resolver, query: Query, name: Name, offset: int) -> int | None:
    """How sure it is that a name is the API. None if it is not."""
    if name in query.names or _is_under(name, query):
        return SURE
    receiver, member = name[:-1], name[-1]
    owners = {wanted[:-1] for wanted in query.names if wanted[-1] == member and wanted[:-1]}
    if receiver == DEVICE_MODULE:
        return SURE if any(owner[-1] == "cuda" for owner in owners) else None
    if not (classes := {owner[-1] for owner in owners if is_class(owner[-1])}) or not receiver:
        return None
    if own_class := _own_class(names, receiver, offset):
        bases = {base for each in names.index.tree.lineage(own_class) for base in each.bases}
        return SURE if bases & classes else None
    if receiver[-1] == CALLED and len(receiver) > 1:
        callee = receiver[-2]
        if callee in _RETURNS:
            return SURE if _RETURNS[callee] in classes else None
        if is_class(callee) and not classes & _BASE_CLASSES:
            return None
    elif receiver[0] != UNKNOWN and CALLED not in receiver and names.is_imported(receiver[0]):
        return None  # a member of another module or class
    return _doubt_of_value(names, classes, offset) if query.on_values else None


def _doubt_of_value(names: Resolver, classes: set[str], offset: int) -> int | None:
    """How sure it is that a value of unknown type is of one of these classes."""
    if classes & _BASE_CLASSES:
        return ON_A_VALUE
    stretch = names.index.stretch_at(offset)
    if any(any(names.offsets(name, *stretch)) for name in classes):
        return SURE
    # A file that never speaks of streams is not likely to hold one.
    return ON_A_VALUE if any(map(names.speaks_of, classes)) else None


def _own_class(names: Resolver, receiver: Name, offset: int) -> str:
    """The class of this file that a receiver is an instance of, if it is one."""
    scopes = names.index.scopes
    if receiver in (("self",), ("cls",), ("super", CALLED)):
        name = parent(names.index.unit_at(offset))
    else:
        name = receiver[0] if receiver[1:] == (CALLED,) else ""
    return name if name in scopes and scopes[name].is_class else ""
