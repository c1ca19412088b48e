"""Hand-made patches as they really look: each is applied in full, or refused with its line."""

import random
import subprocess
from contextlib import suppress

import pygit2
import pytest

from porter.importing.patch_reader import Refused, read
from porter.importing.placing import apply, place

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


def patched(patch, source=OLD):
    result = source.encode()
    for file in read(patch.encode()):
        result = apply(result, place(file, result).changes)
    return result.decode()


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
    "dates": PATCH.replace(".py\n", ".py\t2026-01-01 10:00:00 +0000\n"),
}


@pytest.mark.parametrize("patch", CLEAR.values(), ids=CLEAR)
def test_a_patch_whose_meaning_is_clear_is_applied_in_full(patch):
    assert patched(patch) == NEW


def test_added_lines_end_as_the_file_does():
    assert patched(PATCH, OLD.replace("\n", "\r\n")) == NEW.replace("\n", "\r\n")


UNCLEAR = {
    "no @@ line": (NAMES + FIRST + SECOND.partition("\n")[2], 3, "outruns its counts at line 10"),
    "no @@ line at all": (NAMES + FIRST.partition("\n")[2], 3, "neither a header nor"),
    "no @@ line after a remark": (PATCH + "# more\n+import os\n", 20, "in no hunk"),
    "bad @@ line": (PATCH.replace("-12,7", "-x"), 10, "not a hunk header"),
    "context without its space": (PATCH.replace("\n class", "\nclass"), 3, "changes nothing"),
    "broken off": (PATCH.replace("\n+        one", "\nx        one"), 7, "breaks off"),
    "only a header": (NAMES, 1, "cut short"),
    "empty": ("", 1, "no unified diff"),
    "other lines": (PATCH.replace("-        one = 1", "-        one = 0"), 3, "does not match"),
    "twice the same hunk": (PATCH + SECOND, 23, "same place"),
    "binary": ("diff --git a/test/x b/test/x\nGIT binary patch\n", 2, "unified diff of text"),
    "rename": ("diff --git a/test/x b/test/y\nrename from test/x\n", 2, "no rename"),
    "link": ("diff --git a/test/x b/test/x\nnew file mode 120000\n", 2, "link"),
    "dots": (PATCH.replace("b/test/", "b/test/../../"), 2, "leaves the workspace"),
    "absolute": (PATCH.replace("b/test/", "/tmp/test/"), 2, "leaves the workspace"),
    "quoted dots": (PATCH.replace("b/test/test_a.py", r'"b/test/\056./x"'), 2, "leaves the"),
}


@pytest.mark.parametrize(("patch", "line", "cause"), UNCLEAR.values(), ids=UNCLEAR)
def test_any_other_is_refused_with_its_line(patch, line, cause):
    with pytest.raises(Refused) as caught:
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
    assert read(f"--- {name}\n+++ {name}\n{FIRST}".encode())[0].path == path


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
        except Refused:
            continue
        if result != new:  # cut between hunks, which only the blob id shows
            notes = place(read(patch[:end].encode())[0], OLD.encode()).notes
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
    with pytest.raises(Refused, match="several places"):
        patched(git_diff(tmp_path, old, edit_in(old, "b")), twins("new", "a", "b"))


def test_a_twin_does_not_stand_in_for_a_test_that_changed(tmp_path):
    old = twins("a", "b")
    moved = old.replace("make()", "make(1)", 1)
    with pytest.raises(Refused, match="another test"):
        patched(git_diff(tmp_path, old, edit_in(old, "a")), moved)


def test_a_hunk_stays_under_the_class_that_heads_it(tmp_path):
    first, second = twins("a"), twins("b", top="class TestB(TestCase):\n")
    patch = git_diff(tmp_path, first + second, first + edit_in(second, "b"))
    assert patched(patch, second + first) == edit_in(second, "b") + first
    with pytest.raises(Refused, match="does not match"):
        patched(patch, first)


def test_fuzz_never_ignores_the_name_of_the_test(tmp_path):
    old = twins("a")
    patch = git_diff(tmp_path, old, old.replace("c = 3", "c = 33"))
    with pytest.raises(Refused, match="does not match"):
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
        with suppress(Refused):
            result = patched(patch, text(with_line(old, chance.randrange(5), "changed()")))
            assert result.partition("edited()")[0].count("def test_") == meant + 1, patch
            landed += 1
    assert landed > 150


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
