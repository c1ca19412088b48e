"""The places in a file whose value, or whose meaning, is not the same on an NPU as on a GPU.

Every CUDA reference that the rules leave is one, unless it is known to be harmless.
"""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from porter.analysis import guards
from porter.analysis.conditions import Vague
from porter.analysis.data_flow import DataFlow
from porter.analysis.lazy_source import LazySource
from porter.analysis.mentions import Mention, mentions, whole_words, words_with
from porter.analysis.scopes import (
    Import,
    Path,
    binds,
    called,
    dotted,
    enclosing,
    imported,
    is_lookup,
)
from porter.cuda_words import FAMILY, STEMS, respell
from porter.rewrite.hidden_code.decisions import ValueKind
from porter.rewrite.site import RuleNote, Site
from porter.rewrite.sites.matches import RuleMatch
from porter.syntax.tokens import Span

# Text that can be meant to match the name of a device, of a backend or of NVIDIA's software.
_DEVICE_WORD = re.compile(
    r"""(?<![a-z:-])(?<![a-z\d]_)(?:cuda|nccl)(?![a-z\d]|_[a-z]|\w*graph|\ graph|::)
    |nvidia|nvcc|cupy|pycuda|\btorch\.[\w.]*cu(?:dnn|sparse|blas)
    |(?-i:[a-z]C(?:UDA|uda)\b|USE_(?:CUDA|CUDNN|NCCL)\b|CUDA_(?:HOME|PATH|VERSION)|\bCuDNN\b)""",
    re.IGNORECASE | re.VERBOSE,
)
_RUNTIME_CALL = re.compile(r"\bcuda[A-Z]")
_TEST_ID = re.compile(r"\w(?<!\btest)_cuda(?![a-z])")
_READS_TEST_IDS = re.compile(rb"_testMethodName|\.id\(\)|\.nodeid|\.node\.name|__name__\.\w+with")
_SWITCH_OR_TEST_FILE = re.compile(r"\W*(?:(?:TORCH|PYTORCH|LTC)_[A-Z0-9_]+|\S+/test_\S+)\W*")
_TOOL = re.compile(r"\S*(?:nvidia[-_]smi|\bnvcc\b)")
_ASKING = re.compile("|".join([*STEMS, *guards.NVIDIA, "available"]), re.IGNORECASE)
_NVIDIA = [stem.encode() for stem in guards.NVIDIA]
_FACTS = guards.MACHINE_FACTS | guards.BUILD_FACTS
_VERSIONS = ("torch.version.cuda", "torch.cuda.nccl.version")
_MEMBER_FOR_CUDA = re.compile(r"(?!test)(?:\w+_)?cuda")
_COMPUTED_LOOKUP = re.compile(rb"""attr(?=\([^,]{1,100},[^,]{0,100}(?:dev|kind|type|backend))""")
_SLICE = re.compile(rb"\[(?:-?\d)?:(?:-?\d)?(?<!\[:)\]")
_SLICE_AS_LONG_AS_A_DEVICE = re.compile(rb"\[(?:0?:[456]|-[46]:|:-2)\]")
_NAMES_A_DEVICE = re.compile(rb"(?i)(?:dev|device|device_?(?:type|str|name)|\.type|backend)\)*$")
_COMPARED_WITH_A_DEVICE = rb"""\)*(?: *[=!]=| in| not in|\.\w+with)[ (\[{]*["'](?:cuda|npu|cpu)"""
_START_OF_CUDA = re.compile(rb"""cu(?:d|\d*)["']""")
_PART_OF_CUDA = re.compile(r"\+?cu\d*|cud|cuda.*")
_NPU = re.compile(rb"""["'](?:npu|hccl)""")
_CUDA_IN_TEXT = re.compile(rb"""(?i)["'][^"'\n]{0,40}(?:cud[an]|cublas|nccl|(?<![a-z])npu|hccl)""")
_NOT_A_GPU = "an NPU does not answer as a recent NVIDIA GPU does"
_FAR = 5000  # bytes that are searched for what belongs to a reference


