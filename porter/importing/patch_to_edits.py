"""Turns what a hand-made patch does to one file into hand edits on the rules' output."""

import re
from typing import NamedTuple

from msgspec.structs import replace

from porter.importing import boilerplate
from porter.importing.line_accounting import BOILERPLATE, KEPT, Fate, Versions, account
from porter.importing.patch_reader import Change, FilePatch, Misfit
from porter.importing.placing import apply, place
from porter.importing.redundant_edits import without_covered
from porter.patching.edits import blob_id, lines_of
from porter.patching.merge import syntax_error
from porter.rewrite.engine import port
from porter.rewrite.model import Port
from porter.rewrite.passes.preamble import SUPPORT
from porter.workspace.rule_options import Options

_CUDA_STRING = re.compile(rb"""(?<=["'])cuda(?=[:"'])""")
_STRINGS = re.compile(rb"""(?:["']\w+["'],? *)+""")
_COMPARES = re.compile(rb"[=!]=|\bin\b|startswith|assert")
_MASK = b"cu_as_written_da"


class Translation(NamedTuple):
    patched: bytes  # as `patch` would leave it, for a later patch to the same file
    base: bytes  # the rules' output, which the hand edits are made on
    final: bytes
    preamble: bool
    fates: list[Fate]
    notes: list[str]


def translate(
    file: FilePatch, path: str, source: bytes, options: Options, exported: bool
) -> Translation:
    changes, notes = place(file, source)
    patched = apply(source, changes)
    lines = [line for change in changes for line in change.removed + change.added]
    if file.changes_mode:
        notes.append("its change of file mode is not carried")
    if not path.endswith(".py") or file.creates:
        return Translation(patched, source, patched, False, [Fate(x, KEPT) for x in lines], notes)

    kept, dropped = boilerplate.strip(source, changes)
    fates = [Fate(x, BOILERPLATE, dropped[x.number]) for x in lines if x.number in dropped]
    preamble = bool(set(dropped.values()) - {boilerplate.BLANK, boilerplate.IMPORT_TORCH})
    preamble |= any(re.search(rb"(?<![a-z])npu\b", x.text) for x in lines if x.sign == "+")
    # porter's own export holds the rules' work already, and any hand edit that undoes it.
    verbatim = exported and file.blobs is not None and blob_id(source) == file.blobs[0]
    if not kept and not verbatim:
        return Translation(patched, b"", b"", preamble, fates, notes)

    stripped = apply(source, kept)
    if (error := syntax_error(stripped)) and not syntax_error(source):
        raise Misfit(file.number, f"with it, {path} does not compile: {error}. Mend the patch")
    final = patched
    if not verbatim:
        masked = apply(source, [_masked(change) for change in kept])
        final = _port(masked, path, options, preamble).source.replace(_MASK, b"cuda")
    preamble = SUPPORT.encode() in final
    ruled = _port(source, path, options, preamble)
    if not verbatim:
        final = without_covered(source, ruled.source, final)
    versions = Versions(source, stripped, ruled.source, final)
    fates += account(kept, versions, ruled.references)
    return Translation(patched, ruled.source, final, preamble, fates, notes + _ported(fates, final))


def _port(source: bytes, path: str, options: Options, preamble: bool) -> Port:
    return port(source, path, replace(options, preamble=options.preamble or preamble))


def _masked(change: Change) -> Change:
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


def _ported(fates: list[Fate], final: bytes) -> list[str]:
    """A note on the lines that were kept, but not as the patch has them."""
    there = {line.strip() for line in lines_of(final)}
    numbers = [
        str(fate.line.number)
        for fate in fates
        if fate.kind == KEPT and fate.line.sign == "+" and fate.line.text.strip() not in there
    ]
    shown = ", ".join(numbers[:8]) + ", ..." * (len(numbers) > 8)
    return [f"the rules ported what it adds on line{'s' * (len(numbers) > 1)} {shown}"] * bool(
        numbers
    )
