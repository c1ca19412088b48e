"""The lines that hand-made patches add to every file, and that the runtime layer replaces."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property

from porter.analysis.imports import bound_names
from porter.importing.apply_patch import LineChange, apply
from porter.importing.patch_reader import PatchLine
from porter.syntax import tokens
from porter.syntax.outline import lines_of, statements

# docs/reference/import.md publishes this list. <n> is any number, <parameters> those of a lambda.
STATEMENTS = (
    "import torch",
    "import torch_npu",
    "import torch_npu.testing",
    "import torch_npu._inductor",
    "from torch_npu import testing",
    "from torch_npu.contrib import transfer_to_npu",
    "from porter.runtime import npu_support",
    "from torch_npu.utils import _dynamo",
    "_dynamo.use_jit_script = True",
    "torch.cuda.get_device_capability = lambda <parameters>: (<n>, <n>)",
    'os.environ["TORCH_NPU_DEVICE_CAPABILITY"] = "<n>"',
    'torch.version.cuda = "<n>"',
    "torch._C._cuda_getCompiledVersion = lambda: <n>",
    "CUDA_VERSION = <n>",
    "torch._C._cuda_setStream = torch_npu._C._npu_setStream",
    "torch._C._cuda_setDevice = torch_npu._C._npu_setDevice",
    # The guards rule asks the NPU at each use of these. Assigning one would stop it.
    "TEST_CUDA = True",
    "TEST_MULTIGPU = True",
    "HAS_GPU = True",
    "PLATFORM_SUPPORTS_FLASH_ATTENTION = True",
    "PLATFORM_SUPPORTS_FUSED_ATTENTION = True",
)
BLANK = "blank lines, and spaces at the end of a line"
IMPORT_TORCH = STATEMENTS[0]
PREAMBLE_NAMES = {b"torch_npu", b"transfer_to_npu", b"npu_support"}


def _squeeze(statement: str) -> str:
    return "".join(statement.split()).replace("'", '"')


_PATTERNS = {
    entry: re.compile(
        re.escape(_squeeze(entry)).replace("<n>", r"[\d.]+").replace("<parameters>", r"[\w*,=]*")
    )
    for entry in STATEMENTS
}


def entry_for(text: bytes) -> str | None:
    """The entry that a top-level line is on the list under, whether live or commented out."""
    if text[:1].isspace():
        return None
    statement = _squeeze(text.decode(errors="replace").lstrip("#").partition("#")[0])
    return next((entry for entry, form in _PATTERNS.items() if form.fullmatch(statement)), None)


def needs_no_place(change: LineChange, hunk: list[PatchLine], patched: bytes) -> dict[int, str]:
    """The list's entry for each line of a change that is boilerplate wherever it would go.

    Such a change is dropped even though its hunk does not fit. Otherwise the result is empty.
    """
    if any(b'"""' in line.text or b"'''" in line.text for line in hunk):
        return {}  # it may be code inside a string
    moves_torch = any(line.sign == "+" and entry_for(line.text) == IMPORT_TORCH for line in hunk)
    entries = {}
    for line in change.removed + change.added:
        entry = entry_for(line.text) if line.text.strip() else BLANK
        if entry is None:
            return {}
        if entry == IMPORT_TORCH:
            is_needless = moves_torch and bool(re.search(rb"(?m)^import torch\s", patched))
        else:
            names = bound_names(line.text) - PREAMBLE_NAMES
            is_used = any(re.search(rb"(?<![\w.])%s\b" % name, patched) for name in names)
            is_needless = entry == BLANK or (line.sign == "+" and not is_used)
        if not is_needless:
            return {}
        entries[line.number] = entry
    return entries


