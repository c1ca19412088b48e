"""Builds the libcst node of a site, and turns a rule's result back into code.

Only the fragment becomes a node, and a name or a string is built without the parser: a libcst
round trip of whole files takes more than ten times as long as a port.
"""

from typing import TypeVar

import libcst as cst

from porter.rewrite.site import Site

Chain = cst.Name | cst.Attribute
_Text = TypeVar("_Text", cst.SimpleString, cst.Comment)

_REST = cst.Name("_")  # stands for the code beside the fragment: an owner, or an argument's value
_EMPTY = cst.Module([])
# Around the text of an `.expect` file, which may itself start or end with quotes.
_OPENING, _CLOSING = "''' ", " '''"


def node_of(site: Site) -> cst.CSTNode:
    match site.kind:
        case "name" | "own":
            return chain(site.code)
        case "member":
            return cst.Attribute(_REST, cst.Name(site.code))
        case "move":
            return cst.Call(cst.Attribute(_REST, cst.Name(site.code.removesuffix("()"))))
        case "keyword":
            return cst.Arg(_REST, keyword=cst.Name(site.code))
        case "string":
            return cst.SimpleString(site.code)
        case "output":
            return cst.SimpleString(_OPENING + site.code + _CLOSING)
        case "comment":
            return cst.Comment(site.code)
        case "import" | "setting":
            return cst.parse_module(site.code)


def code_of(site: Site, node: cst.CSTNode) -> str:
    """The code that takes the place of the site's."""
    match node:
        case cst.Module():
            return node.code
        case cst.Arg(keyword=cst.Name(value=keyword)):
            return keyword
        case cst.SimpleString() if site.kind == "output":
            return node.value[len(_OPENING) : -len(_CLOSING)]
    code = _EMPTY.code_for_node(node)
    return code.removeprefix(f"{_REST.value}.") if site.kind in ("member", "move") else code


def chain(name: str) -> Chain:
    root, *rest = name.split(".")
    node: Chain = cst.Name(root)
    for part in rest:
        node = cst.Attribute(node, cst.Name(part))
    return node


def missing(name: str) -> cst.Call:
    """The stand-in for something that torch_npu lacks."""
    return cst.Call(chain("npu_support.missing"), [cst.Arg(cst.SimpleString(f'"{name}"'))])


def dotted_name(node: cst.BaseExpression) -> str:
    if isinstance(node, cst.Attribute):
        return f"{dotted_name(node.value)}.{node.attr.value}"
    return cst.ensure_type(node, cst.Name).value


def text_of(node: cst.SimpleString | cst.Comment) -> str:
    """A comment, or what stands between the quotes of a string, with its escapes as written."""
    return node.raw_value if isinstance(node, cst.SimpleString) else node.value


def with_text(node: _Text, text: str) -> _Text:
    if text == text_of(node):
        return node
    quote = node.quote if isinstance(node, cst.SimpleString) else ""
    return node.with_changes(value=quote + text + quote)
