"""Turns a mention into a site: the smallest fragment that holds it, and what the tree says of it."""

import ast
import re
from functools import cached_property
from typing import Any, NamedTuple

from porter.rewrite import tokens
from porter.rewrite.locate import Mention
from porter.rewrite.scopes import Function, Scopes, dotted, enclosing
from porter.rewrite.site import FIELD, Site
from porter.rewrite.source import Source
from porter.rewrite.tables.guards import GUARDS, HARNESS
from porter.rewrite.tables.names import BY_NAME, WRAPPER_SWITCHES

# A string keeps its role through these.
_CARRIERS = (ast.List, ast.Tuple, ast.Set, ast.BinOp, ast.IfExp, ast.BoolOp, ast.Starred)
_STRING_METHODS = {"format", "strip", "lstrip", "join", "replace", "dedent", "escape"}
_SKIPPING = re.compile(r"(?i)skip|^xfail|^requires?_")
_OWN_MEMBER = re.compile(
    rb"def[ \t]+(\w*cuda\w*)[ \t]*\([ \t\r\n]*(?:self|cls)|\.(\w*cuda\w*)[ \t]*=(?!=)"
)


class Located(NamedTuple):
    site: Site
    pieces: list[tokens.Span]  # the fragment, without the fields of an f-string
    path: list[Any]
    line: int