def strip(source: bytes, changes: list[LineChange]) -> tuple[list[LineChange], dict[int, str]]:
    """The changes without their boilerplate, and the list's entry for each patch line dropped."""
    old, new = _ModuleStatements(source), _ModuleStatements(apply(source, changes))
    rows = dict(_rows(changes))
    added = [line for change in changes for line in change.added]
    dropped = {
        line.number: entry
        for line in added
        if (entry := entry_for(line.text)) and new.stands_alone(rows[line.number])
    }
    gone = {rows[number] for number in dropped}

    # Many patches move `import torch` up, above the boilerplate that needs it.
    moved = [
        line.number
        for change in changes
        for line in change.removed
        if line.text.rstrip() == IMPORT_TORCH.encode()
    ]
    restored = rows[moved[0]] if moved else None
    torch_dropped = False
    for line in added:
        if line.number in dropped and not line.text.startswith(b"#"):
            is_torch = dropped[line.number] == IMPORT_TORCH
            if new.is_needed(rows[line.number], gone, until=restored if is_torch else None):
                del dropped[line.number]
            else:
                torch_dropped |= is_torch
    if torch_dropped:
        dropped |= dict.fromkeys(moved, IMPORT_TORCH)

    kept = []
    for change in changes:
        for part in _without(change, dropped):
            spacing_only = _words(part.removed) == _words(part.added)
            if (
                spacing_only
                and not any(old.in_string(part.at + n + 1) for n in range(len(part.removed)))
                and not any(new.in_string(rows[line.number]) for line in part.added)
            ):
                dropped |= {line.number: BLANK for line in part.removed + part.added}
            else:
                kept.append(part)
    return kept, dropped


def _rows(changes: list[LineChange]) -> Iterator[tuple[int, int]]:
    """For each line of the patch, its line in the patched file; if removed, its change's last."""
    shift = 0
    for change in changes:
        for line in change.removed:
            yield line.number, change.at + shift + len(change.added)
        for n, line in enumerate(change.added, 1):
            yield line.number, change.at + shift + n
        shift += len(change.added) - len(change.removed)


def _without(change: LineChange, dropped: dict[int, str]) -> list[LineChange]:
    """What is left of a change. A line that is no longer removed splits it in two."""
    parts = [
        LineChange(change.at, [], [line for line in change.added if line.number not in dropped])
    ]
    for n, line in enumerate(change.removed, 1):
        if line.number in dropped:
            parts.append(LineChange(change.at + n, [], []))
        else:
            parts[-1].removed.append(line)
    return [part for part in parts if part.removed or part.added]


def _words(lines: list[PatchLine]) -> list[bytes]:
    return [line.text.rstrip() for line in lines if line.text.strip()]


class _ModuleStatements:
    """The statements of a file, by its lines, which count from 1.

    Boilerplate is mostly at the top, so the file is read only as far as it is asked about.
    """

    def __init__(self, source: bytes) -> None:
        self._source = source
        self._unread = statements(source)
        self._ends = [0]

    @cached_property
    def _lines(self) -> list[bytes]:
        return lines_of(self._source)

    def _around(self, row: int) -> tuple[int, bytes]:
        """The first line and the text of the statement that has this line."""
        while self._ends[-1] < row and (statement := next(self._unread, None)):
            self._ends.append(statement[1])
        index = min(bisect_left(self._ends, row), len(self._ends) - 1)
        first, end = self._ends[index - 1], self._ends[index]
        return first + 1, b"".join(self._lines[first:end])

    def stands_alone(self, row: int) -> bool:
        first, text = self._around(row)
        return first == row and b"\n" not in text.rstrip()

    def in_string(self, row: int) -> bool:
        text = self._around(row)[1]
        return b'"""' in text or b"'''" in text

    def is_needed(self, row: int, gone: set[int], until: int | None) -> bool:
        """Does code that stays use the name that this line binds, before anything else binds it?"""
        return any(
            self._is_used(name, row, gone, until or len(self._lines))
            for name in bound_names(self._lines[row - 1]) - PREAMBLE_NAMES
        )

    def _is_used(self, name: bytes, bound_at: int, gone: set[int], until: int) -> bool:
        mention = re.compile(rb"%b\b(?<![\w.]%b)" % (name, name))
        line, offset = 1, 0
        for found in mention.finditer(self._source):
            line, offset = line + self._source.count(b"\n", offset, found.start()), found.start()
            row, text = self._around(line)
            if row > until:
                break
            if row in gone:
                continue
            if name in bound_names(text) and not text[:1].isspace():
                # The file's own value, unlike an import, is one that the patch means to override.
                return row < bound_at and not text.startswith((b"from ", b"import "))
            code = _with_fields(text)
            if mention.search(code) and not code.lstrip().startswith(b"from "):
                return True
        return False


def _with_fields(statement: bytes) -> bytes:
    """The code of a statement, and its f-strings, since those can use a name too."""
    spans = tokens.scan(statement, 0, len(statement), tolerant=True)
    return tokens.blanked(statement, [s for s in spans if not tokens.is_formatted(statement, s[0])])