class Suspect(NamedTuple):
    path: Path
    text: str
    why: str
    kind: ValueKind | None = ValueKind.ANSWER  # None if all that it does is to raise
    on_npu: Vague | None = None  # None if `Conditions` knows the value
    raises: bool = False

    @property
    def line(self) -> int:
        return self.path[-1].lineno


def suspects(
    matches: list[RuleMatch], words: set[Span], flow: DataFlow, *, as_written: bool
) -> Iterator[Suspect]:
    for match in matches:
        yield from _left_by_rules(match, flow, as_written)
    judged = {match.located.path[-1] for match in matches}
    for mention in mentions(flow.source, words):
        yield from _machine_word(mention, flow, is_judged=mention.path[-1] in judged)
    yield from _computed_members(flow)
    yield from _parts_of_device_names(flow.source)


def machine_words(data: bytes) -> set[Span]:
    """The words that ask about the machine without saying CUDA."""
    return whole_words(_FACTS, data) | words_with(_NVIDIA, data.lower())


def _text(path: Path, text: str) -> Suspect:
    return Suspect(path, text, "it names CUDA", ValueKind.TEXT, Vague.FOREIGN)


def _left_by_rules(match: RuleMatch, flow: DataFlow, as_written: bool) -> Iterator[Suspect]:
    (site, _, path), result = match
    notes = (note for note in result.notes if as_written or note.state != "rewritten")
    note = next((note for note in notes if not (note.harmless or note.prose)), None)
    if not note and site.name.startswith(_VERSIONS) and match.is_changed:
        yield Suspect(path, site.code, "an NPU gives a fixed, low version")
    if not note or site.kind == "comment":
        return
    why = note.why if note.state == "reported" else "it asks for CUDA"
    if site.kind == "string" and site.use == "member":
        yield Suspect(path[:-1], note.text, why, on_npu=Vague.UNKNOWN, raises=bool(note.lacks))
    elif site.kind == "string":
        yield from _left_text(match, note, site.code if as_written else result.code, flow.source)
    elif site.kind == "keyword" or (site.kind == "own" and _is_cuda_attribute(path, site.code)):
        yield from _tables_with_the_key(site, path, flow)
    else:
        yield from _left_code(match, note, why, flow)


def _left_text(
    match: RuleMatch, note: RuleNote, text: str, source: LazySource
) -> Iterator[Suspect]:
    site, _, path = match.located
    lists_modules = text[1:].startswith("torch.") and len(getattr(path[-2], "elts", ())) > 3
    is_ported = note.state == "rewritten" and _names_the_npu_too(path, source)
    if not (lists_modules or is_ported) and _can_match_the_machine(text, site.use, source):
        yield _text(path, note.text)


def _tables_with_the_key(site: Site, path: Path, flow: DataFlow) -> Iterator[Suspect]:
    """`dict(cuda=...)`, or a class with that attribute, whose members are listed."""
    if site.kind == "own":
        for read in flow.reads_of_name(path[-3].name, path[:-2]):
            if called(read[-2]) in ("vars", "dir", "__members__", "__dict__"):
                yield _text(read, f"{path[-3].name}.{site.code}")._replace(on_npu=None)
    elif site.code.lower() in ("cuda", "nccl"):
        tables = [path[:-1]]
        if called(path[-2]) == "update":
            tables += flow.reads_of(getattr(path[-2].func, "value", None), path)
        yield from (_text(table, site.code)._replace(on_npu=None) for table in tables)


def _left_code(match: RuleMatch, note: RuleNote, why: str, flow: DataFlow) -> Iterator[Suspect]:
    site, _, path = match.located
    if isinstance(path[-1], Import):
        packages = (origin.partition(".")[0] for _, origin in imported(path[-1]))
        if note.lacks or any(map(FAMILY.search, packages)):
            yield Suspect(path, note.text, why, None, raises=True)
    elif note.lacks and not note.optional and not match.is_changed:
        yield Suspect(path, note.text, why, None, raises=True)
    elif (note.state != "rewritten" or note.guard == "cuda") and _is_defined_elsewhere(path, flow):
        is_absent = bool(note.guard or note.lacks) or site.use == "probed"
        on_npu = Vague.ABSENT if is_absent and not note.optional else Vague.UNKNOWN
        answer = path[:-1] if site.use in ("called", "probed") else path
        yield Suspect(answer, note.text, why, on_npu=on_npu, raises=True)


