"""Decides which tests cannot work without something that torch_npu lacks."""

import ast
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from porter.rewrite.conditions import Conditions
from porter.rewrite.findings import Finding, whole_words
from porter.rewrite.locate import mentions
from porter.rewrite.outline import FIXTURES, Outline, Unit
from porter.rewrite.scopes import Function, called, dotted


def needed(
    findings: Iterable[Finding], outline: Outline, conditions: Conditions
) -> dict[Unit, str]:
    """Each test and fixture that needs a skip, and the first thing that it lacks."""
    causes: dict[Unit, str] = {}
    for located, outcome in findings:
        for note in outcome.notes:
            unit = outline.at(located.start) if note.lacks else None
            if unit and (unit.is_test or not note.optional) and _runs(located.path, conditions):
                causes.setdefault(unit, note.lacks)
    helpers = [unit for unit in causes if not unit.is_test]
    while helpers:
        helpers = _spread(helpers, causes, outline, conditions)
    return {
        unit: causes[unit]
        for unit in outline.units
        if unit in causes
        and (unit.is_test or (unit.name in FIXTURES - {"__init__"} and unit.owner))
        and not is_skipped(unit, conditions)
    }


def is_skipped(unit: Unit, conditions: Conditions) -> bool:
    decorators = [*unit.node.decorator_list, *(unit.owner.decorator_list if unit.owner else ())]
    return any(map(conditions.skips, decorators))


def _spread(
    helpers: list[Unit], causes: dict[Unit, str], outline: Outline, conditions: Conditions
) -> list[Unit]:
    """Pass the helpers' causes on to their users, and return those that are helpers themselves."""
    source, users = outline.source, []
    names = {helper.name for helper in helpers} - FIXTURES
    for mention in mentions(source, whole_words(names, source.code)):
        user, node = outline.at(mention.start), mention.path[-1]
        if not user or user in causes or not isinstance(node, ast.Name | ast.Attribute):
            continue
        *owner, name = dotted(node)
        if owner not in ([], ["self"], ["cls"]):
            continue
        if not owner and conditions.scopes.is_local(name, mention.path):
            continue
        helper = outline.meant(name, user, on_self=bool(owner))
        if helper in causes and _runs(mention.path, conditions):
            causes[user] = causes[helper]
            users += [] if user.is_test else [user]
    return users


def _runs(path: list[Any], conditions: Conditions) -> bool:
    """Whether an NPU gets here, with nothing around to catch the failure."""
    for node, child in pairwise(path):
        if isinstance(node, ast.Try) and child in node.body:
            caught = " ".join(
                ast.unparse(each.type) if each.type else "Exception" for each in node.handlers
            )
            if "Exception" in caught or "AttributeError" in caught or "ImportError" in caught:
                return False
        # A condition in a decorator is settled at import, and does not need the thing to exist.
        is_decorator = isinstance(node, Function) and child in node.decorator_list
        if is_decorator and "skip" in called(child).lower():
            return False
    return not conditions.is_dead(path)
