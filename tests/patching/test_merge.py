"""Each case is a base, a hand edit to it, a new version of the base, and what must come of them."""

import random
import re

import pytest

from porter.patching import diffs
from porter.patching.conflicts import add_markers
from porter.patching.edits import splice
from porter.patching.hand_edits import find_hand_edits
from porter.patching.merge import carry
from porter.patching.merge_without_base import place
from porter.syntax.outline import lines_of, outline

HEAD = "import torch\n\n\nclass TestA(TestCase):\n"
TAIL = '\nif __name__ == "__main__":\n    run_tests()\n'


def case(name, size=3):
    return (
        f"    def test_{name}(self):\n        x = torch.ones({size})\n        y = x + 1\n"
        "        z = y * 2\n        self.assertEqual(z, 4)\n\n"
    )


A, B, C = case("a", 1), case("b", 2), case("c", 3)
BASE = HEAD + A + B + C + TAIL
B_EDITED = B.replace("y * 2", "y.float() * 2")
EDITED = BASE.replace(B, B_EDITED)
NEW_TEST = "    def test_npu(self):\n        self.assertTrue(npu)\n\n"
SKIP = "    @skip('slow')\n"


def merged(edited, new, base=BASE):
    edits = find_hand_edits(base.encode(), edited.encode(), "why")
    result = carry(base.encode(), edits, new.encode())
    assert b"".join(splice(lines_of(new.encode()), result.edits)) == result.final
    return result


def with_markers(result):
    return add_markers(result.final, result.blocks)


def both(change):
    return EDITED, change(BASE), change(EDITED)


CARRIED = {
    "line above changed": both(lambda s: s.replace("y = x + 1", "y = x + 7")),
    "line below changed": both(lambda s: s.replace("(z, 4)", "(z, 5)")),
    "line added above": both(lambda s: s.replace("x + 1\n", "x + 1\n        y += 0\n")),
    "test renamed": both(lambda s: s.replace("test_b", "test_better")),
    "class renamed": both(lambda s: s.replace("TestA", "TestB")),
    "test moved": (EDITED, HEAD + C + A + B + TAIL, HEAD + C + A + B_EDITED + TAIL),
    "twin put in its place": (
        EDITED,
        HEAD + A + case("twin", 2) + C + B + TAIL,
        HEAD + A + case("twin", 2) + C + B_EDITED + TAIL,
    ),
    "test moved to another class": (
        EDITED,
        HEAD + A + C + "class TestZ(TestCase):\n" + B + TAIL,
        HEAD + A + C + "class TestZ(TestCase):\n" + B_EDITED + TAIL,
    ),
    "decorator, and a new test above": (
        HEAD + A + SKIP + B + C + TAIL,
        HEAD + A + case("n", 9) + B + C + TAIL,
        HEAD + A + case("n", 9) + SKIP + B + C + TAIL,
    ),
    "decorators on both sides": (
        HEAD + A + SKIP + B + C + TAIL,
        HEAD + A + "    @slow\n" + B + C + TAIL,
        HEAD + A + "    @slow\n" + SKIP + B + C + TAIL,
    ),
    "new tests on both sides": (
        HEAD + A + NEW_TEST + B + C + TAIL,
        HEAD + A + case("n", 9) + B + C + TAIL,
        HEAD + A + case("n", 9) + NEW_TEST + B + C + TAIL,
    ),
    "imports on both sides": (
        BASE.replace("import torch\n", "import torch\nimport ours\n"),
        BASE.replace("import torch\n", "import torch\nimport theirs\n"),
        BASE.replace("import torch\n", "import torch\nimport ours\nimport theirs\n"),
    ),
    "half of it made upstream": (
        EDITED.replace("(2)\n        y = x + 1", "(2)\n        y = x + 2"),
        EDITED,
        EDITED.replace("(2)\n        y = x + 1", "(2)\n        y = x + 2"),
    ),
}


@pytest.mark.parametrize("name", CARRIED)
def test_carried(name):
    edited, new, wanted = CARRIED[name]
    result = merged(edited, new)
    assert (result.final.decode(), result.conflicts) == (wanted, [])
    assert {edit.reason for edit in result.edits} == {"why"}


