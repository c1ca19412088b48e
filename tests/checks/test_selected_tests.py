"""With single tests selected, a finding is reported if, and only if, it can affect one."""

import dataclasses

import pytest
from one_file_check import ported_file

from porter.checks.gate import examine_all
from porter.checks.selected_code import Selection
from porter.workspace.rule_options import Options

UPSTREAM = """\
import torch
from torch.testing._internal.common_utils import TestCase, run_tests
# module


def verify_mine(x):
    assert x.is_mine  # my helper


def verify_theirs(x):
    assert x.is_theirs  # their helper


def sizes():
    return [1]  # called on import


class Base(TestCase):
    def setUp(self):
        assert torch.ready  # fixture


class TestMine(Base):
    # my class
    def test_mine(self):
        self.assertTrue(torch.mine)  # my test
        verify_mine(1)
        self.own_method()

    def own_method(self):
        assert torch.method  # my method

    def other_method(self):
        assert torch.other  # their method

    def test_neighbour(self):
        self.assertTrue(torch.neighbour)  # neighbour
        self.other_method()


class TestTheirs(Base):
    # their class
    @parametrize("size", sizes())
    def test_theirs(self, size):
        self.assertTrue(torch.theirs)  # their test
        verify_theirs(1)


# end
"""
MINE = ["my helper", "fixture", "my test", "my method"]
THEIRS = ["their helper", "their method", "neighbour", "their test"]
GUARD = "if torch.cuda.get_device_properties(0).major >= 9:"
ONLY = ("TestMine::test_mine",)


def kinds(upstream=UPSTREAM, *edits, selection=Selection(ONLY)):  # noqa: B008
    options = Options(only=selection.tests)
    final = ported_file(upstream.encode(), b"", options).stored_ruled.decode()
    for edit in edits:
        final = edit(final)
    file = ported_file(upstream.encode(), final.encode(), options)
    found, _ = examine_all([dataclasses.replace(file, selection=selection)])
    return {finding.finding for finding in found}


def at(mark, pattern):
    """Replaces the statement that has this comment. `{}` stands for the statement."""

    def edit(text):
        (line,) = [line for line in text.split("\n") if line.endswith(f"# {mark}")]
        indent = line.removesuffix(line.lstrip())
        new = pattern.replace("{}", line.lstrip()).replace("\n", "\n" + indent)
        return text.replace(line, indent + new)

    return edit


@pytest.mark.parametrize("mark", MINE + THEIRS)
def test_a_finding_counts_where_the_selected_test_goes(mark):
    guarded = at(mark, GUARD + "\n    {}")(UPSTREAM)
    faults = at(mark, "nowhere(torch.npu.no_such_thing)")
    expected = {"leftover-guard"}, {"undefined-name", "missing-api"}
    if mark in THEIRS:
        assert (kinds(guarded), kinds(UPSTREAM, faults)) == (set(), set())
    else:
        assert kinds(guarded) == expected[0] and kinds(UPSTREAM, faults) >= expected[1]
    assert ("lost-assertion" in kinds(UPSTREAM, at(mark, "pass"))) == (mark in MINE)


@pytest.mark.parametrize("mark", ["module", "their class", "called on import"])
def test_what_fails_the_import_counts_anywhere(mark):
    assert "undefined-name" in kinds(UPSTREAM, at(mark, "x = nowhere\n{}"))


def test_an_earlier_use_in_another_test_hides_nothing():
    edits = (at(mark, "{}\nnowhere(torch.npu.nothing)") for mark in ("their helper", "my test"))
    assert kinds(UPSTREAM, *edits) >= {"undefined-name", "missing-api"}


@pytest.mark.parametrize(
    ("statement", "counts"),
    [
        ("class TestLate(Base):\n        def test_late(self): assert 1", False),
        ("instantiate_device_type_tests(TestTheirs, globals())", False),
        ("instantiate_device_type_tests(TestMine, globals())", True),
        ("run_tests()", True),
    ],
)
def test_a_guard_at_module_level_counts_by_what_it_guards(statement, counts):
    guarded = at("end", f"{GUARD}\n    {statement}")(UPSTREAM)
    assert kinds(guarded) == ({"leftover-guard"} if counts else set())
    everything = Selection(("TestMine", "TestTheirs", *(["TestLate"] * ("Late" in statement))))
    assert kinds(guarded, selection=everything) == {"leftover-guard"}


def test_a_flag_counts_by_where_it_decides():
    flag = at("module", "BIG = torch.cuda.get_device_properties(0).major >= 9")(UPSTREAM)
    theirs = at("their helper", "for _ in range(BIG):\n    {}")(flag)
    assert kinds(theirs) == set()
    assert kinds(at("my test", "if BIG:\n    {}")(theirs)) == {"leftover-guard"}


@pytest.mark.parametrize(
    ("test", "counts"), [("test_theirs", False), ("test_neighbour", False), ("test_mine", True)]
)
def test_a_lost_test_counts_if_it_is_selected(test, counts):
    assert bool(kinds(UPSTREAM, lambda text: text.replace(test, "gone"))) == counts


def test_what_an_importing_file_uses_counts():
    guarded = at("their helper", GUARD + "\n    {}")(UPSTREAM)
    assert kinds(guarded, selection=Selection((), frozenset({"verify_mine"}))) == set()
    assert kinds(guarded, selection=Selection((), frozenset({"verify_theirs"})))
    assert kinds(guarded, selection=Selection((), frozenset({"TestTheirs"}))) == set()
    assert kinds(guarded, selection=Selection((), frozenset({"TestTheirs"}), lends_tests=True))
