"""The names in a torch_npu wheel's Python files, as their source shows them."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from pathlib import Path
from zipfile import ZipFile

from porter.rewrite.api import CALL, OPEN, Member

Scopes = dict[str, dict[str, Member]]
NATIVE = "torch_npu._C"
# The modules that ported tests reach into. Others are listed, but not looked into.
LISTED = re.compile(
    r"torch_npu(\.(contrib|distributed|profiler|testing|utils))?"
    r"|torch_npu\.npu(\.amp)?(\.(?!_|npugraph_ex)\w+)?"
)
STORAGES = ["TypedStorage", "UntypedStorage", "storage.TypedStorage", "storage.UntypedStorage"]
# Names that the wheel adds to torch without spelling them out, each with the text that does it.
INDIRECT = {
    "generate_methods_for_privateuse1_backend": [
        f"{owner}.{name}"
        for owner in ("Tensor", "nn.utils.rnn.PackedSequence", *STORAGES)
        for name in ("npu", "is_npu")
    ],
    "_share_npu_": [
        f"{owner}.{name}"
        for owner in STORAGES
        for name in ("_share_npu_", "_new_shared_npu", "_release_ipc_counter_npu")
    ],
    "register_backend(": ["distributed.Backend.HCCL", "distributed.distributed_c10d.Backend.HCCL"],
    "NPU_TENSORPIPE": [
        f"distributed.rpc.{owner}.NPU_TENSORPIPE"
        for owner in ("BackendType", "backend_registry.BackendType")
    ],
}


def statements(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements that run in a scope, under any condition."""
    for node in body:
        if isinstance(node, ast.If | ast.Try | ast.With):
            yield from statements(
                [n for n in ast.iter_child_nodes(node) if isinstance(n, ast.stmt)]
            )
        else:
            yield node


def signature(node: ast.FunctionDef, bound: bool) -> list[str]:
    args = node.args
    names = [arg.arg for arg in args.posonlyargs + args.args][bound:]
    names += [f"*{args.vararg.arg}"] if args.vararg else []
    names += [arg.arg for arg in args.kwonlyargs]
    return names + ([f"**{args.kwarg.arg}"] if args.kwarg else [])


def compared_strings(node: ast.AST) -> list[str]:
    """The names that a `__getattr__` or `__setattr__` answers to."""
    return [
        leaf.value
        for test in ast.walk(node)
        if isinstance(test, ast.Compare)
        for leaf in ast.walk(test)
        if isinstance(leaf, ast.Constant) and isinstance(leaf.value, str) and leaf.value
    ]


