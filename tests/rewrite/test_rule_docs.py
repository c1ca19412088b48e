"""docs/reference/rules.md is complete, and its examples are true."""

import re
from pathlib import Path

import pytest
from rule_examples import run

from porter.analysis import guards
from porter.rewrite import rules
from porter.rewrite.rules import NAMES

PAGE = (Path(__file__).parents[2] / "docs/reference/rules.md").read_text(encoding="utf-8")
EXAMPLES = dict(re.findall(r"^### (\S+)\n(?:(?!^#).)*?^```diff\n(.*?)^```", PAGE, re.M | re.S))
OPTIONS = {"renames": {"renames": (("torch.cuda.tunable", "torch.npu.tuning"),)}}


def test_every_rule_has_a_section_and_tests_of_its_own():
    assert sorted(EXAMPLES) == list(NAMES)
    for name in NAMES:
        assert Path(__file__).with_name(f"test_rule_{name.replace('-', '_')}.py").exists()


@pytest.mark.parametrize("rule", EXAMPLES)
def test_the_example_is_true(rule):
    lines = EXAMPLES[rule].splitlines(keepends=True)
    before, after = ("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
    text, references, _ = run(before, **OPTIONS.get(rule, {}))
    assert text == after
    assert rule in {reference.rule for reference in references}


def test_every_guard_has_its_decision():
    assert [name for name in sorted(guards.GUARDS) if f"`{name}" not in PAGE] == []
    for name, twin in guards.TWINS.items():
        assert re.search(rf"^\| .*`{name}`.* \| .*`{twin}`", PAGE, re.M), name


def test_no_rule_is_named_outside_its_own_file():
    """So that adding, renaming or removing a rule touches one source file."""
    package = Path(rules.__file__).parents[1]
    naming = re.compile(r"rules\.(?!NAMES|__name__)\w+ import|\.rule (?:==|!=|in|not in) ")
    assert [path.name for path in package.rglob("*.py") if naming.search(path.read_text())] == []