def _is_cuda_attribute(path: Path, name: str) -> bool:
    in_class = len(path) > 3 and isinstance(path[-3], ast.ClassDef)
    return (
        name.lower() == "cuda" and in_class and isinstance(path[-1], ast.Name) and binds(path[-1])
    )


def _names_the_npu_too(path: Path, source: LazySource) -> bool:
    """As a hand edit does that adds the NPU beside CUDA, or turns one into the other."""
    statement = next(node for node in reversed(path) if isinstance(node, ast.stmt))
    start, end = source.span(statement)
    if isinstance(statement, ast.If):
        first = statement.body[0]
        is_shim = isinstance(first, ast.Assign) and len(statement.body) == 1
        end = source.end(first if is_shim else statement.test)
    elif isinstance(statement, ast.For):
        end = source.end(statement.iter)
    return _NPU.search(source.data, start, min(end, start + _FAR)) is not None


def _can_match_the_machine(text: str, use: str, source: LazySource) -> bool:
    if _SWITCH_OR_TEST_FILE.fullmatch(text) or "mallocasync" in text.lower():
        return False
    if _DEVICE_WORD.search(text) or (use == "compared" and _RUNTIME_CALL.search(text)):
        return True
    return bool(_TEST_ID.search(text) and _READS_TEST_IDS.search(source.code))


def _is_defined_elsewhere(path: Path, flow: DataFlow) -> bool:
    """Whether a name is read, and may differ. The file's own are followed from their values."""
    node = path[-1]
    if not isinstance(getattr(node, "ctx", None), ast.Load):
        return False
    root, *members = dotted(node)
    origin = flow.scopes.origin(root, path) if root else ""
    if origin is None and not members and "*" in flow.scopes.table(path[0]):
        origin = root
    name = ".".join([origin or root, *members])
    if guards.SAME_EVERYWHERE.search(name):
        return False
    if not origin:
        return bool(members) and members[-1] not in flow.own_members
    last = name.rpartition(".")[2]
    return name.startswith("torch.") or bool(_ASKING.search(last) or guards.QUESTIONS.match(last))


def _machine_word(mention: Mention, flow: DataFlow, *, is_judged: bool) -> Iterator[Suspect]:
    path, word = mention.path, flow.source.text(mention.start, mention.end)
    node = path[-1]
    if mention.token:
        if isinstance(node, ast.Constant) and not is_judged:
            yield from _machine_word_in_text(path, word)
    elif isinstance(node, ast.alias) and node.asname and word in guards.MACHINE_FACTS:
        reads = flow.reads_of_name(node.asname, path)
        yield from (Suspect(read, node.asname, _NOT_A_GPU) for read in reads)
    elif isinstance(node, ast.alias | ast.ImportFrom):
        if _DEVICE_WORD.search(word):
            statement = path[:-1] if isinstance(node, ast.alias) else path
            yield Suspect(statement, word, "it is a package for CUDA", None, raises=True)
    elif not isinstance(node, ast.Name | ast.Attribute) or word in guards.ELSEWHERE:
        return
    elif word in guards.MACHINE_FACTS:
        if "xpu" not in dotted(node) and (word != "missing" or "npu_support" in dotted(node)):
            yield Suspect(path, word, _NOT_A_GPU)
    elif word in guards.BUILD_FACTS:
        if called(path[-2]) == "parallel_info":
            return
        scope = next(enclosing(path))
        around = path[1] if scope is path[0] else scope
        if _CUDA_IN_TEXT.search(flow.source.data, *flow.source.span(around)):
            yield Suspect(path, word, "it looks for CUDA's libraries", raises=True)
    elif not is_judged and _is_defined_elsewhere(path, flow):
        answer = path[:-1] if getattr(path[-2], "func", None) is node else path
        yield Suspect(answer, word, "it asks for something of NVIDIA's", on_npu=Vague.UNKNOWN)


