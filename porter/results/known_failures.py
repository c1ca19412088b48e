"""The known failures: one line for each, so that git merges them well.

TEST | WHERE | ACTION | CATEGORY | REASON [| fails with: SIGNATURE]...
"""

import dataclasses
import heapq
import io
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from porter.errors import PorterError
from porter.results import causes, signatures
from porter.results.id_index import ASCEND_FORM, Index
from porter.results.list_versions import unused_lists
from porter.results.outcomes import FAILED, KNOWN_REASON, Place, Result
from porter.syntax.test_ids import SEPARATOR, split_all
from porter.workspace import git_attributes
from porter.workspace.files import write_atomic

NAME = "known_failures.txt"
FORMAT = 1
HEADER = f"# porter known failures, format {FORMAT}: test | where | action | category | reason"
ACTIONS = ("skip", "xfail")
CATEGORIES = (
    "missing-op",
    "dtype",
    "shape",
    "memory-format",
    "value-mismatch",
    "message-mismatch",
    "memory",
    "hccl",
    "race",
    "crash",
    "timeout",
    "simulator-limit",
    "port",
    "other",
)
_DEVICES = {"everywhere": "", "hardware": "npu", "simulator": "sim"}
_WHERE = re.compile(r"(everywhere|hardware|simulator)(?: (on|except) (\w[\w, -]*))?", re.IGNORECASE)
_HEADER = re.compile(r"# porter known failures, format (\d+)")
_FAILS_WITH = re.compile(r"(?:^|\|)\s*fails with:", re.IGNORECASE)
# For an entry that names no error: the exceptions that go with each category.
_REFUSALS = ("RuntimeError", "NotImplementedError", "TypeError", "ValueError")
_USUAL_ERRORS = {
    "missing-op": _REFUSALS,
    "dtype": (*_REFUSALS, "AssertionError"),
    "shape": _REFUSALS,
    "memory-format": (*_REFUSALS, "AssertionError"),
    "race": ("RuntimeError",),
    "value-mismatch": ("AssertionError", "Failed", "GradcheckError"),
    "message-mismatch": ("AssertionError", "Failed"),
    "memory": ("RuntimeError", "AssertionError"),
    "hccl": ("RuntimeError", "AssertionError"),
    "crash": ("RuntimeError",),
    "timeout": ("RuntimeError",),
}
_BROKEN_CODE = (
    *("NameError", "UnboundLocalError", "SyntaxError", "IndentationError"),
    *("ImportError", "ModuleNotFoundError"),
)
# How the reason of an entry from one of Ascend's lists ends: `[NAME.json: {...}]`.
LIST_TAG = re.compile(r"\[([\w.-]+\.jsonl?)(?:: (\{.*\}))?\]$", re.IGNORECASE)
LAYOUT_COMMENT = "# The layout of "
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"')


@dataclass(frozen=True)
class Where:
    """`hardware on 910B1`, `everywhere except 910A,910P`, `simulator`."""

    word: str = "everywhere"
    chips: tuple[str, ...] = ()
    excepted: bool = False

    @classmethod
    @cache  # thousands of entries name a few places
    def parse(cls, text: str) -> "Where":
        if not (found := _WHERE.fullmatch(" ".join(text.split()))):
            raise ValueError(
                f"{text!r} is no place. Write everywhere, hardware or simulator, "
                "alone or as in `hardware on 910B` or `hardware except 910A,910P`"
            )
        chips = tuple(map(short_chip, (found[3] or "").replace(",", " ").split()))
        return cls(found[1].lower(), chips, (found[2] or "").lower() == "except")

    def holds(self, place: Place) -> bool:
        if _DEVICES[self.word] not in ("", place.device):
            return False
        return not self.chips or short_chip(place.chip).startswith(self.chips) != self.excepted

    def __str__(self) -> str:
        link = "except" if self.excepted else "on"
        return f"{self.word} {link} {','.join(self.chips)}" if self.chips else self.word


def short_chip(name: str) -> str:
    return name.upper().removeprefix("ASCEND")


