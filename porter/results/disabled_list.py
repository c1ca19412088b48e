"""From and to Ascend's disabled-tests JSON: `{"test (__main__.Class)": [reason, [tags]]}`."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from porter.results.id_index import ASCEND_FORM
from porter.results.known_failures import Entry, Where, read_text
from porter.results.node_id_lists import malformed, parse_json
from porter.results.outcomes import Place
from porter.syntax.test_ids import SEPARATOR, class_and_method

# torch_npu knows two kinds of chip: these, tagged 910A, and all others, tagged A2.
_OLD = ("910A", "910P")


@dataclass
class ExportedList:
    tests: dict[str, tuple[str, list[str]]] = field(default_factory=dict)
    widened: int = 0
    left_out: list[Entry] = field(default_factory=list)

    def to_json(self) -> bytes:
        lines = [f"\n  {json.dumps(key)}: {json.dumps(value)}" for key, value in self.tests.items()]
        return ("{" + ",".join(lines) + "\n}\n").encode()


def load(path: Path) -> tuple[list[Entry], list[str]]:
    """The entries, and the keys with which torch_npu disables nothing."""
    text = read_text(path)
    content = parse_json(path, text)
    if not isinstance(content, dict):
        raise malformed(path, 1, "it is not a JSON object")
    entries, idle = [], []
    for key, value in content.items():
        match value:
            case [] | [_]:
                idle.append(key)
            case [str() | None as reason, list() | str() | None as tags, *_]:
                if entry := entry_for(key, reason or "", tags or []):
                    entries.append(entry)
                else:
                    idle.append(key)
            case _:
                line = text.count("\n", 0, max(0, text.find(json.dumps(key)))) + 1
                raise malformed(path, line, f"{key!r} has no [reason, [tags]]")
    return entries, idle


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


def export(entries: list[Entry]) -> ExportedList:
    """The JSON has no files, patterns or expected failures, and only two kinds of chip."""
    exported = ExportedList()
    by_key = defaultdict(list)
    for entry in entries:
        owner, name = class_and_method(entry.test)
        if entry.where.word == "simulator":
            continue
        if ASCEND_FORM.fullmatch(entry.test):
            by_key[entry.test].append(entry)
            exported.widened += entry.action == "xfail" or entry.where.chips not in ((), _OLD)
        elif entry.test.count(SEPARATOR) >= 2 and owner.isidentifier() and name.isidentifier():
            by_key[f"{name} (__main__.{owner})"].append(entry)
            exported.widened += 1
        else:
            exported.left_out.append(entry)
    for key in sorted(by_key):
        kinds = {kind for entry in by_key[key] for kind in _kinds(entry.where)}
        reason = "; ".join(dict.fromkeys(entry.reason for entry in by_key[key] if entry.reason))
        exported.tests[key] = reason, [kinds.pop() if len(kinds) == 1 else ""]
    return exported


def _kinds(where: Where) -> set[str]:
    """The kinds of chip on which an entry holds, on one chip at least."""
    chips = [*_OLD, *where.chips, "any other"]
    holding = [chip for chip in chips if where.holds(Place("npu", chip))]
    return {"910A" if chip.startswith(_OLD) else "A2" for chip in holding}
