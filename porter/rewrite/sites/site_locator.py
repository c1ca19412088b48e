"""Turns a mention into a site: the smallest fragment that holds it, and the facts around."""

import ast
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from porter.analysis.guards import ACCELERATOR_CALLS, GUARDS, HARNESS, LIBRARY_TWINS
from porter.analysis.lazy_source import LazySource
from porter.analysis.mentions import Mention, word_ending
from porter.analysis.scopes import Scopes, at_import, called, dotted, enclosing, is_lookup
from porter.cuda_words import FAMILY
from porter.rewrite.site import FIELD, Site
from porter.rewrite.sites import usage
from porter.rewrite.tables.names import INDIRECT, MEMBERS, WRAPPER_SWITCHES
from porter.syntax import tokens
from porter.syntax.nodes import Function

_ANY_MEMBER = {*MEMBERS, *MEMBERS.values()}
_OWNABLE = {*MEMBERS, *INDIRECT}
_LONGEST = 20  # names in a chain that libcst is given
# Their keywords become attributes.
_RECORDS = {"SimpleNamespace", "Namespace", "Mock", "MagicMock"}


class Located(NamedTuple):
    site: Site
    pieces: list[tokens.Span]  # a string without its fields; a broken chain's names; else the whole
    path: list[Any]

    @property
    def start(self) -> int:
        return self.pieces[0][0]


class SiteLocator:
    def __init__(self, source: LazySource, mentions: Iterable[Mention], *, embedded: bool) -> None:
        self.source = source
        self.scopes = Scopes()
        self.embedded = embedded  # code in a string, which runs later
        self._scripted = usage.scripted_by_name(source)
        self.own_members = {name for mention in mentions for name in _members_defined(mention)}

    def locate(self, mention: Mention) -> Located:
        if mention.token:
            return self._text(mention.token, mention.path)
        node, path = mention.path[-1], mention.path
        word = self.source.text(mention.start, mention.end)
        span = mention.start, mention.end
        site = Site("own", word)
        if isinstance(node, ast.alias | ast.Import | ast.ImportFrom):
            path = path[:-1] if isinstance(node, ast.alias) else path
            module = getattr(path[-1], "module", None) or ""
            if module.partition(".")[0] == "torch" and not module.startswith(HARNESS):
                span = self.source.span(path[-1])
                code = self.source.text(*span)
                site = Site("import", code, module, at_import=self._at_import(path))
        elif isinstance(node, ast.keyword):
            call = path[-2]
            callee = self.scopes.resolve(call.func, path) if isinstance(call, ast.Call) else ""
            others = tuple(each.arg for each in path[-2].keywords if each.arg in ("cpu", "npu"))
            site = Site("keyword", word, callee=callee, keywords=others)
        elif word in WRAPPER_SWITCHES and _is_switched(path):
            span = self.source.span(path[-2])
            site = Site("setting", self.source.text(*span))
        elif isinstance(node, ast.Name | ast.Attribute):
            chain = _to_chain(path)
            if chain and (name := self._imported(chain)):
                return Located(self._name(name, chain), self._links(chain[-1]), chain)
            if isinstance(node, ast.Attribute):
                return self._member(node, span, path)
        return Located(site, [span], path)

    def keywords(self, located: Located) -> Iterator[Located]:
        """The keywords of a call to a located name, which its twin may spell differently."""
        is_call = located.site.kind == "name" and located.site.use == "called"
        for keyword in located.path[-2].keywords if is_call else ():
            if keyword.arg:
                start = self.source.start(keyword)
                site = Site("keyword", keyword.arg, callee=located.site.name)
                span = start, start + len(keyword.arg.encode())
                yield Located(site, [span], [*located.path[:-1], keyword])

    def _member(self, node: ast.Attribute, span: tokens.Span, path: list[Any]) -> Located:
        word, scripted = self.source.text(*span), self._is_scripted(path)
        site = Site("member", word, self._owner(node.value, word), usage.use_of_name(path))
        call = span[0], self.source.end(path[-2]) if site.use == "called" else span[1]
        if scripted and not site.name and self.source.text(*call) == "cuda()":
            return Located(Site("move", "cuda()"), [call], path)
        return Located(site._replace(scripted=scripted), [span], path)

    def _is_scripted(self, path: list[Any]) -> bool:
        return not self._in_string(path) and usage.is_scripted(path, self._scripted)

    def _in_string(self, path: list[Any]) -> bool:
        """Where an edit may add no quotes."""
        return self.embedded or ast.JoinedStr in map(type, path)

    def _at_import(self, path: list[Any]) -> bool:
        return not self._in_string(path) and at_import(path)

    def _imported(self, path: list[Any]) -> str:
        """The dotted name of the chain that ends the path, if it starts with an import."""
        root, *rest = dotted(path[-1])
        if not root or (not rest and not isinstance(path[-1].ctx, ast.Load)):
            return ""
        if [root, *rest] == ["self", "has_cudnn"] and b"def has_cudnn" not in self.source.code:
            return "self.has_cudnn"  # of the harness's class for CUDA
        origin = self.scopes.origin(root, path)
        if origin is None and root == "torch":
            origin = root
        elif origin is None and root in GUARDS and "*" in self.scopes.table(path[0]):
            origin = f"{HARNESS}.{root}"
        return ".".join([origin, *rest]) if origin else ""

    def _name(self, name: str, path: list[Any]) -> Site:
        node, parent = path[-1], path[-2]
        written = dotted(node)
        use, importing = usage.use_of_name(path), self._at_import(path)
        is_owner = is_lookup(parent) and parent.args[0] is node
        site = Site(
            "name",
            ".".join(written),
            name,
            use,
            member=str(parent.args[1].value) if is_owner else "",
            scripted=self._is_scripted(path),
            at_import=importing,
            has_torch=written[0] == "torch" or self.scopes.origin("torch", path) == "torch",
        )
        if name.rpartition(".")[2] in GUARDS or name in ACCELERATOR_CALLS or name in LIBRARY_TWINS:
            return usage.of_guard(site, path, self.source)
        if use == "called":
            keywords = tuple(keyword.arg for keyword in parent.keywords if keyword.arg)
            return site._replace(keywords=keywords, positionals=len(parent.args))
        return site

    def _links(self, node: Any) -> list[tokens.Span]:
        """The span of a chain, or of each name in it if anything but dots lies between them."""
        start, end = self.source.span(node)
        if end - start == len(".".join(dotted(node)).encode()):
            return [(start, end)]
        spans = []
        while isinstance(node, ast.Attribute):
            spans.append(word_ending(self.source.data, self.source.end(node)))
            node = node.value
        return [self.source.span(node), *reversed(spans)]

    def _owner(self, value: ast.AST, member: str) -> str:
        """The word "own" if the member may be one that a test defines."""
        if isinstance(value, ast.Name) and value.id in ("self", "cls"):
            return "own"
        made_by_torch = isinstance(value, ast.Call) and dotted(value.func)[0] == "torch"
        return "own" if member in self.own_members and not made_by_torch else ""

    def _text(self, token: tokens.Span, path: list[Any]) -> Located:
        source, (start, end) = self.source, token
        if source.data[start] == ord("#"):
            code = source.text(start, end).rstrip("\r")
            return Located(Site("comment", code), [(start, start + len(code.encode()))], path)
        bounds = [start, *(offset for field in source.fields(start) for offset in field[:2]), end]
        pieces = list(zip(bounds[::2], bounds[1::2], strict=True))
        code = FIELD.join(source.text(*piece) for piece in pieces)
        site = Site("string", code, prefix=tokens.prefix(source.data, start).decode())
        site = usage.of_string(site, path)
        is_global = next(enclosing(path)) is path[0] and isinstance(path[1], ast.Assign)
        if is_global and site.use == "assigned" and usage.asks_for_cuda_build(path[-1]):
            site = site._replace(use="extension") if b"cpp_extension" in source.code else site
        elif site.use == "member":
            owner = path[-2].args[0]
            name = self._imported([*path[:-1], owner]) or self._owner(owner, code.strip("\"'"))
            site = site._replace(name=name)
        elif site.use == "key" and (bindings := self.scopes.table(path[0]).get(site.argument)):
            site = site._replace(name=called(getattr(bindings[0].statement, "value", path[0])))
        return Located(site, pieces, path)


