"""NPU names that the port uses and that the chosen torch_npu release does not have."""

import ast
import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from functools import cache
from importlib.resources import files

from porter.checks.file_pair import dotted
from porter.checks.findings import MISSING_API, UNDEFINED, Finding
from porter.rewrite.api import Table

SUPPORT = "porter.runtime.npu_support"
# A word of its own: `onlyNPU`, `_npu_init` and `NPUGraph`, but not `input` or `NO_INPUT`.
_NPU = re.compile(r"(?<![A-Za-z])(npu|hccl)|(?<![A-Z])(NPU|HCCL|Npu|Hccl)")


class Uses:
    """The dotted names that a file reads, with import aliases resolved."""

    def __init__(self, module: ast.Module) -> None:
        nodes = list(_walk_unskipped(module))
        self.aliases = {"torch": "torch", "torch_npu": "torch_npu"}
        self.names: dict[str, int] = {}  # each with its first line
        self.keywords: dict[tuple[str, str], int] = {}
        self.provided: set[str] = set()  # what the file assigns itself, or asks about first
        rebound = {node.arg for node in nodes if isinstance(node, ast.arg)}
        rebound |= {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        for local, name, line in _imports(nodes):
            if local and local not in rebound:
                self.aliases[local] = name
            self._use(name, line)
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
        called = dotted(node.func).rpartition(".")[2]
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
        root, dot, rest = dotted(node).partition(".")
        return self.aliases[root] + dot + rest if root in self.aliases else ""

    def _use(self, name: str, line: int) -> None:
        self.names[name] = min(line, self.names.get(name, line))


def _imports(nodes: Iterable[ast.AST]) -> Iterator[tuple[str | None, str, int]]:
    """The local name, if it is not the package's own, the full name and the line of each."""
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from ((alias.asname, alias.name, alias.lineno) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                name = f"{'.' * node.level}{node.module}.{alias.name}".removesuffix(".*")
                yield alias.asname or alias.name, name, alias.lineno


def redirects_an_import(upstream: ast.Module, final: ast.Module) -> bool:
    """Whether an imported name now stands for the NPU's twin, even in lines that are unchanged."""
    before = {local: name for local, name, _ in _imports(_outside_functions(upstream)) if local}
    return any(
        local in before and before[local] != name and _belongs_to_npu(name)
        for local, name, _ in _imports(_outside_functions(final))
    )


def _outside_functions(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr | ast.FunctionDef | ast.ClassDef):
            yield child
            yield from _outside_functions(child)


def _walk_unskipped(module: ast.Module) -> Iterator[ast.AST]:
    """Every node, but the bodies of tests that are already skipped for want of an API."""
    pending: list[ast.AST] = [module]
    while pending:
        node = pending.pop()
        yield node
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and any(
            "torch_npu lacks " in ast.unparse(decorator) for decorator in node.decorator_list
        ):
            pending += node.decorator_list
        else:
            pending += ast.iter_child_nodes(node)


@cache
def _support_names() -> list[str]:
    """Read from the source, since importing the module would import torch."""
    source = files("porter").joinpath("runtime/npu_support.py").read_bytes()
    for node in ast.parse(source).body:
        if isinstance(node, ast.Assign) and dotted(node.targets[0]) == "__all__":
            return ast.literal_eval(node.value)
    raise AssertionError("npu_support has no __all__")


def _faults(module: ast.Module, table: Table) -> Iterator[tuple[str, str, str, int]]:
    """The kind, cause, way out and line of each name that does not exist."""
    uses = Uses(module)
    lacks = f"torch_npu {table.release} lacks"
    for name, line in uses.names.items():
        if name.startswith(f"{SUPPORT}."):
            member = name.split(".")[3]
            if member not in _support_names():
                mend = _instead(member, _support_names(), "Use a name in its `__all__`.")
                yield UNDEFINED, f"`npu_support.{member}` is not defined", mend, line
        elif _belongs_to_npu(name) and not table.has(name):
            while not table.has(parent := name.rpartition(".")[0]) and _belongs_to_npu(parent):
                name = parent
            if name not in uses.provided:
                mend = "Use a name that it has, or skip the test with that reason."
                mend = _instead(name.rpartition(".")[2], table.members(parent), mend)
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


def find_missing(
    path: str, upstream: ast.Module, final: ast.Module, table: Table
) -> Iterator[Finding]:
    faults = sorted(_faults(final, table), key=lambda fault: fault[-1])
    seen = {cause for _, cause, _, _ in _faults(upstream, table)} if faults else set()
    for kind, cause, mend, line in faults:
        if cause not in seen:
            seen.add(cause)
            yield Finding(path, line, kind, cause, mend)