class Facts:
    def __init__(self, source: Source, *, embedded: bool = False) -> None:
        self.source = source
        self.scopes = Scopes()
        self.embedded = embedded  # code in a string, whose imports may lie elsewhere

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
                site = Site("import", self.source.text(*span), module, at_import=at_import(path))
        elif isinstance(node, ast.keyword):
            call = path[-2]
            callee = self.scopes.resolve(call.func, path) if isinstance(call, ast.Call) else ""
            site = Site("keyword", word, callee=callee)
        elif word in WRAPPER_SWITCHES and isinstance(path[-2], ast.Assign):
            span = self.source.span(path[-2])
            site = Site("setting", self.source.text(*span))
        elif isinstance(node, ast.Name | ast.Attribute):
            while isinstance(path[-2], ast.Attribute) and dotted(path[-1])[0]:
                path = path[:-1]
            if name := self._imported(path):
                span = self.source.span(path[-1])
                site = self._name(name, path)
            elif isinstance(node, ast.Attribute):
                path = mention.path
                site = Site("member", word, self._owner(node), self._use(path))
        return Located(site, [span], path, self.source.line(span[0]))

    def keywords(self, located: Located) -> list[Located]:
        """The keywords of a call to a located name, which its twin may spell differently."""
        if located.site.kind != "name" or located.site.use != "called":
            return []
        found = []
        for keyword in located.path[-2].keywords:
            if keyword.arg:
                start = self.source.start(keyword)
                site = Site("keyword", keyword.arg, callee=located.site.name)
                span = start, start + len(keyword.arg.encode())
                found.append(Located(site, [span], [*located.path[:-1], keyword], keyword.lineno))
        return found

    def _imported(self, path: list[Any]) -> str:
        """The dotted name of the chain that ends the path, if it starts with an import."""
        root, *rest = dotted(path[-1])
        if not root or (not rest and not isinstance(path[-1].ctx, ast.Load)):
            return ""
        origin = self.scopes.origin(root, path)
        if origin is None and root == "torch":
            origin = root
        elif origin is None and root in GUARDS and "*" in self.scopes.table(path[0]):
            origin = f"{HARNESS}.{root}"
        return ".".join([origin, *rest]) if origin else ""

    def _name(self, name: str, path: list[Any]) -> Site:
        node, parent = path[-1], path[-2]
        member = ""
        if self._is_lookup(parent) and parent.args[0] is node:
            member = str(parent.args[1].value)
        return Site(
            "name",
            self.source.text(*self.source.span(node)),
            name,
            self._use(path),
            member=member,
            at_import=at_import(path) and not self.embedded,
            has_torch=dotted(node)[0] == "torch" or self.scopes.origin("torch", path) == "torch",
        )

    @staticmethod
    def _is_lookup(node: ast.AST) -> bool:
        return (
            isinstance(node, ast.Call)
            and dotted(node.func)[-1] in BY_NAME
            and len(node.args) > 1
            and isinstance(node.args[1], ast.Constant)
        )

    @staticmethod
    def _use(path: list[Any]) -> str:
        node, parent = path[-1], path[-2]
        if not isinstance(node.ctx, ast.Load):
            return "stored"
        if isinstance(parent, ast.Call):
            if parent.func is node:
                return "called"
            return "probed" if dotted(parent.func)[-1] == "hasattr" else "passed"
        if isinstance(parent, ast.Compare):
            ordered = isinstance(parent.ops[0], ast.Lt | ast.LtE | ast.Gt | ast.GtE | ast.In)
            return "ordered" if ordered else "compared"
        return "subscripted" if isinstance(parent, ast.Subscript) else ""

    @cached_property
    def _own_members(self) -> set[str]:
        return {(a or b).decode() for a, b in _OWN_MEMBER.findall(self.source.code)}

    def _owner(self, node: ast.Attribute) -> str:
        """ "own" if the member may be one that the file defines itself."""
        if node.attr not in self._own_members:
            return ""
        value = node.value
        made_by_torch = isinstance(value, ast.Call) and dotted(value.func)[0] == "torch"
        return "" if made_by_torch else "own"

    def _text(self, token: tokens.Span, path: list[Any]) -> Located:
        source, (start, end) = self.source, token
        line = source.line(start)
        if source.data[start] == ord("#"):
            code = source.text(start, end).rstrip("\r")
            return Located(Site("comment", code), [(start, start + len(code.encode()))], path, line)
        bounds = [start, end]
        if tokens.is_formatted(source.data, start):
            bounds[1:1] = [
                at for field in tokens.formatted(source.data, start)[1] for at in field[:2]
            ]
        pieces = list(zip(bounds[::2], bounds[1::2], strict=True))
        code = FIELD.join(source.text(*piece) for piece in pieces)
        site = Site("string", code, prefix=tokens.prefix(source.data, start).decode())
        return Located(self._role(site, path), pieces, path, line)

    def _role(self, site: Site, path: list[Any]) -> Site:
        """Add what the string is for."""
        depth = len(path) - 1
        while _carries(path[depth - 1], path[depth]):
            depth -= 1
        node, parent = path[depth], path[depth - 1]
        if isinstance(parent, ast.Expr):
            return site._replace(use="docstring")
        if isinstance(parent, ast.Assert) and node is parent.msg:
            return site._replace(use="reason")
        if isinstance(parent, ast.Compare):
            other = parent.left if node is not parent.left else parent.comparators[0]
            other = other.func if isinstance(other, ast.Call) else other
            return site._replace(use="compared", argument=dotted(other)[-1])
        if isinstance(parent, ast.Assign):
            return site._replace(use="assigned", argument=dotted(parent.targets[0])[-1])
        if isinstance(parent, ast.Subscript):
            return site._replace(use="key", argument=dotted(parent.value)[-1])
        use = ""
        if isinstance(parent, ast.Dict):
            use = "key" if any(key is node for key in parent.keys) else "value"
            depth -= 1
            node, parent = parent, path[depth - 1]
        if isinstance(parent, ast.keyword):
            argument, call = parent.arg or "", path[depth - 2]
        elif isinstance(parent, ast.Call) and node is not parent.func:
            argument, call = str(parent.args.index(node)), parent
        else:
            return site._replace(use=use)
        if not isinstance(call, ast.Call):
            return site
        if self._is_lookup(call) and call.args[1] is node:
            owner = self.scopes.resolve(call.args[0], path)
            if site.code.strip("\"'") in self._own_members and not owner.startswith("torch"):
                owner = "own"
            site = site._replace(name=owner)
            use = "probed" if dotted(call.func)[-1] == "hasattr" else "member"
        elif _SKIPPING.search(dotted(call.func)[-1]) and re.search(r"\w\W* \W*\w", site.code):
            use = "reason"
        return site._replace(use=use, callee=".".join(dotted(call.func)), argument=argument)


def _carries(parent: ast.AST, node: ast.AST) -> bool:
    if isinstance(parent, ast.Attribute):
        return parent.attr in _STRING_METHODS
    if isinstance(parent, ast.Call):
        name = dotted(parent.func)[-1]
        return name in _STRING_METHODS and (parent.func is node or name in ("dedent", "escape"))
    return isinstance(parent, _CARRIERS)


def at_import(path: list[Any]) -> bool:
    """Whether the end of the path runs when the file is imported."""
    return not any(isinstance(scope, Function | ast.Lambda) for scope in enclosing(path))