def _to_chain(path: list[Any]) -> list[Any]:
    """The path to the whole dotted name that a mention is in. Empty for a member of its value."""
    depth = len(path)
    while isinstance(path[depth - 2], ast.Attribute):
        depth -= 1
    parts = dotted(path[depth - 1])
    length, named = 0, False
    while length < min(len(parts), _LONGEST) and not (named and parts[length] in _ANY_MEMBER):
        named = named or parts[length] in GUARDS or FAMILY.search(parts[length]) is not None
        length += 1
    depth += len(parts) - length
    return path[:depth] if depth <= len(path) else []


def _is_switched(path: list[Any]) -> bool:
    statement = path[-2]
    return isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Constant)


def _members_defined(mention: Mention) -> Iterator[str]:
    """The members by the name of torch's own, such as `cuda`, that a mention defines."""
    node, path = mention.path[-1], mention.path
    if isinstance(node, ast.Attribute):
        if node.attr in _OWNABLE and isinstance(node.ctx, ast.Store):
            yield node.attr
    elif isinstance(node, ast.keyword):
        if node.arg in _OWNABLE and called(path[-2]) in _RECORDS:
            yield node.arg
    elif isinstance(node, ast.Constant):
        calls = (each for each in path[-3:-1] if isinstance(each, ast.Call))
        if any(called(call) == "namedtuple" for call in calls):
            yield from str(node.value).replace(",", " ").split()
    elif isinstance(node, Function) or isinstance(getattr(node, "ctx", None), ast.Store):
        name = node.name if isinstance(node, Function) else getattr(node, "id", "")
        if name in _OWNABLE and isinstance(next(enclosing(path)), ast.ClassDef):
            yield name
