"""One pass over a source: every mention of CUDA, with what the rules make of it."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from porter.rewrite import tokens, words
from porter.rewrite.facts import Facts, Located
from porter.rewrite.locate import Mention, mentions, words_with
from porter.rewrite.model import Options
from porter.rewrite.scopes import imported
from porter.rewrite.site import FIELD, Outcome
from porter.rewrite.source import Edit, Source
from porter.rewrite.tables import guards

_FAMILY = [stem.encode() for stem in (*words.STEMS, "_host_emptycache")]
_GUARD_STEMS = [stem.encode() for stem in guards.STEMS]
_GUARDS = {name.encode() for name in guards.GUARDS}


class Finding(NamedTuple):
    located: Located
    outcome: Outcome

    def edits(self, source: Source) -> Iterator[Edit]:
        old, new = self.located.site.code, self.outcome.code
        if old == new:
            return
        pieces = zip(self.located.pieces, old.split(FIELD), new.split(FIELD), strict=True)
        for (start, end), before, after in pieces:
            if before != after:
                yield _narrowed(source, start, end, before, after)


def _narrowed(source: Source, start: int, end: int, before: str, after: str) -> Edit:
    """The edit without the ends that stay. In code in a string, those may be written as escapes."""
    written = source.text(start, end)
    if written == before:
        return Edit(start, end, after)
    head = next((i for i, (a, b) in enumerate(zip(before, after, strict=False)) if a != b), 0)
    rest = zip(before[head:][::-1], after[head:][::-1], strict=False)
    tail = next((i for i, (a, b) in enumerate(rest) if a != b), 0)
    return Edit(
        start,
        end,
        written[:head] + after[head : len(after) - tail] + written[len(written) - tail :],
    )


def spans_of_interest(source: Source, options: Options) -> set[tokens.Span]:
    """The words that may be about CUDA. A file with none is never parsed."""
    data, lower = source.data, source.data.lower()
    spans = words_with(_FAMILY, lower)
    spans |= {span for span in words_with(_GUARD_STEMS, lower) if data[slice(*span)] in _GUARDS}
    return spans | whole_words({old.rpartition(".")[2] for old, _ in options.renames}, data)


def whole_words(names: set[str], data: bytes) -> set[tokens.Span]:
    wanted = {name.encode() for name in names}
    return {span for span in words_with(wanted, data) if data[slice(*span)] in wanted}


def find(source: Source, options: Options, *, embedded: bool = False) -> list[Finding]:
    spans = spans_of_interest(source, options)
    if not spans:
        return []
    from porter.rewrite.dispatch import outcome  # libcst takes a while to import

    found = list(mentions(source, spans))
    aliases = whole_words(set(_aliases(found)), source.code) - spans
    facts = Facts(source, embedded=embedded)
    sites: dict[int, Located] = {}
    for mention in [*found, *mentions(source, aliases)]:
        if mention.token and mention.token[0] in sites:
            continue
        located = facts.locate(mention)
        for each in (located, *facts.keywords(located)):
            sites.setdefault(each.pieces[0][0], each)
    results = ((located, outcome(located.site, options)) for _, located in sorted(sites.items()))
    return [Finding(located, result) for located, result in results if result]


def _aliases(found: list[Mention]) -> Iterator[str]:
    """Names that say nothing of CUDA, but were imported from it."""
    imports = {
        node
        for mention in found
        for node in mention.path[-2:]
        if isinstance(node, ast.Import | ast.ImportFrom)
    }
    for statement in imports:
        for name, origin in imported(statement):
            member = origin.rpartition(".")[2]
            in_harness = origin.startswith(guards.HARNESS)
            if member in guards.GUARDS or (not in_harness and words.FAMILY.search(origin)):
                if name != "*":
                    yield name