CONFLICTS = {
    "same line changed": (EDITED, BASE.replace("y * 2", "y * 3"), "same lines"),
    "test deleted": (EDITED, HEAD + A + C + TAIL, "TestA::test_b is gone"),
    "test deleted and a look-alike added": (EDITED, HEAD + A + case("n", 9) + C + TAIL, "gone"),
    "test split in two alike": (EDITED, HEAD + A + case("m", 2) + case("n", 2) + C + TAIL, "gone"),
    "upstream took the name": (
        HEAD + A + NEW_TEST + B + C + TAIL,
        HEAD + A + B + C + case("npu", 9) + TAIL,
        "another TestA::test_npu",
    ),
}


@pytest.mark.parametrize("name", CONFLICTS)
def test_reported(name):
    edited, new, cause = CONFLICTS[name]
    result = merged(edited, new)
    assert [cause in why for _, why in result.conflicts] == [True]
    ours = with_markers(result).decode().partition("<<<<<<<")[2].partition("|||||||")[0]
    assert set(edited.splitlines()) - set(BASE.splitlines()) <= set(ours.splitlines())


def test_a_clean_merge_that_does_not_compile_is_reported():
    base = HEAD + "    def test_a(self):\n        a()\n        b()\n        c()\n"
    result = merged(base.replace("c()", "global n"), base.replace("a()", "n = 1"), base)
    assert [why for _, why in result.conflicts] == ["the merged file would not compile"]


def body(text):
    """A test from one line, in which `;` ends a line and `>` indents it."""
    lines = (line.strip().replace(">", "    ") for line in text.split(";"))
    return HEAD + "    def test_a(self):\n" + "".join(f"        {line}\n" for line in lines) + TAIL


PAD = "a(); b(); c(); d()"
# The base, the hand edit, upstream's change, and the result. None is a conflict.
STATEMENTS = {
    "blocks swapped": (
        "with p:; >s(); with q:; >s()",
        "with p:; >mine(); with q:; >s()",
        "with q:; >s(); with p:; >s()",
        "with q:; >s(); with p:; >mine()",
    ),
    "condition reversed": (
        "if p:; >s(); else:; >s()",
        "if p:; >s(); else:; >mine()",
        "if not p:; >s(); else:; >s()",
        None,
    ),
    "bodies of the branches swapped": (
        "if p:; >f(); >s(); else:; >g(); >s()",
        "if p:; >f(); >mine(); else:; >g(); >s()",
        "if p:; >g(); >s(); else:; >f(); >s()",
        None,
    ),
    "header only reformatted": (
        "for n in ['a']:; >s()",
        "for n in ['a']:; >mine()",
        'for n in [; >"a",; ]:  # why; >s()',
        'for n in [; >"a",; ]:  # why; >mine()',
    ),
    "header edited, body grown": (
        "if p:; >s()",
        "if q:; >s()",
        "if p:; >s(); >t()",
        "if q:; >s(); >t()",
    ),
    "deleted line moved": (
        "a(); s(); b(); c()",
        "a(); b(); c()",
        "a(); b(); s(); c()",
        "a(); b(); c()",
    ),
    "deleted line wrapped": (
        "a(); s(); b(); c()",
        "a(); b(); c()",
        "a(); b(); if p:; >s(); c()",
        None,
    ),
    "deleted line moved and changed": (
        "a(); warm(x); b(); c()",
        "a(); b(); c()",
        "a(); b(); warm(x, 2); c()",
        None,
    ),
    "deleted block grown": (f"{PAD}; if p:; >s()", PAD, f"{PAD}; if p:; >s(); >t()", None),
    "deleted block gains an else": (
        "if p:; >a(); if q:; >b(); c()",
        "if p:; >a(); c()",
        "if p:; >a(); if q:; >b(); else:; >t(); c()",
        None,
    ),
    "added at the end of a loop": (
        "for n in p:; >s(); z()",
        "for n in p:; >s(); >mine(); z()",
        "for n in p:; >s(); if q:; >t(); z()",
        "for n in p:; >s(); >mine(); if q:; >t(); z()",
    ),
    "added after a loop that gains an else": (
        "for n in p:; >s(); z()",
        "for n in p:; >s(); mine(); z()",
        "for n in p:; >s(); else:; >t(); z()",
        None,
    ),
    "twins keep their neighbours": (
        "f(); s(); g(); s()",
        "f(); s(); g(); mine()",
        "e(); s(); f(); s(); g(); s()",
        "e(); s(); f(); s(); g(); mine()",
    ),
    "twins change places": (
        "f(); s(); g(); s()",
        "f(); mine(); g(); s()",
        "g(); s(); f(); s()",
        None,
    ),
    "statement changed, and written again for another purpose": (
        "f(); s(); g(); t(); z()",
        "f(); mine(); g(); t(); z()",
        "f(); s(1); g(); h(); s(); z()",
        None,
    ),
    "an import added at the same place": (
        "import a; z()",
        "import a; mine(); z()",
        "import a; import b; z()",
        "import a; mine(); import b; z()",
    ),
    "a statement added at the same place": ("a(); z()", "a(); mine(); z()", "a(); b(); z()", None),
    "statement doubled": ("f(); s(); g()", "f(); mine(); g()", "f(); s(); s(); g()", None),
    "rows of a table swapped": (
        "t = [; >R(; >>1,; >>tol=0,; >),; >R(; >>2,; >>tol=0,; >),; ]; z()",
        "t = [; >R(; >>1,; >>tol=9,; >),; >R(; >>2,; >>tol=0,; >),; ]; z()",
        "t = [; >R(; >>2,; >>tol=0,; >),; >R(; >>1,; >>tol=0,; >),; ]; z()",
        None,
    ),
    "another row of a table changed": (
        "t = [; >1,; >2,; >3,; ]; z()",
        "t = [; >9,; >2,; >3,; ]; z()",
        "t = [; >1,; >2,; >4,; ]; z()",
        "t = [; >9,; >2,; >4,; ]; z()",
    ),
    "an import that overrides one which changed": (
        "import a; from b import x; z()",
        "import a; from b import x; from npu import x; z()",
        "import a; from b import x, y; z()",
        "import a; from b import x, y; from npu import x; z()",
    ),
    "an import that overrides one which moved": (
        "from b import x; import c; z()",
        "from b import x; from npu import x; import c; z()",
        "import c; from b import x, y; z()",
        None,
    ),
    "nested quotes above": (
        """m = f"{d["("]}"; s()""",
        """m = f"{d["("]}"; mine()""",
        """a(); m = f"{d["("]}"; s()""",
        """a(); m = f"{d["("]}"; mine()""",
    ),
}


