"""What the known failures cannot say of an imported list, kept in one comment among them.

With it, the list can be written again where there is no file to take the layout from. It holds
the list cut down to its first row, its last row, and each row that no entry would give back.
"""

import json
from collections import Counter, defaultdict
from typing import Any

import msgspec
from msgspec import Struct

from porter.errors import PorterError
from porter.results.known_failures import LAYOUT_COMMENT, NAME, KnownFailures, stored_json
from porter.results.list_text import META, ListText, Row, has_lines


class Layout(Struct):
    text: str
    after: list[str]  # for each row of `text`, the nearest test above it that is not in `text`

    @classmethod
    def of(cls, text: ListText, values: dict[str, Any]) -> "Layout":
        """`values` is what the list's entries give."""
        counts = Counter(row.key for row in text.rows)
        rows, after, above = [], [], ""
        for number, row in enumerate(text.rows):
            is_usual = counts[row.key] == 1 and row.key in values
            # The first test is the model for the others, and it may follow `_meta`.
            is_inner = number > has_lines(text.path) and number < len(text.rows) - 1
            if is_inner and is_usual and row == text.new_row(row.key, values[row.key]):
                above = row.key
            else:
                rows.append(row)
                after.append(above)
        return cls(str(text.with_rows(rows)), after)

    def filled(self, text: ListText, values: dict[str, Any]) -> ListText:
        """The whole list, from the parsed `text` and the values of the tests that it lacks."""
        below: dict[str, list[Row]] = defaultdict(list)
        above = ""
        for row, key in zip(text.rows, self.after, strict=False):
            above = key if key in values else above
            below[above].append(row)
        last = [below[above].pop()] if below[above] and len(text.rows) > 1 else []
        rows = below[""]
        for key, value in values.items():
            rows += [text.new_row(key, value), *below[key]]
        return text.with_rows(rows + last)


def _comment_starts(name: str) -> tuple[str, str]:
    """The second is that of porter 0.2 and earlier, which kept only `_meta`."""
    return f"{LAYOUT_COMMENT}{name}: ", f"# The first line of {name}: "


def store(known: KnownFailures, name: str, layout: Layout) -> None:
    """Have the next save hold this layout, in the place of the list's earlier one."""
    starts, comments = _comment_starts(name), known.closing_comments
    at = next((n for n, line in enumerate(comments) if line.startswith(starts)), len(comments))
    others = [line for line in comments if not line.startswith(starts)]
    others.insert(at, starts[0] + json.dumps(msgspec.to_builtins(layout)))
    known.closing_comments = others


def load(known: KnownFailures, name: str) -> Layout | None:
    start, meta_start = _comment_starts(name)
    for line in reversed(known.comments):
        if line.startswith(start):
            try:
                return msgspec.convert(stored_json(line.removeprefix(start), line), Layout)
            except msgspec.ValidationError:
                raise PorterError(
                    f"the layout of {name} in {NAME} is damaged. Import the list again."
                ) from None
    for line in known.comments:
        if line.startswith(meta_start):
            meta = json.dumps({META: stored_json(line.removeprefix(meta_start), line)})
            return Layout(meta + "\n", [""])
    return None
