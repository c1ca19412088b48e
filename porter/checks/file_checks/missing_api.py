"""NPU names that the port uses and that the chosen torch_npu release does not have."""

import ast
import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from functools import cache
from importlib.resources import files

from porter.analysis import scopes
from porter.checks.edits.module import CodeUnit, Module
from porter.checks.findings import MISSING_API, UNDEFINED, Finding
from porter.checks.ported_file import PortedFile
from porter.rewrite import api
from porter.rewrite.api import Table
from porter.syntax.test_ids import parent

ALSO_WITHOUT_HAND_EDITS = True

SUPPORT = "porter.runtime.npu_support"
# A word of its own: `onlyNPU`, `_npu_init` and `NPUGraph`, but not `input` or `NO_INPUT`.
_NPU = re.compile(r"(?<![A-Za-z])(npu|hccl)|(?<![A-Z])(NPU|HCCL|Npu|Hccl)")
_DOTTED = re.compile(r"(?<![\w.])\w+(?:\.\w+)+")
_IMPORT = re.compile(
    r"(?m)^(?!.*(?:import torch_npu|import transfer_to_npu|import npu_support)\s*$).*\bimport\b.*"
)


class Uses:
    """The dotted names that a file reads, with import aliases resolved."""

    def __init__(self, nodes: list[ast.AST]) -> None:
        self.aliases = {"torch": "torch", "torch_npu": "torch_npu"}
        self.names: dict[str, int] = {}  # each with its first line
        self.keywords: dict[tuple[str, str], int] = {}
        self.provided: set[str] = set()  # what the file assigns itself, or asks about first
        rebound = {node.arg for node in nodes if isinstance(node, ast.arg)}
        rebound |= {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        self.aliases |= {local: name for local, name in _imports(nodes) if local not in rebound}
        for statement in (node for node in nodes if isinstance(node, scopes.Import)):
            for name, alias in zip(scopes.modules(statement), statement.names, strict=True):
                self._use(name, alias.lineno)
        inner = {id(node.value) for node in nodes if isinstance(node, ast.Attribute)}
        for node in nodes:
            if isinstance(node, ast.Attribute) and id(node) not in inner:
                self._attribute(node)
            elif isinstance(node, ast.Call):
                self._call(node)

    def _attribute(self, node: ast.Attribute) -> None:
        name = self._resolved(node)
        # A module takes a new name, but a setting that does not exist is silently ignored.
        if isinstance(node.ctx, ast.Store) and not re.match(r"torch(_npu)?\.npu\.\w+\.", name):
            self.provided.add(name)
        self._use(name, node.lineno)

    def _call(self, node: ast.Call) -> None:
        called = _dotted(node.func).rpartition(".")[2]
        texts = [arg.value if isinstance(arg, ast.Constant) else None for arg in node.args[:2]]
        if called == "patch" and texts and isinstance(texts[0], str):
            self._use(texts[0], node.lineno)
        elif called in ("hasattr", "setattr", "getattr", "object") and len(texts) == 2 and texts[1]:
            name = f"{self._resolved(node.args[0])}.{texts[1]!s}"
            if called == "object" or (called == "getattr" and len(node.args) == 2):
                self._use(name, node.lineno)
            else:
                self.provided.add(name)
        elif name := self._resolved(node.func):
            for keyword in node.keywords:
                if keyword.arg:
                    self.keywords.setdefault((name, keyword.arg), keyword.lineno)

    def _resolved(self, node: ast.expr) -> str:
        root, dot, rest = _dotted(node).partition(".")
        return self.aliases[root] + dot + rest if root in self.aliases else ""

    def _use(self, name: str, line: int) -> None:
        self.names[name] = min(line, self.names.get(name, line))


def _imports(nodes: Iterable[ast.AST]) -> Iterator[tuple[str, str]]:
    return (pair for n in nodes if isinstance(n, scopes.Import) for pair in scopes.imported(n))


def _dotted(node: ast.AST) -> str:
    return ".".join(scopes.dotted(node))


def _nodes_of_interest(module: Module, words: set[str], edited: set[str]) -> list[ast.AST]:
    """Those of the edited functions, and of those that use a suspect word or an NPU import."""
    imports = _imports(module.top.nodes)
    aliases = {local for local, name in imports if local != name and _belongs_to_npu(name)}
    units = {module.top, *module.mentioning(aliases | words)}
    units.update(module.units[name] for name in edited & module.units.keys())
    ordered = (unit for unit in module.units.values() if unit in units)
    return [node for unit in ordered if not _is_skipped(unit) for node in unit.nodes]


def _is_skipped(unit: CodeUnit) -> bool:
    """Whether it is skipped already because torch_npu lacks something."""
    if not unit.name:
        return False
    head = b"".join(unit.module.outline.lines[unit.scope.start : unit.scope.line])
    return b"torch_npu lacks " in head or _is_skipped(unit.module.units[parent(unit.scope.name)])


@cache
def _support_names() -> list[str]:
    """Read from the source, since importing the module would import torch."""
    source = files("porter").joinpath("runtime/npu_support.py").read_bytes()
    for node in ast.parse(source).body:
        if isinstance(node, ast.Assign) and _dotted(node.targets[0]) == "__all__":
            return ast.literal_eval(node.value)
    raise AssertionError("npu_support has no __all__")


def _faults(nodes: list[ast.AST], table: Table) -> Iterator[tuple[str, str, str, int]]:
    """The kind, cause, way out and line of each name that does not exist."""
    uses = Uses(nodes)
    lacks = f"torch_npu {table.release} lacks"
    for name, line in uses.names.items():
        if name.startswith(f"{SUPPORT}."):
            member = name.split(".")[3]
            if member not in _support_names():
                mend = _instead(member, _support_names(), "Use a name in its `__all__`.")
                yield UNDEFINED, f"`npu_support.{member}` is not defined", mend, line
        elif _belongs_to_npu(name) and not table.has(name):
            while not table.has(owner := name.rpartition(".")[0]) and _belongs_to_npu(owner):
                name = owner
            if name not in uses.provided:
                mend = "Use a name that it has, or skip the test with that reason."
                mend = _instead(name.rpartition(".")[2], table.members(owner), mend)
                yield MISSING_API, f"{lacks} `{name}`", mend, line
    for (name, keyword), line in uses.keywords.items():
        taken = table.parameters(name)
        if taken is not None and keyword not in taken and "**" not in "".join(taken):
            mend = f"It takes ({', '.join(taken)})."
            yield MISSING_API, f"{lacks} `{name}({keyword}=)`", mend, line


def _belongs_to_npu(name: str) -> bool:
    # Operators are registered by native code, and by the tests themselves.
    ours = name.partition(".")[0] in ("torch", "torch_npu") and not name.startswith("torch.ops.")
    return ours and bool(_NPU.search(name))


def _instead(word: str, valid: list[str], otherwise: str) -> str:
    close = get_close_matches(word, valid, n=1)
    return f"Did you mean `{close[0]}`?" if close else otherwise


def find(file: PortedFile) -> Iterator[Finding]:
    table = api.table(file.options.torch_npu)
    words = set(_suspects(file, table))
    if not (words or file.is_edited):
        return
    edited = {change.new.scope.name for change in file.edit.changes} if file.is_edited else set()
    nodes = _nodes_of_interest(file.final_module, words, edited)
    faults = sorted(_faults(nodes, table), key=lambda fault: fault[-1])
    if faults and file.selection:  # only the first use of a name is reported, so these go first
        faults[:0] = _faults([n for n in nodes if file.runs(getattr(n, "lineno", 0))], table)
    nodes = _nodes_of_interest(file.upstream_module, words, edited) if faults else []
    seen = {cause for _, cause, _, _ in _faults(nodes, table)}
    for kind, cause, mend, line in faults:
        if cause not in seen:
            seen.add(cause)
            yield Finding(file.path, line, kind, cause, mend)


def _suspects(file: PortedFile, table: Table) -> Iterator[str]:
    """The code on new lines that may be wrong, by its text alone. Most files have none."""
    added = set(file.final.split(b"\n")).difference(file.upstream.split(b"\n"))
    text = b"\n".join(added).decode(errors="replace")
    for line in _IMPORT.findall(text) if "import" in text else ():
        if _NPU.search(line):
            yield line.partition("#")[0].strip() or "import"
    for name in set(_DOTTED.findall(text)):
        root, _, rest = name.partition(".")
        if root == "npu_support":
            if rest.partition(".")[0] not in _support_names():
                yield name
        elif _belongs_to_npu(name) and not _is_used_rightly(name, file.final, table):
            yield name
            yield "patch"  # it may be in a string, where only the call around it can be found


def _is_used_rightly(name: str, final: bytes, table: Table) -> bool:
    """False also for a name that `getattr` or `patch.object` may look into."""
    if not table.has(name):
        return False
    taken = table.parameters(name)
    if taken is None:
        return not table.members(name) or not re.search(rb"%b,\s*['\"]" % name.encode(), final)
    for call in (
        () if "**" in "".join(taken) else re.finditer(rb"%b\((?!\))" % name.encode(), final)
    ):
        end = final.find(b")", call.end())
        while end > 0 and final.count(b"(", call.end(), end) > final.count(b")", call.end(), end):
            end = final.find(b")", end + 1)
        keywords = re.findall(rb"(\w+) ?=(?!=)", final[call.end() : end])
        if not {each.decode() for each in keywords}.issubset(taken):
            return False
    return True
