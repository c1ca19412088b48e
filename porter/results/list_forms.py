"""The forms of Ascend's JSON lists: how a row becomes a known failure, and the other way round."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from porter.results import disabled_list, node_id_lists
from porter.results.id_index import ASCEND_FORM
from porter.results.known_failures import Entry
from porter.results.list_text import ListText, has_lines

# The types that Ascend's error_type.json explains.
_CATEGORIES = {
    "DTYPE": "dtype",
    "VALUE": "value-mismatch",
    "MEMORY": "memory",
    "NOT_SUPPORT": "missing-op",
    "HCCL": "hccl",
    "ERROR_MSG_UNMATCH": "message-mismatch",
}


class Form(NamedTuple):
    # From the list's name, a key and its value. None for a row that names no test.
    read: Callable[[str, str, Any], Entry | None]
    keys_for: Callable[[Entry], list[str]]  # for an entry of the user's own
    value_of: Callable[[list[Entry]], Any]  # for the entries of one key, the listed ones first

    def values(self, listed: Iterable[Entry], own: Iterable[Entry] = ()) -> dict[str, Any]:
        by_key = defaultdict(list)
        for entry in listed:
            by_key[entry.test].append(entry)
        for entry in own:
            for key in self.keys_for(entry):
                by_key[key].append(entry)
        return {key: self.value_of(entries) for key, entries in by_key.items()}

    def entries(self, name: str, text: ListText) -> dict[str, Entry | None]:
        """By key. As for every reader of JSON, the last row with a key is the one that counts."""
        found = {}
        for row in text.rows:
            try:
                found[row.key] = self.read(name, row.key, row.value)
            except ValueError as error:
                raise text.malformed(row, str(error)) from None
        return found


def _read_disabled(name: str, key: str, value: Any) -> Entry | None:
    entry = disabled_list.read(key, value)
    return entry and entry.listed_in(name, {})


def _read_type(name: str, key: str, value: Any) -> Entry | None:
    if not isinstance(value, dict):
        raise ValueError(f'{key!r} has no {{"TYPE": "reason"}}')
    kind = next(iter(value), "OTHER")
    entry = disabled_list.entry_for(key, "; ".join(map(str, value.values())), [])
    category = _CATEGORIES.get(kind, "other")
    return entry and replace(entry, category=category).listed_in(name, {"type": kind})


def _keys_with_a_type(entry: Entry) -> list[str]:
    has_no_type = entry.category == "other" and ASCEND_FORM.fullmatch(entry.test)
    return [] if has_no_type else disabled_list.keys_for(entry)


def _type_of(entries: list[Entry]) -> dict[str, str]:
    entry = entries[0]
    fitting = (kind for kind, category in _CATEGORIES.items() if category == entry.category)
    kind = entry.list_fields.get("type") or next(fitting, "OTHER")
    return {kind: entry.words or next(iter(entry.fails_with), "")}


DISABLED = Form(_read_disabled, disabled_list.keys_for, disabled_list.value_of)
NODE_IDS, NODE_ID_LINES = (
    Form(
        node_id_lists.read,
        node_id_lists.keys_for,
        partial(node_id_lists.value_of, with_category=with_category),
    )
    for with_category in (True, False)
)
ERROR_TYPES = Form(_read_type, _keys_with_a_type, _type_of)  # disabled_tests_type.json
LEGEND = Form(lambda *_: None, lambda _: [], lambda _: None)  # error_type.json names no test


def form_of_text(text: ListText) -> Form | None:
    """None if there is no row to tell by."""
    if has_lines(text.path):
        return NODE_ID_LINES
    if not text.rows:
        return None
    if all(row.key.isupper() and isinstance(row.value, str) for row in text.rows):
        return LEGEND
    if not isinstance(text.rows[0].value, dict):
        return DISABLED
    return ERROR_TYPES if ASCEND_FORM.fullmatch(text.rows[0].key.strip()) else NODE_IDS


def form_of_entry(entry: Entry) -> Form:
    """The form of the list that it was imported from."""
    if entry.test.startswith("test/"):
        return NODE_ID_LINES if entry.list_name.lower().endswith(".jsonl") else NODE_IDS
    return ERROR_TYPES if entry.only_describes else DISABLED
