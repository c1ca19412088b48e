"""Python in a string, for a subprocess or for `exec`, goes through the same rules."""

import ast
import re

import libcst as cst

from porter.analysis.lazy_source import LazySource
from porter.rewrite.fragments import with_text
from porter.rewrite.rule import TextRule
from porter.rewrite.site import FIELD
from porter.rewrite.sites.matches import find, words_of_interest
from porter.syntax import limits
from porter.syntax.source import TextEdit

_LOOKS_LIKE_CODE = re.compile(r"import torch|from torch|torch\.[\w.]+\(|\.cuda\(|\.is_cuda\b")
_ESCAPE = re.compile(r"\\(\r?\n|.)")
_IMPORTS = {
    "torch_npu.": "import torch_npu",
    "npu_support.": "from porter.runtime import npu_support",
}
_BLOCK = "if 1:\n"


class CodeStrings(TextRule):
    kinds = ("string",)
    order = 80

    def leave_SimpleString(
        self, original_node: cst.SimpleString, updated_node: cst.SimpleString
    ) -> cst.SimpleString:
        text = updated_node.raw_value
        expected = self.function.startswith("assert") or "expect" in self.site.argument.lower()
        if self.site.use == "docstring" or not _LOOKS_LIKE_CODE.search(text) or expected:
            return updated_node
        code = self._readable(text)
        head = _BLOCK if re.match(r"(?:[ \t]*\r?\n)*[ \t]+\S", code) else ""
        source = LazySource((head + code).encode())
        try:
            matches = find(
                source, words_of_interest(source.data, self.options), self.options, embedded=True
            )
        except (SyntaxError, RecursionError, MemoryError, limits.PastLimit):
            return updated_node
        matches = [each.left_alone("prose") if each.is_prose else each for each in matches]
        written = LazySource((head + text).encode())
        edits = [edit for match in matches for edit in match.edits(written)]
        ported = written.spliced(edits + _imports(source, edits)).decode()[len(head) :]
        if ported.count(FIELD) != text.count(FIELD):  # an edit ran over a field of the f-string
            return updated_node
        for match in matches:
            line = written.line(match.located.start) - 1 - head.count("\n")
            self.notes += [
                note._replace(line=line + note.line, guard="", prose=False)
                for note in match.result.notes
            ]
        return with_text(updated_node, ported)

    def _readable(self, text: str) -> str:
        """The code that the text stands for, padded so that offsets stay the same."""
        if "r" not in self.site.prefix:
            text = _ESCAPE.sub(_unescaped, text)
        if "f" in self.site.prefix:
            text = text.replace("{{", " {").replace("}}", "} ")
        text = text.replace(f".{FIELD}", "  ")  # `torch.cuda.{name}` is still torch.cuda
        return re.sub(r"%(?=[sdr]\b)", "_", text).replace(FIELD, "_")


def _unescaped(found: re.Match[str]) -> str:
    if found[1] == "n" or (found[1].endswith("\n") and not found.start()):
        return "\n".rjust(len(found[0]))
    return {'"': '" ', "'": "' ", "t": "  "}.get(found[1], found[0])


def _imports(source: LazySource, edits: list[TextEdit]) -> list[TextEdit]:
    """The imports that the edits need, placed after the code's own first import."""
    needed = [line for name, line in _IMPORTS.items() if any(name in edit.text for edit in edits)]
    body = source.tree.body
    if source.data.startswith(_BLOCK.encode()):
        body = body[0].body  # type: ignore[attr-defined]
    first = next((node for node in body if isinstance(node, ast.Import | ast.ImportFrom)), None)
    if not needed or not first:
        return []
    return [TextEdit(source.end(first), source.end(first), "".join(f"; {line}" for line in needed))]