@pytest.mark.parametrize("name", STATEMENTS)
def test_an_edit_keeps_its_statement_and_its_blocks(name):
    base, edited, new, wanted = (text and body(text) for text in STATEMENTS[name])
    result = merged(edited, new, base)
    assert (None if result.conflicts else result.final.decode()) == wanted


def test_a_test_is_known_by_its_content_when_its_name_is_used_again():
    other = "    def test_b(self):\n        w = sparse()\n        z = y * 2\n\n"
    new = HEAD + A + other + B.replace("test_b", "test_dense") + C + TAIL
    result = merged(EDITED, new)
    assert result.final.decode() == new.replace(
        *(t.replace("test_b", "test_dense") for t in (B, B_EDITED))
    )
    assert merged(EDITED, HEAD + A + other + C + TAIL).conflicts
    assert merged(EDITED, HEAD + case("a", 2) + case("b", 1) + C + TAIL).conflicts


def test_a_class_is_not_taken_for_a_copy_that_has_its_name():
    base = HEAD + "    layout = dense\n" + B
    new = base.replace("dense", "sparse") + base.partition("\n\n")[2].replace("TestA", "TestDense")
    assert merged(base.replace(B, B_EDITED), new, base).conflicts


def test_an_edit_can_move_tests_to_a_new_class():
    edited = HEAD + A + "class TestNew(TestCase):\n" + B + C + TAIL
    assert merged(edited, "import os\n" + BASE).final.decode() == "import os\n" + edited


def test_a_header_that_only_a_rule_changed_is_the_same_block():
    base, edited = body("if TEST_X:; >s(); z()"), body("if TEST_X:; >mine(); z()")
    edits = find_hand_edits(base.encode(), edited.encode(), "why")
    new = base.replace("TEST_X", "npu_support.TEST_NPU").encode()
    assert carry(base.encode(), edits, new).conflicts
    result = carry(base.encode(), edits, new, same_upstream=True)
    assert result.final == new.replace(b" s()", b" mine()")


def test_an_edit_that_upstream_made_too_is_dropped():
    new = EDITED.replace("(z, 4)", "(z, 5)")
    result = merged(EDITED, new)
    assert (result.final.decode(), len(result.dropped), result.edits) == (new, 1, [])


