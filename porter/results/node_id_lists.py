"""From and to the lists of pytest node ids that Ascend's CI skips.

    NAME.json    {"test/FILE.py::Class::test": {"category": ..., "reason": ..., "issue": ...}}
    NAME.jsonl   a line {"_meta": ...}, and then a line {"nodeid": ...} for each test

An imported entry ends in `[NAME: FIELDS]`, so that it goes back to its list unchanged.
"""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from porter.errors import PorterError
from porter.results import causes
from porter.results.known_failures import LIST_TAG, Entry, Where, read_text
from porter.syntax.test_ids import SEPARATOR, privateuse1_spelling

Fields = dict[str, Any]
META = "_meta"
_META_COMMENT = "# The first line of {}: "
_FIELD_ORDER = {"nodeid": 0, "category": 1, "reason": 2, "issue": 3}


def parse_json(path: Path, text: str, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise malformed(path, first_line + error.lineno - 1, error.msg) from None
    except RecursionError:
        raise malformed(path, first_line, "it is nested too deeply") from None


def malformed(path: Path, line: int, cause: str) -> PorterError:
    return PorterError(f"{path}:{line}: not a list of disabled tests: {cause}. Fix that line.")


def read(path: Path) -> dict[str, Fields] | None:
    """The fields of each node id, and of `_meta`. None if the file is a JSON of another kind."""
    text = read_text(path)
    if path.suffix.lower() == ".jsonl":
        return dict(_read_lines(path, text))
    content = parse_json(path, text)
    if not isinstance(content, dict) or not any(isinstance(v, dict) for v in content.values()):
        return None
    for key, fields in content.items():
        if not isinstance(fields, dict) or not (key.startswith("test/") or key == META):
            line = text.count("\n", 0, max(0, text.find(json.dumps(key)))) + 1
            raise malformed(path, line, f'expected "test/FILE.py::...": {{...}} and not {key!r}')
    return content


def _read_lines(path: Path, text: str) -> Iterable[tuple[str, Any]]:
    for number, line in enumerate(text.split("\n"), 1):
        match parse_json(path, line, number) if line.strip() else None:
            case None:
                pass
            case {"nodeid": str() as test, **fields} if test.startswith("test/"):
                yield test, fields
            case {"_meta": dict() as fields}:
                yield META, fields
            case _:
                raise malformed(path, number, 'expected {"nodeid": "test/FILE.py::..."}')


def as_entries(name: str, tests: dict[str, Fields]) -> list[Entry]:
    name = _plain(name)
    return [_entry(name, test, fields) for test, fields in tests.items() if test != META]


def meta_comment(name: str, tests: dict[str, Fields]) -> dict[str, str]:
    """How the comment that keeps `_meta` in the known failures begins, and the rest of it."""
    return {_META_COMMENT.format(_plain(name)): json.dumps(tests[META])} if META in tests else {}


def _plain(name: str) -> str:
    return re.sub(r"[^\w.-]", "_", name)


def _entry(name: str, test: str, fields: Fields) -> Entry:
    reason, rest = fields.get("reason"), dict(fields)
    words = " ".join(reason.replace("|", "/").split()) if isinstance(reason, str) else ""
    words = re.sub(r"(?i)fails with:", "fails with", words)
    if words and words == reason:
        del rest["reason"]
    # A line of the known failures ends its fields with `|`, and keeps only single spaces.
    kept = json.dumps(rest).replace("|", r"\u007c").replace("  ", r" \u0020")
    tag = f"[{name}: {kept}]" if rest else f"[{name}]"
    said = f"{words} {tag}".strip()
    return Entry.exact(test, Where(), "skip", causes.category_of(words), said)


def export(name: str, entries: list[Entry], comments: list[str]) -> dict[str, Fields]:
    """The entries that came from this list, and those of no list that name a single test.

    If none came from a list of this name, those from any list with the same suffix are taken.
    """
    name, suffix = _plain(name), Path(name).suffix.lower()
    sources = {entry.list_name for entry in entries if entry.list_name.lower().endswith(suffix)}
    sources = {name} if name in sources else sources
    tests: dict[str, Fields] = {}
    for source in sorted(sources):
        start = _META_COMMENT.format(source)
        for comment in comments:
            if comment.startswith(start):
                tests[META] = _stored_json(comment.removeprefix(start), comment)
    for entry in entries:
        if entry.list_name in sources:
            tests[entry.test] = _fields(entry)
    for entry in entries:
        if not entry.list_name and fits(entry):
            fields = {"reason": entry.reason or next(iter(entry.fails_with), "")}
            if suffix == ".json":
                fields |= {"category": entry.category, "issue": ""}
            for test in entry.test, privateuse1_spelling(entry.test):
                tests.setdefault(test, fields)
    if "total_entries" in tests.get(META, ()):
        tests[META]["total_entries"] = len(tests) - 1
    return tests


def fits(entry: Entry) -> bool:
    """Whether a node id can stand for the entry on hardware."""
    is_pattern = not entry.literal and re.search(r"[*?]", entry.test)
    names_a_test = entry.test.startswith("test/") and SEPARATOR in entry.test
    names_a_class = re.fullmatch(r"[^:]*::[A-Z]\w*", entry.test)
    return entry.where.word != "simulator" and names_a_test and not (is_pattern or names_a_class)


def _fields(entry: Entry) -> Fields:
    tag = LIST_TAG.search(entry.reason)
    assert tag is not None
    reason = entry.reason[: tag.start()].strip()
    return ({"reason": reason} if reason else {}) | _stored_json(tag[2] or "{}", str(entry))


def _stored_json(text: str, line: str) -> Fields:
    try:
        return dict(json.loads(text))
    except (ValueError, TypeError):
        raise PorterError(
            f"the JSON in this line of the known failures is damaged: {line}"
        ) from None


def render(path: Path, tests: dict[str, Fields]) -> bytes:
    """Tests keep the order and the line ends that the file has, so that its diff is small."""
    before = (read(path) or {}) if path.exists() and path.stat().st_size else {}
    order = [test for test in dict.fromkeys([META, *before, *sorted(tests)]) if test in tests]
    if path.suffix.lower() == ".jsonl":
        rows = (
            {META: tests[t]} if t == META else _sorted({"nodeid": t, **tests[t]}) for t in order
        )
        text = "".join(_dump(row) + "\n" for row in rows)
    else:
        lines = [f"\n    {_dump(test)}: {_dump(_sorted(tests[test]))}" for test in order]
        text = "{" + ",".join(lines) + "\n}\n"
    if before and b"\r\n" in path.read_bytes():
        text = text.replace("\n", "\r\n")
    return text.encode(errors="backslashreplace")


def _sorted(fields: Fields) -> Fields:
    return dict(sorted(fields.items(), key=lambda item: _FIELD_ORDER.get(item[0], 9)))


def _dump(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