class Wheel:
    def __init__(self, path: Path) -> None:
        self.zip = ZipFile(path)
        self.release = path.name.split("-")[1].partition("+")[0]
        self.sources = {
            name.removesuffix(".py").removesuffix("/__init__").replace("/", "."): name
            for name in self.zip.namelist()
            if name.startswith("torch_npu/") and name.endswith(".py")
        }
        self.text = "\n".join(self.zip.read(name).decode() for name in self.sources.values())
        self.binary = b"".join(
            self.zip.read(name)
            for name in self.zip.namelist()
            if re.fullmatch(r"torch_npu/(_C\..*|lib/libtorch_npu)\.so", name)
        )
        self.scopes: Scopes = {}
        self.exported: dict[str, list[str]] = {}

    def module(self, name: str) -> dict[str, Member]:
        if name in self.scopes or name not in self.sources:
            return self.scopes.get(name, {})
        scope = self.scopes[name] = {}
        for other in self.sources:
            parent, _, child = other.rpartition(".")
            if parent == name and child.isidentifier():
                scope[child] = other
        for node in statements(ast.parse(self.zip.read(self.sources[name])).body):
            if isinstance(node, ast.ImportFrom):
                self.read_import(node, name)
            elif isinstance(node, ast.Import):
                scope.update({(a.asname or a.name).split(".")[0]: None for a in node.names})
            elif isinstance(node, ast.Delete):
                for target in node.targets:
                    scope.pop(ast.unparse(target), None)
            else:
                self.read_definition(node, name, name)
        return scope

    def read_import(self, node: ast.ImportFrom, module: str) -> None:
        origin = node.module or ""
        if node.level:
            package = self.sources[module].split("/")[: -node.level]
            origin = ".".join(filter(None, [*package, origin]))
        scope, theirs = self.scopes[module], self.module(origin)
        for alias in node.names:
            if alias.name == "*":
                public = [name for name in theirs if not name.startswith("_")]
                scope.update({name: theirs.get(name) for name in self.exported.get(origin, public)})
            else:
                scope[alias.asname or alias.name] = self.resolve(f"{origin}.{alias.name}")

    def read_definition(self, node: ast.stmt, owner: str, module: str) -> None:
        scope = self.scopes[owner]
        if isinstance(node, ast.FunctionDef):
            decorators = [ast.unparse(decorator) for decorator in node.decorator_list]
            parameters = signature(node, owner != module and "staticmethod" not in decorators)
            is_property = any(re.search("property|setter", name) for name in decorators)
            if node.name in ("__getattr__", "__setattr__"):
                scope.update({name: scope.get(name) for name in compared_strings(node)})
            elif node.name in ("__new__", "__init__"):
                scope[CALL] = parameters
            else:
                scope[node.name] = None if is_property else parameters
            if owner != module:
                scope.update(dict.fromkeys(re.findall(r"\bself\.(\w+) = ", ast.unparse(node))))
        elif isinstance(node, ast.ClassDef):
            name = f"{owner}.{node.name}"
            members = self.scopes[name] = {}
            for base in reversed(node.bases):
                found = self.resolve(ast.unparse(base), module)
                if isinstance(found, str) and found in self.scopes:
                    members.update(self.scopes[found])
                elif ast.unparse(base) != "object":
                    members[OPEN] = None
            for child in statements(node.body):
                self.read_definition(child, name, module)
            scope[node.name] = name
        elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            value = node.value.func if isinstance(node.value, ast.Call) else node.value
            found = self.resolve(ast.unparse(value), module)
            if value is not node.value and not isinstance(found, str):
                found = None  # an instance has its class's members; a call's result is unknown
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                for leaf in target.elts if isinstance(target, ast.Tuple) else [target]:
                    if isinstance(leaf, ast.Name):
                        scope[leaf.id] = found
                    elif isinstance(leaf, ast.Attribute):
                        holder = self.resolve(ast.unparse(leaf.value), module)
                        if isinstance(holder, str) and holder in self.scopes:
                            self.scopes[holder].setdefault(leaf.attr, found)
                if ast.unparse(target) == "__all__" and isinstance(node.value, ast.List):
                    self.exported[module] = ast.literal_eval(node.value)

    def resolve(self, dotted: str, module: str | None = None) -> Member:
        root, *parts = dotted.split(".")
        member: Member = root if root == "torch_npu" else self.module(module or "").get(root)
        for part in parts:
            if not isinstance(member, str):
                return None
            child = f"{member}.{part}"
            if member == "torch_npu" and child in (NATIVE, *self.sources):
                member = child  # without reading the root, which imports everything
            else:
                member = self.module(member).get(part, child if child in self.sources else None)
        return member

    def add(self, dotted: str, member: Member = None) -> None:
        """List a name and the scopes that lead to it, if they are not listed yet."""
        owner, *parts, last = dotted.split(".")
        for part in parts:
            scope = self.scopes.setdefault(owner, {})
            found = scope.setdefault(part, f"{owner}.{part}")
            if not isinstance(found, str):
                return
            owner = found
        self.scopes.setdefault(owner, {}).setdefault(last, member)

    def read_python(self) -> None:
        for name in sorted(self.sources, key=lambda name: (name != "torch_npu.npu", name)):
            if LISTED.fullmatch(name):
                self.module(name)
        self.add("torch.npu", "torch_npu.npu")
        self.scopes["torch_npu"]["_C"] = NATIVE
        # The root gains its operators, dtypes and lazy names in loops, while it is imported.
        self.scopes["torch_npu"][OPEN] = None
        # Native code makes the tensor types, which Python only exports.
        for name in self.exported["torch_npu.npu"]:
            if name.endswith("Tensor"):
                self.add(f"torch.npu.{name}")
        assigned = re.findall(r"^\s*(torch(?:\.\w+)+) = ", self.text, re.MULTILINE)
        # torch.distributed is patched from lists of ("its name", "torch_npu's name").
        aliased = re.findall(r'[(\[]\s*"(distributed(?:\.\w+)+)",', self.text)
        aliased += [name for text, names in INDIRECT.items() if text in self.text for name in names]
        # Newer releases of torch add these themselves. The import shows whether they are there.
        aliased += ["autograd.DeviceType.NPU", "profiler.ProfilerActivity.NPU"]
        for name in assigned + [f"torch.{name}" for name in aliased]:
            if re.search(r"(?<![a-z])(npu|hccl)[^.]*$", name, re.I) and ".ops." not in name:
                self.add(name)

    def reachable(self) -> Scopes:
        """The scopes that a name can lead to. Modules that are not listed become plain values."""
        kept: Scopes = {}
        pending = ["torch", "torch_npu"]
        while pending:
            owner = pending.pop()
            if owner in kept:
                continue
            scope = kept[owner] = {}
            for name, member in self.scopes[owner].items():
                if isinstance(member, str):
                    unlisted = member in self.sources and not LISTED.fullmatch(member)
                    if unlisted or member not in self.scopes:
                        member = None
                    else:
                        pending.append(member)
                if not name.startswith("__"):
                    scope[name] = member
        return kept