@dataclass(frozen=True)
class Entry:
    test: str
    where: Where
    action: str
    category: str
    reason: str
    literal: bool = False  # quoted in the file: its * and ? are not wildcards
    comments: tuple[str, ...] = field(default=(), compare=False)
    fails_with: tuple[str, ...] = ()  # the signatures of the failures that an xfail expects

    @classmethod
    def exact(
        cls,
        test: str,
        where: Where,
        action: str,
        category: str,
        reason: str,
        fails_with: tuple[str, ...] = (),
    ) -> "Entry":
        plain = test.isprintable() and test == test.strip() and not re.search(r"[|*?\\]", test)
        return cls(test, where, action, category, reason, not plain, fails_with=fails_with)

    @property
    def list_name(self) -> str:
        """The list that the entry was imported from, if any."""
        return tag[1] if (tag := LIST_TAG.search(self.reason)) else ""

    @property
    def words(self) -> str:
        """The reason without the tag of its list."""
        return " ".join(LIST_TAG.sub("", self.reason).split())

    @property
    def list_fields(self) -> dict[str, Any]:
        """What its list says of the test, and no field of the entry holds."""
        tag = LIST_TAG.search(self.reason)
        return stored_json(tag[2], str(self)) if tag and tag[2] else {}

    @property
    def only_describes(self) -> bool:
        """Whether it is from Ascend's list of error types, which disables no test."""
        return (
            self.reason.endswith("}]")
            and not self.test.startswith(("test/", "*"))
            and ("type" in self.list_fields)
        )

    def listed_in(self, name: str, fields: dict[str, Any]) -> "Entry":
        # A line ends its fields with `|`, and keeps only single spaces.
        kept = json.dumps(fields).replace("|", r"\u007c").replace("  ", r" \u0020")
        tag = f"[{name}: {kept}]" if fields else f"[{name}]"
        words = re.sub(r"(?i)(fails with):", r"\1", " ".join(self.reason.split()))
        return dataclasses.replace(self, reason=f"{words} {tag}".strip())

    @property
    def explanation(self) -> str:
        reason = LIST_TAG.sub(r"(listed in \1)", self.reason)
        reason = reason or next(iter(self.fails_with), "no reason was given")
        return f"{KNOWN_REASON} ({self.category}): {reason}"

    def expects(self, failure: Result) -> bool:
        """Whether this is the failure that the entry was written for."""
        found = signatures.of_result(failure)
        if not self.fails_with:
            return all(self._fits_category(each, failure) for each in found)
        return all(any(signatures.matches(e, each) for e in self.fails_with) for each in found)

    def covers(self, other: "Entry") -> bool:
        """Whether it does all that another entry does for the same test."""
        if self.action != other.action or self.action == "skip":
            return self.action == other.action
        if not (self.fails_with and other.fails_with):
            return self.category == other.category
        own = self.fails_with
        return all(any(e == s or signatures.matches(e, s) for e in own) for s in other.fails_with)

    def _fits_category(self, signature: str, failure: Result) -> bool:
        if signature.startswith(signatures.TEARDOWN):
            return False
        error = signatures.error_type(signature)
        if recorded := signatures.error_type(self.reason):  # triage's default reason
            return error == recorded
        if error and error in self.reason:
            return True
        category = causes.explain(dataclasses.replace(failure, outcome=FAILED))[0]
        if error in _BROKEN_CODE:
            return self.category == "port"
        usual = _USUAL_ERRORS.get(self.category)
        return category == self.category or usual is None or error in usual

    def __str__(self) -> str:
        test = json.dumps(self.test) if self.literal else self.test
        said = [self.reason, *(f"fails with: {each}" for each in self.fails_with)]
        reason = " ".join(" | ".join(filter(None, said)).split())
        return f"{test} | {self.where} | {self.action} | {self.category} | {reason}".rstrip()


