"""The text of a JSON or JSONL list as rows, so that one row can change and no other byte does."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from porter.errors import PorterError

META = "_meta"
_OPENING = re.compile(r"\ufeff?\s*\{(?:\s*\n)?")
_COLON = re.compile(r"\s*:\s*")
_INDENT = re.compile(r"\s*")
_AFTER_VALUE = re.compile(r"(?:(\s*),)?(\s*\n|)")
_LINE = re.compile(r"(\s*)(\S(?:.*\S)?)(\s*\n|\s*)")


class Row(NamedTuple):
    key: str
    value: Any
    indent: str
    text: str
    before_comma: str
    ending: str  # the white space up to the end of its line


@dataclass(frozen=True)
class ListText:
    path: Path
    opening: str
    rows: list[Row]
    closing: str

    @classmethod
    def parse(cls, path: Path, text: str) -> "ListText":
        """A key that is written twice has two rows."""
        if has_lines(path):
            opening = "\ufeff" if text.startswith("\ufeff") else ""
            return cls(path, opening, list(_lines(path, text.removeprefix(opening))), "")
        if not isinstance(_parse_json(path, text.removeprefix("\ufeff")), dict):
            raise _malformed(path, 1, "it is not a JSON object")
        opening = _match(_OPENING, text, 0)[0]
        rows, at, decode = [], len(opening), json.JSONDecoder().raw_decode
        while text[start := _match(_INDENT, text, at).end()] != "}":
            key, end = decode(text, start)
            value, end = decode(text, _match(_COLON, text, end).end())
            after = _match(_AFTER_VALUE, text, end)
            rows.append(Row(key, value, text[at:start], text[start:end], after[1] or "", after[2]))
            at = after.end()
        return cls(path, opening, rows, text[at:])

    def __str__(self) -> str:
        comma = "" if has_lines(self.path) else ","
        parts = [f"{r.indent}{r.text}{r.before_comma}{comma}{r.ending}" for r in self.rows[:-1]]
        parts += [row.indent + row.text + row.ending for row in self.rows[-1:]]
        return self.opening + "".join(parts) + self.closing

    def with_rows(self, rows: list[Row]) -> "ListText":
        return replace(self, rows=rows)

    def malformed(self, row: Row, cause: str) -> PorterError:
        above = self.with_rows(self.rows[: self.rows.index(row)])
        line = (str(replace(above, closing="")) + row.indent).count("\n") + 1
        return _malformed(self.path, line, cause)

    def new_row(self, key: str, value: Any) -> Row:
        """A row that is laid out like the first one."""
        model = self._model
        text = self._dump(key, value, self._style)
        return Row(key, value, model.indent, text, model.before_comma, model.ending)

    def with_value(self, row: Row, value: Any) -> Row:
        return row._replace(value=value, text=self._dump(row.key, value, self._style))

    @cached_property
    def _model(self) -> Row:
        if has_lines(self.path):
            ending = "\r\n" if self.rows and "\r" in self.rows[0].ending else "\n"
            first = next((row for row in self.rows if row.key != META), None)
            return (first or Row("", {}, "", "", "", ""))._replace(indent="", ending=ending)
        return self.rows[0] if self.rows else Row("", {}, "  ", "", "", "\n")

    @cached_property
    def _style(self) -> dict[str, Any]:
        """The options of `json.dumps` that give the first row, or else its defaults."""
        model, is_escaped = self._model, any("\\u" in row.text for row in self.rows[:1])
        styles = [
            {"indent": indent, "separators": separators, "ensure_ascii": is_escaped}
            for indent, separators in product((None, model.indent), (None, (",", ":")))
        ]
        fitting = (s for s in styles if self._dump(model.key, model.value, s) == model.text)
        return next(fitting, styles[0])

    def _dump(self, key: str, value: Any, style: dict[str, Any]) -> str:
        if has_lines(self.path):
            return json.dumps({key: value} if key == META else {"nodeid": key, **value}, **style)
        text = json.dumps({key: value}, **style)[1:-1].strip()
        return text.replace("\n", "\r\n") if "\r" in self._model.ending else text


def has_lines(path: Path) -> bool:
    return path.suffix.lower() == ".jsonl"


def _match(pattern: re.Pattern[str], text: str, at: int) -> re.Match[str]:
    found = pattern.match(text, at)
    assert found is not None  # the text is known to be a JSON object
    return found


def _lines(path: Path, text: str) -> Iterator[Row]:
    number = 1
    for indent, line, ending in _LINE.findall(text.rstrip() and text):
        number += indent.count("\n")
        match _parse_json(path, line, number):
            case {"nodeid": str() as test, **fields}:
                yield Row(test, fields, indent, line, "", ending)
            case {"_meta": dict() as fields}:
                yield Row(META, fields, indent, line, "", ending)
            case _:
                raise _malformed(path, number, 'expected {"nodeid": "test/FILE.py::..."}')
        number += ending.count("\n")


def _parse_json(path: Path, text: str, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise _malformed(path, first_line + error.lineno - 1, error.msg) from None
    except RecursionError:
        raise _malformed(path, first_line, "it is nested too deeply") from None


def _malformed(path: Path, line: int, cause: str) -> PorterError:
    return PorterError(f"{path}:{line}: not a list of disabled tests: {cause}. Fix that line.")
