"""Hands each distinct site to the rules, once a process."""

import importlib
from functools import cache, lru_cache

import libcst as cst

from porter.rewrite import rules
from porter.rewrite.rule import Rule, chain
from porter.rewrite.site import Kind, Outcome, Site
from porter.workspace.rule_options import Options

_EMPTY = cst.Module([])


@cache
def _rules_for(kind: Kind) -> list[tuple[str, type[Rule]]]:
    found = []
    for name in rules.NAMES:
        module = importlib.import_module(f"{rules.__name__}.{name.replace('-', '_')}")
        for rule in vars(module).values():
            is_rule = isinstance(rule, type) and issubclass(rule, Rule)
            if is_rule and rule.__module__ == module.__name__ and kind in rule.kinds:
                found.append((name, rule))
    return sorted(found, key=lambda pair: pair[1].order)


@lru_cache(maxsize=50_000)
def outcome(site: Site, options: Options) -> Outcome | None:
    """None if no rule sees anything of CUDA in the site."""
    module = _module(site)
    node = module if module.body else _leaf(site)
    for name, rule_type in _rules_for(site.kind):
        rule = rule_type(site, options)
        new = node.visit(rule)
        if not rule.notes:
            continue
        if name in options.rules_off:
            why = f"the rule {name} is off"
            notes = [
                note._replace(state="reported", why=why, lacks="") if note.state != "kept" else note
                for note in rule.notes
                if not note.prose
            ]
            notes += [note._replace(state="kept", why=why) for note in rule.notes if note.prose]
            return Outcome(name, site.code, tuple(notes))
        assert isinstance(new, cst.CSTNode)
        code = site.code if new is node else module.code_for_node(new)
        return Outcome(name, code, tuple(rule.notes))
    return None


def _module(site: Site) -> cst.Module:
    return cst.parse_module(site.code) if site.kind in ("import", "setting", "move") else _EMPTY


def _leaf(site: Site) -> cst.CSTNode:
    """Fragments this small are built directly, which is many times faster than parsing them."""
    if site.kind == "string":
        return cst.SimpleString(site.code)
    if site.kind == "comment":
        return cst.Comment(site.code)
    return chain(site.code)
