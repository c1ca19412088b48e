"""The base classes of the rules. A rule is a libcst transformer of one small fragment."""

import re
from collections.abc import Callable, Container, Iterator
from functools import partial
from typing import ClassVar, TypeVar

import libcst as cst

from porter.cuda_words import FAMILY
from porter.rewrite.fragments import Chain, chain, dotted_name, text_of, with_text
from porter.rewrite.site import Guard, Kind, RuleNote, Site, Traits
from porter.workspace.rule_options import Options

_WORD = re.compile(r"\w+")
_Text = TypeVar("_Text", cst.SimpleString, cst.Comment)


class Rule(cst.CSTTransformer):
    """Rules are asked by rising `order`, and the first that makes a note decides the fragment."""

    kinds: ClassVar[tuple[Kind, ...]]
    order: ClassVar[int] = 50
    traits: ClassVar[Traits] = Traits()

    def __init__(self, site: Site, options: Options) -> None:
        self.site = site
        self.options = options
        self.notes: list[RuleNote] = []

    def on_visit(self, node: cst.CSTNode) -> bool:
        """A rule gets the fragment's top node, and looks into that itself."""
        return isinstance(node, cst.Module | cst.SimpleStatementLine)

    def note_rewritten(self, *, guard: Guard = "") -> None:
        self.notes.append(RuleNote("rewritten", self.site.code, guard=guard))

    def note_kept(self, why: str, *, harmless: bool = True) -> None:
        self.notes.append(RuleNote("kept", self.site.code, why, harmless=harmless))

    def note_reported(self, why: str, *, guard: Guard = "") -> None:
        self.notes.append(RuleNote("reported", self.site.code, why, guard=guard))


class NameRule(Rule):
    """A rule about a dotted name such as `torch.cuda.Stream`, however the file imports it."""

    def starts(self, node: cst.BaseExpression) -> Iterator[tuple[Chain, str]]:
        """The chain and each shorter start of it, with the full names that they resolve to."""
        name = self.site.name
        while isinstance(node, cst.Attribute):
            yield node, name
            node, name = node.value, name.rpartition(".")[0]
        yield cst.ensure_type(node, cst.Name), name

    def start_in(self, node: Chain, last_names: Container[str]) -> str:
        """The full name of the shortest start that ends in one of the names. Empty if none does."""
        names = (name for _, name in self.starts(node) if name.rpartition(".")[2] in last_names)
        return min(names, key=len, default="")

    def with_start(self, node: Chain, old: str, new: str) -> Chain:
        """The chain with `old`, the start of its full name, replaced by `new`."""
        *longer, (root, imported) = self.starts(node)
        start, name = next(
            each for each in ((root, imported), *reversed(longer)) if len(each[1]) >= len(old)
        )
        new += name[len(old) :]
        if f"{new}.".startswith(f"{imported}."):
            # `dist.is_nccl_available` keeps the file's own name for torch.distributed.
            new = dotted_name(root) + new[len(imported) :]
        elif new.startswith("torch.") and not self.site.has_torch:
            new = "torch_npu." + (new[len("torch.") :] if new.startswith("torch.npu") else new)
        return node.deep_replace(start, chain(new))


class TextRule(Rule):
    """A rule about a string or a comment, as it is written in the file."""

    @property
    def function(self) -> str:
        """The last name of the call that the string is passed to."""
        return self.site.callee.rpartition(".")[2]

    def substitute(
        self,
        node: _Text,
        pattern: re.Pattern[str],
        new: Callable[[str], str],
        *,
        prose: bool = False,
    ) -> _Text:
        """The node with each match rewritten that `new` changes."""
        return self.substitute_in_context(node, pattern, lambda found: new(found[0]), prose=prose)

    def substitute_in_context(
        self,
        node: _Text,
        pattern: re.Pattern[str],
        new: Callable[[re.Match[str]], str],
        *,
        prose: bool = False,
    ) -> _Text:
        """The same, for a `new` that looks at the line around the match."""

        def replace(found: re.Match[str], line: int) -> str:
            # After a backslash, an n would make an escape.
            is_escaped = found.string.endswith("\\", 0, found.start())
            replacement = found[0] if is_escaped else new(found)
            if replacement != found[0]:
                self.notes.append(RuleNote("rewritten", found[0], line=line, prose=prose))
            return replacement

        lines = enumerate(text_of(node).split("\n"))
        new_lines = [pattern.sub(partial(replace, line=number), line) for number, line in lines]
        return with_text(node, "\n".join(new_lines))

    def note_mentions(self, node: _Text, note: RuleNote) -> _Text:
        """Give each mention of CUDA that is left in the node a copy of the note."""
        for number, line in enumerate(text_of(node).split("\n")):
            if FAMILY.search(line):
                words = filter(FAMILY.search, _WORD.findall(line))
                self.notes += [note._replace(text=word, line=number) for word in words]
        return node

    def keep(self, node: _Text, why: str, *, harmless: bool = False) -> _Text:
        return self.note_mentions(node, RuleNote("kept", "", why, harmless=harmless))

    def report(self, node: _Text, why: str, *, harmless: bool = False) -> _Text:
        return self.note_mentions(node, RuleNote("reported", "", why, harmless=harmless))


def lacking(text: str, what: str, *, optional: bool = False, line: int = 0) -> RuleNote:
    """The note that makes porter skip the tests which need `what`."""
    return RuleNote(
        "reported", text, f"torch_npu lacks {what}", line, lacks=what, optional=optional
    )
