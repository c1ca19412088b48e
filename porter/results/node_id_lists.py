"""The rows of the lists of pytest node ids that Ascend's CI skips.

NAME.json    {"test/FILE.py::Class::test": {"category": ..., "reason": ..., "issue": ...}}
NAME.jsonl   a line {"_meta": ...}, and then a line {"nodeid": ...} for each test
"""

import re
from typing import Any

from porter.results import causes
from porter.results.known_failures import Entry, Where
from porter.results.list_text import META
from porter.syntax.test_ids import SEPARATOR, privateuse1_spelling

Fields = dict[str, Any]
_FIELD_ORDER = {"category": 1, "reason": 2, "issue": 3}


def read(name: str, test: str, fields: Any) -> Entry | None:
    if not isinstance(fields, dict) or not (test.startswith("test/") or test == META):
        raise ValueError(f'expected "test/FILE.py::..." and its fields, and not {test!r}')
    if test == META:
        return None
    reason, rest = fields.get("reason"), dict(fields)
    words = " ".join(reason.replace("|", "/").split()) if isinstance(reason, str) else ""
    words = re.sub(r"(?i)fails with:", "fails with", words)
    if words and words == reason:
        del rest["reason"]
    return Entry.exact(test, Where(), "skip", causes.category_of(words), words).listed_in(
        name, rest
    )


def keys_for(entry: Entry) -> list[str]:
    """Without porter, the name of an NPU class depends on the order of imports."""
    is_pattern = not entry.literal and re.search(r"[*?]", entry.test)
    names_a_test = entry.test.startswith("test/") and SEPARATOR in entry.test
    names_a_class = re.fullmatch(r"[^:]*::[A-Z]\w*", entry.test)
    if not names_a_test or is_pattern or names_a_class:
        return []
    return list(dict.fromkeys([entry.test, privateuse1_spelling(entry.test)]))


def value_of(entries: list[Entry], *, with_category: bool) -> Fields:
    entry = entries[0]
    if entry.list_name:
        fields = ({"reason": entry.words} if entry.words else {}) | entry.list_fields
    else:
        fields = {"reason": entry.reason or next(iter(entry.fails_with), "")}
        if with_category:
            fields |= {"category": entry.category, "issue": ""}
    return dict(sorted(fields.items(), key=lambda item: _FIELD_ORDER.get(item[0], 9)))