def test_the_edits_that_merge_are_in_place_around_a_conflict():
    edited = EDITED.replace("ones(3)", "ones(3).npu()")
    result = merged(edited, BASE.replace("y * 2", "y * 3"))
    assert "ones(3).npu()" in with_markers(result).decode().rpartition(">>>>>>>")[2]


def test_half_of_a_change_is_not_stored_without_the_other_half():
    lines = ["try:", "    a()", "    b()", "    c()", "except E:", "    d()"]
    base = HEAD + "    def test_a(self):\n" + "".join(f"        {x}\n" for x in lines) + C
    edited = base.replace("try:", "if p:").replace("except E:", "else:").replace("(3)", "(9)")
    result = merged(edited, base.replace("except E:", "except F:"), base)
    assert {edit.test for edit, _ in result.conflicts} == {"TestA::test_a"}
    assert result.final.decode() == base.replace("except E:", "except F:").replace("(3)", "(9)")


def placed(edited, new):
    edits = find_hand_edits(BASE.encode(), edited.encode(), "why")
    text = diffs.render("a.py", BASE.encode(), edited.encode(), edits)
    return place(diffs.parse("a.py", text), new.encode())


def test_with_no_base_a_hunk_needs_exact_context_in_its_own_test():
    shifted = placed(EDITED, "import os\n" + BASE)
    assert (shifted.final.decode(), shifted.conflicts) == ("import os\n" + EDITED, [])
    assert placed(EDITED, BASE.replace("x + 1", "x + 7")).conflicts
    assert placed(EDITED, BASE.replace("TestA", "TestZ")).conflicts
    assert placed(EDITED, "import os\n" + EDITED).dropped


def test_with_no_base_the_context_must_show_the_blocks_around_the_edit():
    def conflicts(base):
        edited = base.replace("s()", "mine()")
        edits = find_hand_edits(base.encode(), edited.encode(), "why")
        text = diffs.render("a.py", base.encode(), edited.encode(), edits)
        return place(diffs.parse("a.py", text), b"import os\n" + base.encode()).conflicts

    assert not conflicts(body("if p:; >a(); >z(); >w(s())").replace(TAIL, ""))
    assert conflicts(body("if p:; >a(); >b(); >c(); >w(s())").replace(TAIL, ""))
    assert conflicts(body("if p:; >a(); >b(); else:; >w(s())").replace(TAIL, ""))


@pytest.mark.parametrize("with_base", [True, False])
def test_a_random_edit_is_in_its_own_test_or_reported(with_base):
    """The tests are built from four lines, which gives a line merge every chance to go wrong."""
    rng = random.Random(1)
    words = ["x = f()", "g(x)", "self.assertTrue(x)", "del x"]

    def text(tests):
        return HEAD + "\n".join(
            f"    def {name}(self):\n" + "".join(f"        {line}\n" for line in body)
            for name, body in tests.items()
        )

    carried = 0
    for _ in range(150):
        old = {f"test_{n}": rng.choices(words, k=rng.randint(2, 6)) for n in range(6)}
        ours, theirs = ({name: list(body) for name, body in old.items()} for _ in range(2))
        for name in rng.sample(list(old), 3):
            at = rng.randint(0, len(ours[name]))
            ours[name][at : at + rng.randint(0, 1)] = [f"mark_{name}()"]
            body = theirs[rng.choice(list(old))]
            body[rng.randrange(len(body))] = rng.choice(words)
        kept = rng.sample(list(old), rng.randint(5, 6))
        new = text({name: theirs[name] for name in (kept if with_base else sorted(kept))})
        edits = find_hand_edits(text(old).encode(), text(ours).encode(), "why")
        stored = diffs.render("a.py", text(old).encode(), text(ours).encode(), edits)
        if with_base:
            result = carry(text(old).encode(), edits, new.encode())
        else:
            result = place(diffs.parse("a.py", stored), new.encode())
        final, reported = outline(with_markers(result)), {edit.test for edit, _ in result.conflicts}
        for name in (name for name, body in ours.items() if f"mark_{name}()" in body):
            [at] = [n for n, line in enumerate(final.lines) if f"mark_{name}()".encode() in line]
            if f"TestA::{name}" not in reported:
                assert re.sub(r"#\d+", "", final.owners[at]) == f"TestA::{name}"
                carried += 1
    assert carried > 200
