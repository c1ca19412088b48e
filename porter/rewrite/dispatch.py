"""Runs the rules on a site. Equal sites share one result, so most are judged once a process."""

import importlib
from functools import cache, lru_cache

import libcst as cst

from porter.rewrite import fragments, rules
from porter.rewrite.rule import Rule
from porter.rewrite.site import Kind, RuleNote, RuleResult, Site
from porter.workspace.rule_options import Options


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
def apply_rules(site: Site, options: Options) -> RuleResult | None:
    """None if no rule sees anything of CUDA in the site."""
    node = fragments.node_of(site)
    for name, rule_type in _rules_for(site.kind):
        rule = rule_type(site, options)
        new = node.visit(rule)
        assert isinstance(new, cst.CSTNode)  # no rule removes its fragment
        if not rule.notes:
            continue
        if name in options.rules_off:
            return RuleResult(name, site.code, _switched_off(name, rule.notes), rule.traits)
        code = site.code if new is node else fragments.code_of(site, new)
        return RuleResult(name, code, tuple(rule.notes), rule.traits)
    return None


def _switched_off(rule: str, notes: list[RuleNote]) -> tuple[RuleNote, ...]:
    """What the rule would change is reported instead, and prose is kept."""
    why = f"the rule {rule} is off"
    of_code = (
        note if note.state == "kept" else note._replace(state="reported", why=why, lacks="")
        for note in notes
        if not note.prose
    )
    return *of_code, *(note._replace(state="kept", why=why) for note in notes if note.prose)
