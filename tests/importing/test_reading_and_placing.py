"""Hand-made patches as they really look: each hunk goes in its test, or is reported."""

import difflib
import random
import subprocess
from contextlib import suppress

import pygit2
import pytest

from porter.importing.apply_patch import apply, fitting, place
from porter.importing.patch_reader import read_patch
from porter.patching.diff_parser import BadDiff

BODY = "".join(
    f"        {line}\n" for line in ("a = 1", "b = 2", "c = 3", "x = make()", "d = 4", "e = 5")
)
OLD = (
    "import torch\n\n\nclass TestA(TestCase):\n"
    "    def test_one(self):\n        one = 1\n\n        self.check(one)\n\n"
    "    def test_two(self):\n        two = 2\n        three = 3\n        four = 4\n"
    "        five = 5\n        self.check(two)\n\n\n"
    "if __name__ == '__main__':\n    run_tests()\n"
)
NEW = OLD.replace("one = 1", "one = 11").replace("check(two)", "check(two, 'é')")
NAMES = "--- a/test/test_a.py\n+++ b/test/test_a.py\n"
FIRST = (
    "@@ -4,5 +4,5 @@\n class TestA(TestCase):\n     def test_one(self):\n"
    "-        one = 1\n+        one = 11\n \n         self.check(one)\n"
)
SECOND = (
    "@@ -12,7 +12,7 @@ class TestA(TestCase):\n         three = 3\n         four = 4\n"
    "         five = 5\n-        self.check(two)\n+        self.check(two, 'é')\n \n \n"
    " if __name__ == '__main__':\n"
)
PATCH = NAMES + FIRST + SECOND
MAIL = f"From {'a' * 40} Mon Sep 17 00:00:00 2001\nSubject: x\n\n- a point\n---\n a | 2 +-\n\n"


class Conflict(Exception):
    pass


def patched(patch, source=OLD):
    result = source.encode()
    for file in read_patch(patch.encode()):
        placed, _ = place(file, result)
        for each in placed:
            if each.placement.state == "conflict":
                raise Conflict(each.placement.cause)
        result = apply(result, fitting(placed))
    return result.decode()


def plain_diff(old, new, context=3):
    sides = old.splitlines(True), new.splitlines(True)
    return "".join(difflib.unified_diff(*sides, "a/test/t.py", "b/test/t.py", n=context))


def git_diff(folder, old, new, *options):
    for side, text in ("a", old), ("b", new):
        (folder / side / "test").mkdir(parents=True, exist_ok=True)
        (folder / side / "test" / "t.py").write_bytes(text.encode())
    command = ["git", "diff", "--no-index", "--no-prefix", *options, "a/test/t.py", "b/test/t.py"]
    return subprocess.run(command, cwd=folder, capture_output=True).stdout.decode()


CLEAR = {
    "clean": PATCH,
    "crlf": PATCH.replace("\n", "\r\n"),
    "crlf in the hunks only": NAMES + (FIRST + SECOND).replace("\n", "\r\n"),
    "bom": "\ufeff" + PATCH,
    "no final newline": PATCH[:-1],
    "blank context stripped": PATCH.replace("\n \n", "\n\n").replace("\n \n", "\n\n"),
    "blank lines around": "\n\n" + NAMES + FIRST + "\n\n" + SECOND + "\n \n",
    "counts too low": PATCH.replace("-4,5 +4,5", "-4,2 +4,2"),
    "counts too high": PATCH.replace("-4,5 +4,5", "-4,9 +4,8"),
    "lines beyond the counts": PATCH.replace("-12,7 +12,7", "-12,3 +12,3"),
    "hunks out of order": NAMES + SECOND + "\n" + FIRST,
    "wrong line numbers": PATCH.replace("-12,7 +12,7", "-90,7 +90,7"),
    "fuzz": PATCH.replace("three = 3", "three = 30"),
    "no file header": FIRST + SECOND,
    "a hunk above the file header": FIRST + NAMES + SECOND,
    "mail": MAIL + PATCH + "-- \n2.39.5\n\n",
    "a commit message": "Fix it\n\n- a point\n---\n" + PATCH,
    "text after the last hunk": PATCH + "That is all.\n",
    "dates": PATCH.replace(".py\n", ".py\t2026-01-01 10:00:00 +0000\n"),
}