def _machine_word_in_text(path: Path, word: str) -> Iterator[Suspect]:
    calls = [depth for depth, node in enumerate(path) if isinstance(node, ast.Call)]
    if is_lookup(path[-2]) and word in guards.MACHINE_FACTS - {"missing"}:
        yield Suspect(path[:-1], word, "it describes an NVIDIA GPU")
    elif calls and _TOOL.match(str(path[-1].value)[:100]):
        yield Suspect(path[: calls[-1] + 1], word, "it looks for a tool of NVIDIA's", raises=True)
    elif _DEVICE_WORD.search(word):
        yield _text(path, word)


def _computed_members(flow: DataFlow) -> Iterator[Suspect]:
    """`getattr(self, f"check_{device}", None)`, in a file that defines `check_cuda`."""
    source = flow.source
    lookups = [found.span() for found in _COMPUTED_LOOKUP.finditer(source.data)]
    names = sorted(filter(_MEMBER_FOR_CUDA.fullmatch, flow.own_members)) if lookups else []
    for mention in mentions(source, lookups if names else ()):
        path = mention.path[:-1]
        function, arguments = called(path[-1]), list(getattr(path[-1], "args", ()))
        if (function, len(arguments)) not in (("getattr", 3), ("hasattr", 2)):
            continue  # without a default, a missing member raises
        asked = source.text(*source.span(arguments[1]))
        if is_lookup(path[-1]):
            continue
        for name in names:
            prefix = name.removesuffix("cuda")
            if prefix in asked if prefix else not re.search("['\"]", asked):
                why = f"the file defines `{name}`, but nothing for the NPU"
                yield Suspect(path, ast.unparse(path[-1]), why, ValueKind.CHOICE)


def _parts_of_device_names(source: LazySource) -> Iterator[Suspect]:
    """`device[:4]` and `"cu"`, which the rules cannot port with the string that they match."""
    slices = (found.span() for found in _SLICE.finditer(source.code))
    spans = [span for span in slices if _may_cut_a_device_name(source, *span)]
    starts = (found.span() for found in _START_OF_CUDA.finditer(source.data))
    spans += [(start, end) for start, end in starts if source.data[start - 1] in b"\"'+"]
    for mention in mentions(source, spans):
        node = mention.path[-1]
        if isinstance(node, ast.Constant) and _PART_OF_CUDA.fullmatch(str(node.value)):
            yield _text(mention.path, repr(node.value))
        elif isinstance(node, ast.Subscript) and not _fits_an_npu(mention.path):
            why = '"npu" is one letter shorter than "cuda"'
            yield Suspect(mention.path, ast.unparse(node), why, ValueKind.TEXT, Vague.FOREIGN)


def _fits_an_npu(path: Path) -> bool:
    """Whether a slice takes three letters, or is compared with a name that is as long as it."""
    end = getattr(path[-1].slice, "upper", None)
    length = end.value if isinstance(end, ast.Constant) else None
    others = (getattr(each, "value", "") for each in getattr(path[-2], "comparators", ()))
    return length == 3 or any(len(respell(str(each))) == length for each in others if each)


def _may_cut_a_device_name(source: LazySource, start: int, end: int) -> bool:
    before = source.data[max(source.line_starts[source.line(start) - 1], start - 200) : start]
    if _NAMES_A_DEVICE.search(before[-20:]):
        return True
    if not _SLICE_AS_LONG_AS_A_DEVICE.fullmatch(source.data, start, end):
        return False
    variables = re.findall(rb"^\s*([\w.]+) *=", before)
    parts = b"|".join(map(re.escape, [source.data[start:end], *variables]))
    compared = re.compile(b"(?:%b)%b" % (parts, _COMPARED_WITH_A_DEVICE))
    return compared.search(source.data, start, end + _FAR) is not None
