"""Finds the tests in which a patch only moves tensors and modules to the NPU.

`move_to_npu` does the same without hand edits, by making the NPU the default device. That is the
same only if every moved value is made on the default device, so anything else keeps its edits.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from porter.importing.line_accounting import KEPT, RULE, LineResult
from porter.patching.edits import Edit, splice
from porter.plural import counted, listed
from porter.syntax import tokens
from porter.syntax.outline import Outline, outline
from porter.syntax.test_ids import parent

# The functions of torch that take their device from the default, as in torch.utils._device.
_FACTORY = re.compile(
    r"torch\.(empty(_strided|_permuted)?|ones|zeros|full|eye|arange|linspace|logspace|tensor"
    r"|rand|randn|randint|randperm|scalar_tensor|sparse_(coo|csr|csc|bsr|bsc)_tensor"
    r"|tri[lu]_indices|(bartlett|blackman|hamming|hann|kaiser)_window)"
)
_LIKE = re.compile(r"torch\.\w+_like|(copy\.)?deepcopy")
_TORCH_MODULE = re.compile(r"(torch\.)?nn\.([a-z]\w*\.)*[A-Z]\w*")
_NPU = re.compile(r"'npu(:0)?'|torch\.device\('npu(:0)?'\)")
# With these, a test has CPU tensors whatever the default is, or runs where the default is not set.
_NEEDS_THE_CPU = re.compile(
    rb"(?i:cpu|numpy)|\bnp\.|Tensor\(|Generator|\.load\b|pickle|\byield\b|set_default_"
    rb"|(?i:jit|script|thread|process|spawn|DataLoader)|\bdevices?\b[^()\n]*\):"
    rb"|random_split|Sampler|pack\w*_sequence"  # torch makes CPU-only tensors inside these
)
SHOWN_TESTS = 5


def movable_tests(ruled: bytes, edits: Sequence[Edit]) -> dict[str, bool]:
    """The tests whose edits are all such moves. True if a test makes other tensors as well."""
    if not any(b"npu" in line for edit in edits for line in edit.lines):
        return {}
    file = outline(ruled)
    by_test = defaultdict(list)
    for edit in edits:
        by_test[edit.test].append(edit)
    found = {}
    for name, own in by_test.items():
        scope = file.scopes.get(name)
        if not (scope and scope.is_test) or "#" in name or parent(parent(name)):
            continue
        if any(edit.start < scope.body or edit.end > scope.end for edit in own):
            continue
        old = b"".join(file.lines[scope.line : scope.end])
        new = b"".join(
            splice(file.lines[scope.line : scope.end], (e.moved(-scope.line) for e in own))
        )
        if b"npu" not in new or _NEEDS_THE_CPU.search(b"".join(file.text(name))):
            continue
        if (moves := _TestMoves.between(old, new, file)) and moves.are_all_covered():
            found[name] = moves.leaves_tensors_on_the_cpu()
    return found


def is_moved(ruled: bytes, test: str) -> bool:
    """Whether `move_to_npu` has this test already."""
    file = outline(ruled)
    scope = file.scopes[test]
    return any(b"@npu_support.on_npu" in line for line in file.lines[scope.start : scope.line])


def notes_on(tests: Sequence[str], movable: dict[str, bool], taken: bool) -> list[str]:
    if not tests:
        return []
    named = f"{counted(len(tests), 'test')}: {listed(tests, SHOWN_TESTS)}"
    if not taken:
        return [f"--move-to-npu would replace the edits in {named}"]
    notes = [f"move_to_npu replaces the edits in {named}"]
    if wider := [test for test in tests if movable[test]]:
        notes.append(f"tensors that the patch left on the CPU move too, in {', '.join(wider)}")
    return notes


def account(
    results: list[LineResult], edits: Sequence[Edit], tests: Collection[str], ruled: bytes
) -> list[LineResult]:
    """The patch's lines, with those that only the edits in `tests` have counted as covered."""
    lines = outline(ruled).lines
    left: dict[tuple[str, bytes], int] = defaultdict(int)
    for edit in edits:
        if edit.test in tests:
            for sign, own in ("-", lines[edit.start : edit.end]), ("+", edit.lines):
                for line in own:
                    left[sign, line.strip()] += 1
    accounted = []
    for each in results:
        key = each.line.sign, each.line.text.strip()
        is_covered = each.kind == KEPT and left[key] > 0
        left[key] -= is_covered
        accounted.append(LineResult(each.line, RULE, "move_to_npu") if is_covered else each)
    return accounted