@pytest.mark.parametrize("patch", CLEAR.values(), ids=CLEAR)
def test_a_patch_whose_meaning_is_clear_is_applied_in_full(patch):
    assert patched(patch) == NEW


def test_added_lines_end_as_the_file_does():
    assert patched(PATCH, OLD.replace("\n", "\r\n")) == NEW.replace("\n", "\r\n")


UNCLEAR = {
    "no @@ line": (NAMES + FIRST + SECOND.partition("\n")[2], 3, "past its counts at line 10"),
    "no @@ line at all": (NAMES + FIRST.partition("\n")[2], 5, "in no hunk"),
    "no @@ line after a remark": (PATCH + "# more\n+import os\n", 20, "in no hunk"),
    "bad @@ line": (PATCH.replace("-12,7", "-x"), 10, "not a hunk header"),
    "context without its space": (PATCH.replace("\n class", "\nclass"), 3, "changes nothing"),
    "broken off": (PATCH.replace("\n+        one", "\nx        one"), 7, "breaks off"),
    "only a header": (NAMES, 1, "cut short"),
    "empty": ("", 1, "no unified diff"),
    "twice the same hunk": (PATCH + SECOND, 23, "same place"),
    "binary with no data": ("Binary files a/test/x and b/test/x differ\n", 1, "--binary"),
    "huge numbers": (PATCH.replace("-12,7", "-12," + "7" * 5000), 10, "not a hunk header"),
    "dots": (PATCH.replace("b/test/", "b/test/../../"), 2, "leaves the workspace"),
    "absolute": (PATCH.replace("b/test/", "/tmp/test/"), 2, "leaves the workspace"),
    "quoted dots": (PATCH.replace("b/test/test_a.py", r'"b/test/\056./x"'), 2, "leaves the"),
}


@pytest.mark.parametrize(("patch", "line", "cause"), UNCLEAR.values(), ids=UNCLEAR)
def test_any_other_is_refused_with_its_line(patch, line, cause):
    with pytest.raises(BadDiff) as caught:
        patched(patch)
    assert cause in caught.value.cause
    assert caught.value.line == line


@pytest.mark.parametrize(
    ("name", "path"),
    [
        (r'"b/test/caf\303\251.py"', "test/café.py"),
        ("b/test/a b.py\t", "test/a b.py"),
        ("test/nn/x.py", "test/nn/x.py"),
        ("pytorch-new/test/x.py", "test/x.py"),
        ("b/torch/test/x.py", "torch/test/x.py"),
        (r"b\test\x.py", "test/x.py"),
    ],
)
def test_paths(name, path):
    assert read_patch(f"--- {name}\n+++ {name}\n{FIRST}".encode())[0].path == path


def test_a_patch_cut_at_any_byte_never_gives_part_of_a_hunk(tmp_path):
    new = NEW + "added()\nand_more()\n"
    patch = git_diff(tmp_path, OLD, new, "-U1").replace("é", "e")
    new = new.replace("é", "e")
    first = OLD.replace("one = 1", "one = 11")
    whole_hunks = {first, new.removesuffix("added()\nand_more()\n"), new}
    results = set()
    for end in range(len(patch) + 1):
        try:
            results.add(result := patched(patch[:end]))
        except BadDiff:
            continue
        if result != new:  # cut between hunks, which only the blob id shows
            notes = place(read_patch(patch[:end].encode())[0], OLD.encode())[1]
            assert "lost whole hunks" in notes[0]
    assert results == whole_hunks