class KnownFailures:
    def __init__(self, root: Path, content: bytes | None = None) -> None:
        """`content` stands in for the file, as one side of a git merge does."""
        self.path = root / NAME
        self.entries: list[Entry] = []
        self.closing_comments: list[str] = []
        if content is not None or self.path.exists():
            self._load(read_text(self.path, content))

    @cached_property
    def unused_lists(self) -> set[str]:
        """The imported lists that are for another release of torch."""
        names = {entry.list_name for entry in self.entries if not entry.test.startswith("test/")}
        return unused_lists(names, self.path.parent)

    @cached_property
    def in_force(self) -> list[Entry]:
        """The entries that a run goes by."""
        unused = self.unused_lists
        entries = [e for e in self.entries if e.list_name not in unused] if unused else self.entries
        return [entry for entry in entries if not entry.only_describes]

    @cached_property
    def _index(self) -> Index[Entry]:
        index = Index[Entry]()
        for entry in self.in_force:
            index.add(entry.test, entry, literal=entry.literal)
        return index

    @cached_property
    def _descriptions(self) -> dict[str, Entry]:
        return {entry.test: entry for entry in self.entries if entry.only_describes}

    def matching(self, test_id: str) -> list[Entry]:
        return self._index.find(test_id)

    def find(self, test_id: str, place: Place) -> Entry | None:
        """The entry that holds for a test. A skip goes before an xfail: the test may crash."""
        holding = [entry for entry in self.matching(test_id) if entry.where.holds(place)]
        entry = min(holding, key=lambda entry: entry.action, default=None)
        if entry and not entry.words and (said := self._descriptions.get(entry.test)):
            reason = f"{said.words} {entry.reason}".strip()
            return dataclasses.replace(entry, category=said.category, reason=reason)
        return entry

    def expecting(self, failure: Result) -> Entry | None:
        """The entry that expects this failure. Several may hold for one test."""
        holding = (e for e in self.matching(failure.id) if e.where.holds(failure.place))
        return next((entry for entry in holding if entry.expects(failure)), None)

    @property
    def comments(self) -> list[str]:
        return [line for entry in self.entries for line in entry.comments] + self.closing_comments

    def add(self, entries: list[Entry], *, replace: bool) -> int:
        """Save these too, and count the new ones. One for the same test and place may be there."""

        def key(entry: Entry) -> tuple[str, Where, str]:
            return entry.test, entry.where, entry.list_name

        old = set(map(key, self.entries))
        new = [entry for entry in dict.fromkeys(entries) if key(entry) not in old]
        given = {key(entry): entry for entry in entries}
        kept = [
            dataclasses.replace(given[key(entry)], comments=entry.comments)
            if replace and key(entry) in given
            else entry
            for entry in self.entries
        ]
        self.save(kept + new)
        return len(new)

    def remove(self, entries: Iterable[Entry]) -> None:
        """Save the file without these, and without the comments above them."""
        unwanted = set(entries)
        self.save([entry for entry in self.entries if entry not in unwanted])

    def save(self, entries: list[Entry], *, in_this_order: bool = False) -> None:
        """New entries are sorted in. If an old one moved, a git merge could undo its removal."""
        lines: dict[str, list[str]] = {}
        for entry in entries:
            lines.setdefault(str(entry), []).extend(entry.comments)
        old = set(lines if in_this_order else map(str, self.entries))
        ordered = heapq.merge((line for line in lines if line in old), sorted(lines.keys() - old))
        text = [HEADER, *(part for line in ordered for part in (*lines[line], line))]
        content = "\n".join([*text, *self.closing_comments, ""])
        write_atomic(self.path.resolve(), content.encode(errors="backslashreplace"), durable=True)
        git_attributes.remove_union_merge(self.path.parent)

    def _load(self, text: str) -> None:
        layouts = []  # these belong to no entry, so they must not go when one is removed
        for number, line in enumerate(text.split("\n"), 1):
            line = line.strip()
            try:
                if header := _HEADER.match(line):
                    if int(header[1]) > FORMAT:
                        raise ValueError("a later porter wrote this. Upgrade porter")
                elif line.startswith(LAYOUT_COMMENT) and line.endswith("}"):
                    layouts.append(line)
                elif line.startswith("#"):
                    self.closing_comments.append(line)
                elif line:
                    self.entries.append(_parse(line, tuple(self.closing_comments)))
                    self.closing_comments.clear()
            except ValueError as error:
                raise PorterError(f"{self.path}:{number}: {error}.") from None
        self.closing_comments += layouts


def stored_json(text: str, line: str) -> dict[str, Any]:
    try:
        return dict(json.loads(text))
    except (ValueError, TypeError):
        raise PorterError(f"the JSON in this line of {NAME} is damaged: {line[:300]}") from None


def read_text(path: Path, content: bytes | None = None, *, as_it_is: bool = False) -> str:
    """`as_it_is` keeps a byte order mark and the line ends."""
    try:
        data = path.read_bytes() if content is None else content
        if as_it_is:
            return data.decode()
        return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise PorterError(f"{path}:{line}: this is not UTF-8. Save the file as UTF-8.") from None


def _parse(line: str, comments: tuple[str, ...]) -> Entry:
    if line.startswith(("<<<<<<<", "=======", ">>>>>>>", "|||||||")):
        raise ValueError("a merge conflict is not resolved. Run `porter regen`")
    quoted = _QUOTED.match(line)
    fields = [part.strip() for part in line[quoted.end() if quoted else 0 :].split("|", 4)]
    if len(fields) != 5 or (quoted and fields[0]):
        raise ValueError("expected five fields: test | where | action | category | reason")
    test, where, action, category, reason = fields
    if quoted:
        test = json.loads(quoted[0])
    elif not ASCEND_FORM.fullmatch(test):
        parts, parameters = split_all(test.removeprefix("generated/"))
        test = SEPARATOR.join(map(str.strip, parts)) + parameters
    if not ASCEND_FORM.fullmatch(test) and not test.startswith(("test/", "*")):
        raise ValueError(
            f"{test!r} names no test. Write test/FILE.py::Class::test, a pattern with * and ?, "
            "or `test (__main__.Class)`"
        )
    place = Where.parse(where)
    action, category = action.lower(), category.lower().replace(" ", "-")
    if action not in ACTIONS:
        raise ValueError(f"the action is {action!r}. Write skip or xfail")
    if category not in CATEGORIES:
        raise ValueError(f"the category is {category!r}. Write one of {', '.join(CATEGORIES)}")
    reason, *fails_with = (part.strip() for part in _FAILS_WITH.split(reason))
    if not all(fails_with):
        raise ValueError("no error follows `fails with:`. Write one, such as RuntimeError")
    return Entry(test, place, action, category, reason, bool(quoted), comments, tuple(fails_with))