class _TestMoves(ast.NodeTransformer):
    """Takes the moves out of a test's syntax tree, and remembers the values that they moved."""

    def __init__(self, file: Outline) -> None:
        self.file = file
        self.moved: list[ast.expr] = []
        self.tree: ast.AST = ast.Module([], [])

    @classmethod
    def between(cls, old: bytes, new: bytes, file: Outline) -> "_TestMoves | None":
        """None if the two versions of the test differ in more than moves."""
        moves = cls(file)
        try:
            before, after = (
                ast.parse(b"if 1:\n" + x if x[:1].isspace() else x) for x in (old, new)
            )
            moves.tree = moves.visit(after)
            is_same = ast.dump(before) == ast.dump(moves.tree)
        except (SyntaxError, ValueError, RecursionError):
            return None
        return moves if moves.moved and is_same and _comments(old) == _comments(new) else None

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        keywords = {keyword.arg: keyword for keyword in node.keywords}
        if isinstance(node.func, ast.Attribute) and set(keywords) <= {"device"}:
            given = ",".join(
                ast.unparse(x) for x in (*node.args, *(k.value for k in node.keywords))
            )
            method = node.func.attr
            if (method == "npu" and given in ("", "0")) or (
                method == "to" and _NPU.fullmatch(given)
            ):
                self.moved.append(node.func.value)
                return node.func.value
        if "device" in keywords and _NPU.fullmatch(ast.unparse(keywords["device"].value)):
            node.keywords.remove(keywords["device"])
            self.moved.append(node)
        return node

    def are_all_covered(self) -> bool:
        return all(self._is_new(value) or self._is_on_the_npu(value, ()) for value in self.moved)

    def leaves_tensors_on_the_cpu(self) -> bool:
        moved = {node for value in self.moved for node in ast.walk(value)}
        calls = (node for node in ast.walk(self.tree) if isinstance(node, ast.Call))
        return any(call not in moved and _FACTORY.fullmatch(_name(call)) for call in calls)

    def _is_new(self, node: ast.AST) -> bool:
        """Whether this expression makes its value there and then, on the default device."""
        if isinstance(node, ast.BinOp):
            sides = [side for side in (node.left, node.right) if not isinstance(side, ast.Constant)]
            return bool(sides) and all(map(self._is_new, sides))
        if not isinstance(node, ast.Call) or any(k.arg in ("device", None) for k in node.keywords):
            return False
        name = _name(node)
        if _FACTORY.fullmatch(name) or self._is_module_class(name):
            return True
        is_method = isinstance(node.func, ast.Attribute) and node.func.attr not in ("to", "type")
        return is_method and self._is_new(node.func.value)  # type: ignore[attr-defined]

    def _is_module_class(self, name: str) -> bool:
        if _TORCH_MODULE.fullmatch(name):
            return not name.endswith(("Parameter", "Buffer"))
        if any(isinstance(n, ast.ClassDef) and n.name == name for n in ast.walk(self.tree)):
            return True
        scope = self.file.scopes.get(name)
        if scope is None or not scope.is_class:
            return False
        texts = (b"".join(self.file.text(each.name)) for each in self.file.lineage(name))
        return not any(map(_NEEDS_THE_CPU.search, texts))

    def _is_on_the_npu(self, node: Any, seen: tuple[str, ...]) -> bool:
        """Whether the patch has already moved what this value is made from."""
        if node in self.moved and self._is_new(node):
            return True
        if isinstance(node, ast.Name):
            values = list(self._values_of(node.id))
            if node.id in seen:
                return True
            if any(value in self.moved and _name(value) == node.id for value in values):
                # `x = x.npu()` leaves no copy on the CPU.
                return all(self._is_new(v) or _name(v) == node.id for v in values)
            return bool(values) and all(self._is_on_the_npu(v, (*seen, node.id)) for v in values)
        if isinstance(node, ast.List | ast.Tuple):
            return bool(node.elts) and all(self._is_on_the_npu(each, seen) for each in node.elts)
        if isinstance(node, ast.Attribute | ast.Subscript):
            return self._is_on_the_npu(node.value, seen)
        if isinstance(node, ast.Call) and not any(k.arg == "device" for k in node.keywords):
            is_like = node.args and _LIKE.fullmatch(_name(node))
            return self._is_on_the_npu(node.args[0] if is_like else node.func, seen)
        return False

    def _values_of(self, name: str) -> Iterator[ast.AST]:
        """What a name is assigned or loops over. Any other binding gives a node of no value."""
        plain: dict[ast.AST, ast.AST] = {}
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Assign):
                plain |= dict.fromkeys(node.targets, node.value)
            elif isinstance(node, ast.For):
                plain[node.target] = node.iter
            elif isinstance(node, ast.arg) and node.arg == name:
                yield node
            elif isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Store):
                yield plain.get(node, node.ctx)


def _name(node: ast.AST) -> str:
    return ast.unparse(node.func if isinstance(node, ast.Call) else node)


def _comments(text: bytes) -> list[bytes]:
    return [token for token in tokens.split(text) if token.startswith(b"#")]
