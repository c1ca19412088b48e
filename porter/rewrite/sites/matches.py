"""One pass over a source: every mention of CUDA, with what the rules make of it."""

import ast
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from porter import cuda_words
from porter.analysis import guards
from porter.analysis.lazy_source import LazySource
from porter.analysis.mentions import Mention, mentions, whole_words, word_ending, words_with
from porter.analysis.scopes import called, dotted, imported, is_lookup, module_alias
from porter.rewrite.phrases import shared_length
from porter.rewrite.site import FIELD, RuleResult, Site
from porter.rewrite.sites.site_locator import Located, SiteLocator
from porter.rewrite.sites.usage import asks_for_cuda_build, builds_around
from porter.syntax import tokens
from porter.syntax.source import TextEdit
from porter.workspace.rule_options import Options

_FAMILY = [stem.encode() for stem in (*cuda_words.STEMS, "_host_emptycache")]
# Text about CUDA that does not say so: the name of a source file, and the allocator's message.
_OTHER_TEXT = re.compile(rb"""\.cuh?(?=["'])"""), re.compile(rb"has a total capacity")
_SUPPORTED = "supported_activities"
_GUARD_STEMS = [stem.encode() for stem in guards.STEMS]
_GUARDS = {name.encode() for name in guards.GUARDS}


class RuleMatch(NamedTuple):
    """A site, where it is in the file, and what a rule made of it."""

    located: Located
    result: RuleResult

    def edits(self, source: LazySource) -> Iterator[TextEdit]:
        site, spans, _ = self.located
        if not self.is_changed:
            return
        if site.kind == "name" and len(spans) > 1:
            yield from _relinked(spans, self.result.code)
            return
        pieces = zip(spans, site.code.split(FIELD), self.result.code.split(FIELD), strict=True)
        for (start, end), before, after in pieces:
            if before != after:
                yield TextEdit(start, end, _as_written(source.text(start, end), before, after))

    def left_alone(self, why: str, *, harmless: bool = True) -> "RuleMatch":
        located, result = self
        kept = (
            note._replace(state="kept", why=why, lacks="", guard="", harmless=harmless)
            for note in result.notes
        )
        return RuleMatch(located, result._replace(code=located.site.code, notes=tuple(kept)))

    @property
    def is_changed(self) -> bool:
        return self.result.code != self.located.site.code

    @property
    def is_prose(self) -> bool:
        return any(note.prose for note in self.result.notes)


def _relinked(spans: list[tokens.Span], chain: str) -> Iterator[TextEdit]:
    """Spread a new chain over the names of one that is broken over lines."""
    links = [chain] if "(" in chain else chain.rsplit(".", len(spans) - 1)
    merged = len(spans) - len(links)
    yield TextEdit(spans[0][0], spans[merged][1], links[0])
    for (start, end), link in zip(spans[merged + 1 :], links[1:], strict=True):
        yield TextEdit(start, end, link)


def _as_written(written: str, before: str, after: str) -> str:
    """In code in a string, the parts that stay may be written as escapes or fields."""
    if written == before:
        return after
    head = shared_length(before, after)
    tail = shared_length(before[head:][::-1], after[head:][::-1])
    return written[:head] + after[head : len(after) - tail] + written[len(written) - tail :]


def words_of_interest(data: bytes, options: Options) -> set[tokens.Span]:
    lower = data.lower()
    spans = words_with(_FAMILY, lower)
    spans |= {span for span in words_with(_GUARD_STEMS, lower) if data[slice(*span)] in _GUARDS}
    spans |= {found.span() for pattern in _OTHER_TEXT for found in pattern.finditer(data)}
    return spans | whole_words({old.rpartition(".")[2] for old, _ in options.renames}, data)


def find(
    source: LazySource, spans: set[tokens.Span], options: Options, *, embedded: bool = False
) -> list[RuleMatch]:
    """What the rules make of the words at `spans`, in the order of the source."""
    if not spans:
        return []
    found = list(mentions(source, spans))
    if aliases := set(_aliases(found)):
        spans = whole_words(aliases, source.data) - spans
        found += [mention for mention in mentions(source, spans) if not mention.token]
    chains = (node for each in found for node in _companions(each, source) if dotted(node)[0])
    found += mentions(source, {word_ending(source.data, source.end(node)) for node in chains})
    locator = SiteLocator(source, found, embedded=embedded)
    sites: dict[int, Located] = {}
    for mention in found:
        if not (mention.token and mention.token[0] in sites):
            located = locator.locate(mention)
            for each in (located, *locator.keywords(located)):
                sites.setdefault(each.start, each)
    return [match for start in sorted(sites) if (match := match_at(sites[start], options))]


def match_at(located: Located, options: Options) -> RuleMatch | None:
    result = apply_rules(located.site, options)
    return RuleMatch(located, result) if result else None


def apply_rules(site: Site, options: Options) -> RuleResult | None:
    return _dispatcher()(site, options)


@cache
def _dispatcher() -> Callable[[Site, Options], RuleResult | None]:
    from porter.rewrite import dispatch  # libcst takes a while to import

    return dispatch.apply_rules


def _aliases(found: list[Mention]) -> Iterator[str]:
    """Names that say nothing of CUDA, but were imported from it."""
    nodes = {node for mention in found for node in mention.path[-4:]}
    yield from (node.targets[0].id for node in nodes if module_alias(node))
    for statement in (node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)):
        for name, origin in imported(statement):
            member = origin.rpartition(".")[2]
            is_guard = member in guards.GUARDS
            from_cuda = bool(cuda_words.FAMILY.search(origin))
            if origin.startswith(guards.HARNESS) and not guards.QUESTIONS.match(member):
                from_cuda = False
            known = name in guards.GUARDS or name == "*" or cuda_words.FAMILY.search(name)
            if (is_guard or from_cuda) and not known and name not in guards.ELSEWHERE:
                yield name


def _companions(mention: Mention, source: LazySource) -> list[ast.AST]:
    """What must change with a mention, though it says nothing of CUDA."""
    path = mention.path
    if mention.token and len(path) > 1 and is_lookup(path[-2]):
        return path[-2].args[:1]
    if asks_for_cuda_build(path[-1]):
        return builds_around(path, source)
    if type(path[-1]) is ast.Attribute and dotted(path[-1])[-2:] == ["ProfilerActivity", "CUDA"]:
        if isinstance(path[-2], ast.Compare) and called(path[-2].comparators[0]) == _SUPPORTED:
            return [getattr(path[-2].comparators[0], "func", path[-1])]
        call = next((node for node in reversed(path) if isinstance(node, ast.Call)), None)
        if call and called(call) == "profile":
            return [call.func, *ast.iter_child_nodes(path[-2])]
    return []