def twins(*names, top="class TestA(TestCase):\n"):
    return top + "".join(f"    def test_{name}(self):\n{BODY}        pass\n\n" for name in names)


def edit_in(text, name):
    head, test, rest = text.partition(f"def test_{name}(")
    return head + test + rest.replace("make()", "make().npu()", 1)


def test_line_numbers_decide_between_twins_on_the_same_upstream(tmp_path):
    old = twins("a", "b", "c")
    assert patched(git_diff(tmp_path, old, edit_in(old, "b")), old) == edit_in(old, "b")


def test_twins_are_refused_once_upstream_has_moved(tmp_path):
    old = twins("a", "b")
    with pytest.raises(Conflict, match="fits in 3 places"):
        patched(git_diff(tmp_path, old, edit_in(old, "b")), twins("new", "a", "b"))


def test_a_twin_does_not_stand_in_for_a_test_that_changed(tmp_path):
    old = twins("a", "b")
    moved = old.replace("make()", "make(1)", 1)
    with pytest.raises(Conflict, match="may be meant for TestA::test_a"):
        patched(git_diff(tmp_path, old, edit_in(old, "a")), moved)


def test_a_hunk_stays_under_the_class_that_heads_it(tmp_path):
    first, second = twins("a"), twins("b", top="class TestB(TestCase):\n")
    patch = git_diff(tmp_path, first + second, first + edit_in(second, "b"))
    assert patched(patch, second + first) == edit_in(second, "b") + first
    with pytest.raises(Conflict, match="context has changed"):
        patched(patch, first)


def test_fuzz_never_ignores_the_name_of_the_test(tmp_path):
    old = twins("a")
    patch = git_diff(tmp_path, old, old.replace("c = 3", "c = 33"))
    with pytest.raises(Conflict, match="context has changed"):
        patched(patch, twins("other"))


def test_among_lookalikes_an_edit_lands_in_its_own_test_or_is_refused():
    chance = random.Random(7)

    def text(bodies):
        tests = (f"    def test_{n}(self):\n{''.join(body)}\n" for n, body in enumerate(bodies))
        return "class TestA:\n" + "".join(tests)

    def with_line(bodies, test, line):
        bodies = [list(body) for body in bodies]
        bodies[test][chance.randrange(len(bodies[test]))] = f"        {line}\n"
        return bodies

    landed = 0
    for _ in range(400):
        shapes = [[f"        v = {chance.randrange(30)}\n" for _ in range(n)] for n in (4, 7, 11)]
        old, meant = chance.choices(shapes, k=5), chance.randrange(5)
        sides = text(old).encode(), text(with_line(old, meant, "edited()")).encode()
        patch = pygit2.Patch.create_from(*sides, "test/t.py", "test/t.py").text
        with suppress(Conflict):
            result = patched(patch, text(with_line(old, chance.randrange(5), "changed()")))
            assert result.partition("edited()")[0].count("def test_") == meant + 1, patch
            landed += 1
    assert landed > 150


IMPORT = "import torch\n\n\n\n\n"
BUMPS = {
    "a twin is added above": twins("new", "a", "b"),
    "a twin is added between": twins("a", "new", "b"),
    "the twins are swapped": twins("b", "a"),
    "nothing changed, which a plain diff cannot show": twins("a", "b"),
}


@pytest.mark.parametrize("moved", BUMPS.values(), ids=BUMPS)
def test_the_line_number_of_a_plain_diff_never_chooses_between_twins(moved):
    old = IMPORT + twins("a", "b")
    patch = plain_diff(old, "import os\n" + edit_in(old, "b"))
    with pytest.raises(Conflict, match="places, in TestA::test_"):
        patched(patch, IMPORT + moved)


def test_the_name_of_the_next_test_does_not_choose_between_twins():
    old = twins("a", "b")
    patch = plain_diff(old, old.replace("pass", "done()", 1))
    with pytest.raises(Conflict, match="test_new, but may be meant for TestA::test_a"):
        patched(patch, twins("a", "new", "b"))


