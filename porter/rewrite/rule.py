"""What the rules are made of: libcst transformers of one small fragment."""

import re
from collections.abc import Callable
from typing import ClassVar

import libcst as cst

from porter.cuda_words import FAMILY
from porter.rewrite.site import Guard, Kind, Note, Site
from porter.workspace.rule_options import Options

_WORD = re.compile(r"\w+")


class Rule(cst.CSTTransformer):
    """The first rule that makes a note about a site has it. A low `order` is asked early."""

    kinds: ClassVar[tuple[Kind, ...]]
    order: ClassVar[int] = 50

    def __init__(self, site: Site, options: Options) -> None:
        self.site = site
        self.options = options
        self.notes: list[Note] = []


class NameRule(Rule):
    """A rule about a name, or a chain of them such as `torch.cuda.Stream`."""

    def rename(self) -> str | None:
        """The chain to write instead, if any."""
        raise NotImplementedError

    def on_visit(self, node: cst.CSTNode) -> bool:
        return False  # the chain is judged as a whole

    def leave_Name(
        self, original_node: cst.CSTNode, updated_node: cst.BaseExpression
    ) -> cst.BaseExpression:
        new = self.rename()
        return chain(new) if new and new != self.site.code else updated_node

    leave_Attribute = leave_Name

    def rewrite(self, new: str, *, guard: Guard = "") -> str:
        self.notes.append(Note("rewritten", self.site.code, guard=guard))
        return new

    def keep(self, why: str, *, harmless: bool = True) -> str:
        self.notes.append(Note("kept", self.site.code, why, harmless=harmless))
        return self.site.code

    def report(self, why: str, *, guard: bool = False) -> str:
        self.notes.append(Note("reported", self.site.code, why, guard="cuda" if guard else ""))
        return self.site.code

    def spelled(self, old: str, new: str) -> str:
        """The site's chain with `old`, the start of its full name, turned into `new`."""
        written, full = self.site.code.split("."), self.site.name.split(".")
        alias = ".".join(full[: len(full) - len(written) + 1])
        new += self.site.name[len(old) :]
        # `dist.is_nccl_available` keeps the file's own name for torch.distributed.
        if new.startswith(alias + "."):
            return written[0] + new[len(alias) :]
        if self.site.has_torch or not new.startswith("torch."):
            return new
        return "torch_npu." + (new[len("torch.") :] if new.startswith("torch.npu") else new)


class TextRule(Rule):
    """A rule about the text of a string or a comment, as it is written in the file."""

    def reword(self, text: str) -> str:
        raise NotImplementedError

    def on_visit(self, node: cst.CSTNode) -> bool:
        return False

    def leave_SimpleString(
        self, original_node: cst.SimpleString, updated_node: cst.SimpleString
    ) -> cst.SimpleString:
        quote, text = updated_node.quote, updated_node.raw_value
        new = self.reword(text)
        return updated_node if new == text else cst.SimpleString(quote + new + quote)

    def leave_Comment(self, original_node: cst.Comment, updated_node: cst.Comment) -> cst.Comment:
        return cst.Comment(self.reword(updated_node.value))

    @property
    def function(self) -> str:
        """The last name of the call that the string is passed to."""
        return self.site.callee.rpartition(".")[2]

    def substitute(
        self, pattern: re.Pattern[str], new: Callable[[str], str], text: str, *, prose: bool = False
    ) -> str:
        """Rewrite each match that `new` changes."""
        lines = text.split("\n")
        for number, line in enumerate(lines):

            def replace(found: re.Match[str], number: int = number) -> str:
                # After a backslash, an n would make an escape.
                is_escaped = found.string.endswith("\\", 0, found.start())
                replacement = found[0] if is_escaped else new(found[0])
                if replacement != found[0]:
                    self.notes.append(Note("rewritten", found[0], line=number, prose=prose))
                return replacement

            lines[number] = pattern.sub(replace, line)
        return "\n".join(lines)

    def settle(self, text: str, note: Note) -> str:
        """Give each mention that is left in the text a copy of the note."""
        for number, line in enumerate(text.split("\n")):
            if FAMILY.search(line):
                words = filter(FAMILY.search, _WORD.findall(line))
                self.notes += [note._replace(text=word, line=number) for word in words]
        return text


def chain(name: str) -> cst.Name | cst.Attribute:
    root, *rest = name.split(".")
    node: cst.Name | cst.Attribute = cst.Name(root)
    for part in rest:
        node = cst.Attribute(node, cst.Name(part))
    return node


def lacking(text: str, what: str, *, optional: bool = False, line: int = 0) -> Note:
    return Note("reported", text, f"torch_npu lacks {what}", line, lacks=what, optional=optional)
