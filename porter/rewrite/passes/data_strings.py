"""Leaves a string alone if it looks like code, but is only data: nothing runs or expects it."""

import ast
import re

from porter.analysis.data_flow import MUTATORS, DataFlow
from porter.analysis.scopes import Path, called
from porter.rewrite.sites.matches import RuleMatch
from porter.rewrite.sites.usage import STRING_METHODS

_CODE = re.compile(r"\.cuda\(|\.is_cuda\b|torch\.[\w.]+\(|import torch|from torch")
_PROGRAM = re.compile(r"import torch|from torch")
_RUNNING = re.compile(
    r"(?i)exec|eval|compil|script|run|call|check_output|popen|system|spawn|write|define|timer|timeit"
)
_EXPECTING = re.compile(r"^assert|^check|Regex|^(?:raises|warns)$")
# What these give depends on each letter of the text.
_MEASURING = re.compile(
    r"len|hash|repr|print|upper|lower|title|r?split|r?partition|count|r?find|r?index|sha\d+|md5"
)
_PASSING = re.compile(
    "|".join([*STRING_METHODS, *MUTATORS, "parametrize|encode|indent|list|tuple|dict|zip|items"])
)


def keep_data(matches: list[RuleMatch], flow: DataFlow) -> list[RuleMatch]:
    """Text that a test expects stays too, if the test holds such data: it may be made from it."""
    data, expected = set(), set()
    for index, ((site, _, path), result) in enumerate(matches):
        if site.kind != "string" or result.code == site.code or not _CODE.search(site.code):
            continue
        if site.use in ("docstring", "reason"):
            continue
        users = _users(path, flow)
        if _PROGRAM.search(site.code):
            if users and all(map(_MEASURING.fullmatch, users)):
                data.add(index)
        elif any(map(_EXPECTING.search, users)):
            expected.add(index)
        elif not any(map(_RUNNING.search, users)):
            data.add(index)
    at = flow.graph.at
    units = {at(matches[index].located.start) for index in data} - {None}
    data |= {index for index in expected if at(matches[index].located.start) in units}
    why = "text that is only data"
    return [each.left_alone(why) if index in data else each for index, each in enumerate(matches)]


def _users(start: Path, flow: DataFlow) -> set[str]:
    """The names of the functions from other files, and the methods, that the text is given to."""
    users, seen, todo = set(), {start[-1]}, [start]
    for path in todo:
        node, parent = path[-1], path[-2]
        call = path[:-2] if isinstance(parent, ast.keyword) else path[:-1]
        name = ""
        if isinstance(parent, ast.Compare):
            name = "assert"
        elif isinstance(parent, ast.Attribute):
            name = parent.attr
        elif isinstance(call[-1], ast.Call) and node is not call[-1].func and not flow.callee(call):
            name = called(call[-1]) or "call"
        if name and not _PASSING.fullmatch(name):
            users.add(name)
            continue
        for place in flow.onward(path):
            if place[-1] not in seen:
                seen.add(place[-1])
                todo.append(place)
    return users