def test_a_plain_hunk_does_not_follow_its_lines_to_a_twin_of_a_deleted_test():
    old = twins("a", "b")
    patch = plain_diff(old, edit_in(old, "b"), context=2)
    with pytest.raises(Conflict, match="test_a, but does not name that test"):
        patched(patch, twins("a") + "\n" * 9)


def test_a_plain_hunk_may_move_within_its_test():
    old = twins("a")
    patch = plain_diff(old, edit_in(old, "a"), context=2)
    assert patched(patch, "import os\n" + old) == "import os\n" + edit_in(old, "a")


def test_a_hunk_with_no_context_needs_a_blob_id():
    with pytest.raises(Conflict, match="no context"):
        patched(plain_diff(OLD, OLD.replace("one = 1\n", "one = 1\n        more()\n"), context=0))


def test_twins_that_all_get_the_same_edit_need_no_telling_apart():
    old, moved = twins("a", "b"), "import os\n" + twins("b", "a")
    patch = plain_diff(old, old.replace("make()", "make().npu()"), context=2)
    assert patched(patch, moved) == moved.replace("make()", "make().npu()")


def test_a_hunk_that_names_its_test_settles_the_next_hunk_in_that_test():
    def both_edits(text):
        return edit_in(text, "b").replace("test_b(self)", "test_b(self, device)")

    old, moved = twins("a", "b"), twins("new", "b", "a")
    assert patched(plain_diff(old, both_edits(old), context=1), moved) == both_edits(moved)


def test_a_test_that_only_its_lines_chose_is_named():
    old = twins("a")
    file = read_patch(plain_diff(old, edit_in(old, "a"), context=2).encode())[0]
    assert place(file, twins("other").encode())[1][0].endswith(": TestA::test_other")


def test_a_plain_diff_stays_in_its_test_when_tests_are_added_copied_and_reordered():
    chance = random.Random(11)

    def text(tests):
        bodies = (f"    def test_{name}(self):\n{''.join(body)}\n" for name, body in tests)
        return IMPORT + "class TestA:\n" + "".join(bodies)

    landed = 0
    for _ in range(500):
        shapes = [[f"        v = {chance.randrange(99)}\n" for _ in range(11)] for _ in range(4)]
        old = [(name, chance.choice(shapes)) for name in "abcde"]
        new, meant = [(name, list(body)) for name, body in old], chance.sample(range(5), 2)
        for at in meant:
            new[at][1][chance.randrange(3, 8)] = f"        edit_of_{new[at][0]}()\n"
        moved = list(old)
        for name in "xy"[: chance.randrange(3)]:
            moved.insert(chance.randrange(6), (name, chance.choice(shapes)))
        one, other = chance.sample(range(5), 2)
        moved[one], moved[other] = moved[other], moved[one]
        source = text(moved).encode()
        file = read_patch(plain_diff(text(old), "import os\n" + text(new)).encode())[0]
        for test in apply(source, fitting(place(file, source)[0])).decode().split("def test_")[1:]:
            if "edit_of_" in test:
                assert f"edit_of_{test[0]}(" in test
                landed += 1
    assert landed > 50


def test_whatever_git_writes_gives_the_file_it_was_made_from(tmp_path):
    chance = random.Random(4)
    pool = ["", "x = 1", "    y", "-- a", "++ b/c", "@@ c", "\\ d", "def f():", "class A:", "\f"]
    for _ in range(120):
        old = chance.choices(pool, k=chance.randrange(1, 40))
        new = [chance.choice(pool) if chance.random() < 0.1 else line for line in old]
        at = chance.randrange(len(new))
        new[at : at + chance.randrange(3)] = ["new"] * chance.randrange(3)
        old, new = ("\n".join(lines) + chance.choice(["", "\n"]) for lines in (old, new))
        if patch := git_diff(tmp_path, old, new, f"-U{chance.choice([0, 1, 3])}"):
            assert patched(patch, old) == new, patch
