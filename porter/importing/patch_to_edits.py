"""Turns what a hand-made patch does to one file into hand edits on the rules' output."""

import re

from msgspec import Struct, field
from msgspec.structs import replace

from porter.errors import PorterError
from porter.importing import boilerplate
from porter.importing.apply_patch import (
    LineChange,
    PlacedHunk,
    apply,
    fitting,
    place,
    without_syntax_errors,
)
from porter.importing.changed_part import ChangedPart
from porter.importing.line_accounting import (
    BOILERPLATE,
    CONFLICT,
    KEPT,
    UPSTREAM,
    LineResult,
    account,
)
from porter.importing.patch_reader import FilePatch
from porter.importing.redundant_edits import without_covered
from porter.patching.edits import blob_id
from porter.rewrite.engine import port
from porter.rewrite.model import Port
from porter.rewrite.passes.preamble import SUPPORT
from porter.syntax.compile_errors import CompileError, syntax_error
from porter.syntax.outline import lines_of
from porter.workspace.rule_options import Options

_CUDA_STRING = re.compile(rb"""(?<=["'])cuda(?=[:"'])""")
_STRINGS = re.compile(rb"""(?:["']\w+["'],? *)+""")
_COMPARES = re.compile(rb"[=!]=|\bin\b|startswith|assert")
_NPU = re.compile(rb"(?<![a-z])npu\b")
_MASK = b"cu_as_written_da"


class Translation(Struct):
    patched: bytes  # as `patch` would leave it, for a later patch to the same file
    base: bytes = b""  # the rules' output, which the hand edits are made on
    final: bytes = b""
    preamble: bool = False
    lines: list[LineResult] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    conflicts: list[tuple[PlacedHunk, LineChange]] = field(default_factory=list)


class RuleRunner:
    """Runs the rules on the texts of one file, and on no text twice."""

    def __init__(self, path: str, options: Options, known: dict[bytes, Port] | None = None) -> None:
        self.path, self.options = path, options
        self._without_preamble = known or {}
        self._with_preamble: dict[bytes, Port] = {}

    def port(self, source: bytes, preamble: bool) -> Port:
        done = self._without_preamble.get(source)
        if done and (not preamble or self.options.preamble or SUPPORT.encode() in done.source):
            return done
        ports = self._with_preamble if preamble else self._without_preamble
        if source not in ports:
            options = replace(self.options, preamble=self.options.preamble or preamble)
            ports[source] = port(source, self.path, options)
        return ports[source]


def translate(file: FilePatch, source: bytes, rules: RuleRunner, exported: bool) -> Translation:
    placed, notes = place(file, source)
    # porter's own export holds the rules' work already, and any hand edit that undoes it.
    verbatim = exported and file.blobs is not None and blob_id(source) == file.blobs[0]
    if not rules.path.endswith(".py") or file.creates:
        changes = fitting(placed)
        patched = apply(source, changes)
        lines = [LineResult(line, KEPT) for c in changes for line in c.removed + c.added]
        done = Translation(patched, source, patched, lines=lines)
    else:
        try:
            done = _translate_python(fitting(placed), source, rules, verbatim)
            error = done.final != done.base and _syntax_error(done.base, done.final)
        except PorterError:
            if not (error := syntax_error(apply(source, fitting(placed)))) or syntax_error(source):
                raise
        if error and not syntax_error(source):
            placed = without_syntax_errors(placed, source, error)
            done = _translate_python(fitting(placed), source, rules, verbatim)
    for each in placed:
        _account_for_unapplied(each, done, is_python=rules.path.endswith(".py"))
    done.notes[:0] = notes
    done.lines.sort()
    return done


def _syntax_error(old: bytes, new: bytes) -> CompileError | None:
    """Compiling only what changed is faster. The whole file gives the error its line."""
    return syntax_error(ChangedPart(old, new).new) and syntax_error(new)


def _account_for_unapplied(placed: PlacedHunk, done: Translation, is_python: bool) -> None:
    hunk, state = placed.hunk, placed.placement.state
    if state == "already made":
        done.lines += [LineResult(line, UPSTREAM) for line in hunk.changed_lines]
        done.notes.append(f"line {hunk.number}: upstream has this change already")
    for change in placed.changes if state == "conflict" else ():
        lines = change.removed + change.added
        if is_python and (entries := boilerplate.needs_no_place(change, hunk.lines, done.patched)):
            done.lines += [LineResult(line, BOILERPLATE, entries[line.number]) for line in lines]
            done.preamble |= _asks_for_preamble(entries)
        else:
            done.lines += [LineResult(line, CONFLICT) for line in lines]
            done.conflicts.append((placed, change))


def _asks_for_preamble(dropped: dict[int, str]) -> bool:
    return bool(set(dropped.values()) - {boilerplate.BLANK, boilerplate.IMPORT_TORCH})


def _translate_python(
    changes: list[LineChange], source: bytes, rules: RuleRunner, verbatim: bool
) -> Translation:
    done = Translation(apply(source, changes))
    if verbatim and (ruled := rules.port(source, preamble=False)).source == done.patched:
        done.base = done.final = done.patched
        done.lines += account(changes, source, ruled, done.final)
        return done
    lines = [line for change in changes for line in change.removed + change.added]
    kept, dropped = boilerplate.strip(source, changes)
    done.lines = [
        LineResult(x, BOILERPLATE, dropped[x.number]) for x in lines if x.number in dropped
    ]
    done.preamble = _asks_for_preamble(dropped)
    done.preamble |= any(_NPU.search(line.text) for line in lines if line.sign == "+")
    if not kept and not verbatim:
        return done

    final = done.patched
    if not verbatim:
        masked = apply(source, [_masked(change) for change in kept])
        final = rules.port(masked, done.preamble).source.replace(_MASK, b"cuda")
    done.preamble = SUPPORT.encode() in final
    ruled = rules.port(source, done.preamble)
    if not verbatim and final != ruled.source:
        final = without_covered(source, ruled.source, final)
    done.base, done.final = ruled.source, final
    done.lines += account(kept, source, ruled, final)
    done.notes += _note_on_ported_lines(done.lines, final)
    return done


def _masked(change: LineChange) -> LineChange:
    """Hide from the rules a "cuda" that the patch's author meant as it stands.

    transfer_to_npu made `device="cuda"` mean the NPU, but never changed what a string equals.
    """
    inherited = any(_CUDA_STRING.search(line.text) for line in change.removed)
    added = [
        line._replace(text=_CUDA_STRING.sub(_MASK, line.text))
        if not line.text.lstrip().startswith(b"#")
        and _is_meant(line.text.partition(b" #")[0], inherited)
        else line
        for line in change.added
    ]
    return change._replace(added=added)


def _is_meant(code: bytes, inherited: bool) -> bool:
    beside_npu = any(b"cuda" in listed and b"npu" in listed for listed in _STRINGS.findall(code))
    return bool(beside_npu or (not inherited and _COMPARES.search(code)))


def _note_on_ported_lines(results: list[LineResult], final: bytes) -> list[str]:
    """Names the lines that were kept, but not as the patch has them."""
    added = [result.line for result in results if result.kind == KEPT and result.line.sign == "+"]
    there = {line.strip() for line in lines_of(final)} if added else set()
    numbers = [str(line.number) for line in added if line.text.strip() not in there]
    if not numbers:
        return []
    shown = ", ".join(numbers if len(numbers) <= 8 else [*numbers[:8], "..."])
    return [f"the rules ported what it adds on {'lines' if numbers[1:] else 'line'} {shown}"]
