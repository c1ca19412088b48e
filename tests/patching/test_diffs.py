import random
import subprocess

import pytest

from porter.patching import diffs
from porter.patching.edits import Edit, changes
from porter.syntax.outline import lines_of

PIECES = [b"a\n", b"b\n", b"\n", b"c\r\n", b"\xff\xfe\n", b"x\ry\n", b"\f\n", b"-- z\n", b"@@ q\n"]
NAMES = ["test/a.py", "test/with space.py", "test/é/ü.py", 'test/quo"te.py']


def random_pair(rng):
    old = rng.choices(PIECES, k=rng.randint(0, 40))
    new = list(old)
    for _ in range(rng.randint(1, 8)):
        at = rng.randint(0, len(new))
        new[at : at + rng.randint(0, 2)] = rng.choices(PIECES, k=rng.randint(0, 2))
    return [b"".join(lines) + rng.choice([b"", b"", b"last"]) for lines in (old, new)]


@pytest.mark.parametrize("tool", [["git", "apply"], ["patch", "-p1", "-F0", "--binary", "-s"]])
def test_git_patch_and_porter_all_apply_a_diff_whose_hunks_crowd_each_other(tool, tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    rng, patch, wanted = random.Random(0), b"", {}
    for number in range(300):
        old, new = random_pair(rng)
        path = f"{number}/{rng.choice(NAMES)}"
        if old == new:
            continue
        if number % 20 == 0:
            old = None
        else:
            (tmp_path / path).parent.mkdir(parents=True)
            (tmp_path / path).write_bytes(old)
        found = changes(lines_of(old), lines_of(new))
        edits = [Edit(e.start, e.end, e.lines, "A::b", rng.choice("xyz")) for e in found]
        text = diffs.render(path, old, new, edits)
        assert diffs.apply(diffs.parse(path, text), old) == (new, edits)
        patch, wanted[path] = patch + text, new
    subprocess.run(tool, input=patch, cwd=tmp_path, check=True, capture_output=True)
    assert {path: (tmp_path / path).read_bytes() for path in wanted} == wanted


OLD = b"".join(b"line %d\n" % number for number in range(30)).replace(b"line 4", b"")
NEW = OLD.replace(b"line 5", b"five").replace(b"line 20", b"twenty")
GOOD = diffs.diff("test/a.py", OLD, NEW)


def test_no_lost_or_repeated_line_goes_unnoticed():
    lines = lines_of(GOOD)
    for at in range(len(lines)):
        cases = [lines[:at], lines[:at] + lines[at + 1 :], [*lines[:at], b"+x\n", *lines[at:]]]
        for damaged in cases:
            with pytest.raises(diffs.Damaged):
                diffs.apply(diffs.parse("test/a.py", b"".join(damaged)), OLD)


def test_the_diff_of_another_file_is_refused():
    with pytest.raises(diffs.Damaged, match="line 1"):
        diffs.parse("test/b.py", GOOD)


@pytest.mark.parametrize(
    "saved",
    [
        GOOD.replace(b"\n", b"\r\n"),
        GOOD.replace(b"\n \n", b"\n\n"),
        b"\xef\xbb\xbf" + GOOD,
        GOOD.rstrip(),
        GOOD + b"\n\n",
    ],
)
def test_what_an_editor_or_a_checkout_does_to_a_diff_is_harmless(saved):
    assert saved != GOOD
    assert diffs.apply(diffs.parse("test/a.py", saved), OLD)[0] == NEW


def test_the_diff_of_a_crlf_file_survives_a_crlf_checkout():
    old, new = OLD.replace(b"\n", b"\r\n"), NEW.replace(b"\n", b"\r\n")
    saved = diffs.diff("a.py", old, new).replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
    assert diffs.apply(diffs.parse("a.py", saved), old)[0] == new
