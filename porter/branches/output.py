"""The table of branches as text and as JSON."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from shlex import quote

import msgspec

from porter.branches.states import Row
from porter.branches.table import BranchTable
from porter.quoting import one_line
from porter.syntax.test_ids import join_id
from porter.workspace.stored_diffs import shown

_LABELS = {"not-needed": "not needed", "conflict": "would conflict"}
_MOST_CODE = 48


def as_json(table: BranchTable, rows: Sequence[Row]) -> str:
    document = {"format": 1, "branches": table.branches, "rows": rows, "notes": table.notes}
    return json.dumps(msgspec.to_builtins(document), indent=2)


def as_text(table: BranchTable, rows: Sequence[Row]) -> str:
    return "\n".join(map(one_line, _lines(table, rows)))


def _lines(table: BranchTable, rows: Sequence[Row]) -> Iterator[str]:
    widths = {
        name: max([len(name), *(len(_label(row.branches[name].state)) for row in rows)])
        for name in table.branches
    }
    for file, own in groupby(rows, key=lambda row: row.file):
        yield "  ".join(name.ljust(w) for name, w in widths.items()) + f"  {file or 'any file'}"
        for row in own:
            cells = (_label(row.branches[name].state).ljust(w) for name, w in widths.items())
            yield f"{'  '.join(cells)}    {_described(row)}"
        yield ""
    for name in table.branches:
        counts = Counter(row.branches[name].state for row in table.rows)
        said = ", ".join(
            f"{count:,} {_label(state)}" for state, count in sorted(counts.items(), reverse=True)
        )
        yield f"{name}: {said or 'no hand edits and no known failures'}."
    yield from (note[0].upper() + note[1:] for note in table.notes)
    for row in sorted((row for row in rows if row.file), key=lambda row: not row.test):
        for name, cell in row.branches.items():
            if cell.state == "missing":
                target = shown(join_id(row.file, row.test))
                yield f"To bring one over, run on {name}: porter pick {quote(cell.source)} {target}"
                return


def _label(state: str) -> str:
    return _LABELS.get(state, state)


def _described(row: Row) -> str:
    if row.kind == "known-failure":
        what = "known failure"
    elif row.kind == "move-to-npu":
        what = "move_to_npu"
    else:
        code = [line[0] + line[1:].strip() for line in row.change if line[1:].strip()]
        what = next((line for line in code if line[0] == "+"), code[0] if code else "blank lines")
        what = what if len(what) <= _MOST_CODE else f"{what[: _MOST_CODE - 3]}..."
    return f"{row.test or '(module)'}: {what}" + (f"  # {row.reason}" if row.reason else "")
