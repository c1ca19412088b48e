"""Which cards there are, and which tests need more than one."""

import ast
import os
import re
import subprocess
import sys

from porter.errors import PorterError

VISIBLE = "ASCEND_RT_VISIBLE_DEVICES"

# Too wide a net costs only time: a test that it catches runs with every card in sight.
_IN_SOURCE = re.compile(
    r"device_?count|multi_?(gpu|npu|acc|device|proc)|(lt|least|most)_x_gpu|world_size"
    r"|get_all_devices|\b(npu|cuda):[1-9{%]|(npu|cuda|device)\([1-9]\)|device=[1-9]\b"
    r"|DTensorTestBase|FSDPTest|init_process_group|VISIBLE_DEVICES\W{0,2} ?[=:] ",
    re.IGNORECASE,
)
_IN_REASON = re.compile(
    r"(multi\w*|\d|one|two|four|single|enough|more)\W{0,3}(\w+ ){0,2}"
    r"(gpu|npu|device|accelerator|card)|(gpu|npu|device)s?[ _]count",
    re.IGNORECASE,
)
_IN_ERROR = re.compile(r"invalid device (id|ordinal|index)|\b107001\b", re.IGNORECASE)
_COUNT = """
from porter.runtime import layer
layer.activate()
import torch
print("\\ncards:", torch.npu.device_count())
"""


def find() -> list[str]:
    """Ask torch_npu, in a process of its own: `porter test` itself never holds a device."""
    done = subprocess.run(
        [sys.executable, "-c", _COUNT], capture_output=True, text=True, stdin=subprocess.DEVNULL
    )
    if not (found := re.search(r"^cards: (\d+)$", done.stdout, re.MULTILINE)):
        last_line = done.stderr.strip().rpartition("\n")[2]
        if last_line.startswith("porter: "):
            raise PorterError(last_line.removeprefix("porter: "))
        raise PorterError(f"The cards could not be counted: {last_line}. Run `porter doctor`.")
    count = int(found[1])
    allowed = os.environ.get(VISIBLE, "").replace(",", " ").split()
    return allowed[:count] or [str(card) for card in range(count)]


def blames_cards(message: str, *, skipped: bool) -> bool:
    return bool((_IN_REASON if skipped else _IN_ERROR).search(message))


def mentions_cards(source: str) -> bool:
    return bool(_IN_SOURCE.search(source))


def needing_cards(source: str, tests: list[str]) -> set[str]:
    """The tests that speak of several devices: themselves, in their class, or through a name."""
    lines = source.split("\n")
    texts: dict[str, str] = {}
    classes: set[str] = set()

    def visit(node: ast.AST, owner: str | None) -> None:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.ClassDef):
                classes.add(child.name)
                note(child.name, [*child.decorator_list, *child.bases])
                visit(child, child.name)
            elif isinstance(child, ast.FunctionDef):
                note(child.name, [*child.decorator_list, child])
                if owner and child.name in ("setUp", "setUpClass", "world_size"):
                    note(owner, [child])
            elif isinstance(child, ast.Assign):
                for target in child.targets:
                    note(ast.unparse(target), [child])
            elif isinstance(child, ast.stmt):
                visit(child, owner)

    def note(name: str, nodes: list[ast.expr | ast.stmt]) -> None:
        parts = [line for node in nodes for line in lines[node.lineno - 1 : node.end_lineno]]
        texts[name] = "\n".join([texts.get(name, ""), *parts])

    visit(ast.parse(source), None)
    # A class's fixtures count for that class alone, not for all that call super().setUp().
    words = {
        name: set(re.findall(r"\w+", text)) - {"setUp", "setUpClass"}
        for name, text in texts.items()
    }
    marked = {name for name, text in texts.items() if mentions_cards(text)}
    while more := {name for name in words.keys() - marked if words[name] & marked}:
        marked |= more

    # Device and parameter suffixes are added at import: test_add becomes test_add_npu_int8.
    marked_classes = tuple(marked & classes)
    marked_tests = tuple(name + "_" for name in marked if name.startswith("test"))

    def is_marked(test: str) -> bool:
        *owners, name = test.partition("[")[0].split("::")
        return (name + "_").startswith(marked_tests) or "".join(owners).startswith(marked_classes)

    return set(filter(is_marked, tests))
