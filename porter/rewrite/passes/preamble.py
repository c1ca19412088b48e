"""The imports that a ported file starts with."""

import ast

from porter.syntax.source import Source, TextEdit

SUPPORT = "from porter.runtime import npu_support"
LINES = (SUPPORT, "import torch_npu", "from torch_npu.contrib import transfer_to_npu")

# A file that says one of these runs on whatever accelerator there is, or was ported by hand.
_MARKS = (
    b"instantiate_device_type_tests", b"torch.accelerator", b"DTensorTestBase", b"get_devtype",
    b"get_all_device_types", b"import torch_npu", b"from torch_npu",
)  # fmt: skip


def may_be_generic(code: bytes) -> bool:
    return any(mark in code for mark in _MARKS)


def edits(source: Source, others: list[TextEdit], then: list[str]) -> list[TextEdit]:
    """The lines that the file lacks and those in `then`, above all that reads the device."""
    body = source.tree.body
    start = int(bool(body) and ast.get_docstring(source.tree, clean=False) is not None)
    while start < len(body) and getattr(body[start], "module", "") == "__future__":
        start += 1
    # Variables set before torch is imported are meant to be seen by it.
    first_use = min(
        (edit.start for edit in others if _needs_preamble(edit)), default=len(source.data)
    )
    for index in range(start, len(body)):
        code = source.code[slice(*source.span(body[index]))]
        if b"torch" in code or b"npu_support" in code or source.end(body[index]) > first_use:
            break
        if isinstance(body[index], ast.FunctionDef | ast.ClassDef):
            break
        if b"os.environ" in code:
            start = index + 1
    present = {
        " ".join(source.text(*source.span(node)).split())
        for node in body
        if isinstance(node, ast.Import | ast.ImportFrom) and source.start(node) < first_use
    }
    if SUPPORT in present and not any("torch_npu." in edit.text for edit in others):
        return []
    lines = [line for line in LINES if line not in present]
    lines += then if SUPPORT in lines else []
    text = "".join(line + source.newline for line in lines)
    if start < len(body):
        at = source.start(body[start])
        return [TextEdit(at, at, text)] if text else []
    at = len(source.data)
    return [TextEdit(at, at, (source.newline if source.data[-1:] not in b"\n" else "") + text)]


def _needs_preamble(edit: TextEdit) -> bool:
    return any(name in edit.text for name in ("npu_support", "torch_npu", "torch.npu"))
