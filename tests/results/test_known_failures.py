import json
import random
from fnmatch import fnmatchcase

import pytest
from runner_kit import by_name, generate, outcomes

from porter.errors import PorterError
from porter.results.id_index import Index
from porter.results.known_failures import Entry, KnownFailures, Where
from porter.results.outcomes import Place

SIM = Place("sim", "Ascend910B1")
OLD = Place("npu", "Ascend910PremiumA")
NEW = Place("npu", "Ascend910B4")
TEST = "test/test_a.py::TestFooNPU::test_add_npu_float32"


def load(folder, content):
    data = content if isinstance(content, bytes) else content.encode()
    (folder / "known_failures.txt").write_bytes(data)
    return KnownFailures(folder)


def test_entries_act_on_a_run(project):
    source = """
        import os, unittest

        class TestFoo(unittest.TestCase):
            def test_skipped(self): os.abort()
            def test_expected(self): self.fail()
            def test_fixed(self): pass
            def test_elsewhere(self): self.fail()
            def test_now_crashes(self): os.abort()

            def test_subtest(self):
                for n in range(2):
                    with self.subTest(n):
                        self.assertEqual(n, 0)
        """
    files = {"test_a.py": source, "test_b.py": "import os; os.abort()", "test_c.py": "import no"}
    generate(project, files)
    load(
        project.root,
        """
        test/test_a.py::TestFoo::test_skip* | everywhere | skip | crash | kills the process
        test/test_a.py::TestFoo::test_expected | simulator | xfail | dtype | no | float64
        test/test_a.py::TestFoo::test_fixed | simulator | xfail | other | long ago
        test/test_a.py::TestFoo::test_elsewhere | hardware | skip | other | not here
        test/test_a.py::TestFoo::test_now_crashes | simulator | xfail | dtype | only raised
        test_subtest (__main__.TestFoo) | everywhere | xfail | value-mismatch | half of it
        test/test_a.py::TestFoo::test_renamed | everywhere | skip | other | gone
        test/test_b.py | everywhere | skip | crash | on import
        test/test_c.py | everywhere | xfail | port | on import
        """,
    )
    project.porter("test", "--porter-device", "sim", code=1)
    found = by_name(project)
    failed = {name for name, result in found.items() if result.outcome == "failed"}
    assert failed == {"test_fixed", "test_elsewhere", "test_now_crashes"}
    assert {found[name].outcome for name in found.keys() - failed} == {"known-failure"}
    assert len(found) == 8
    assert found["test_expected"].message == "known failure (dtype): no | float64"

    stale = project.porter("triage", "--stale")
    assert "1 known failures now pass\n    test/test_a.py::TestFoo::test_fixed" in stale
    assert "match nothing in these results\n    test/test_a.py::TestFoo::test_renamed" in stale
    assert stale.count("\n    ") == 2

    project.porter("test", "test_a.py", "--porter-run-known", "-k", "fixed or expected", code=1)
    assert outcomes(project) == {"test_fixed": "passed-off-device", "test_expected": "failed"}


@pytest.mark.parametrize(
    ("where", "places"),
    [
        ("everywhere", [SIM, OLD, NEW]),
        ("simulator", [SIM]),
        ("hardware", [OLD, NEW]),
        ("hardware on Ascend910B", [NEW]),
        ("everywhere except 910A, 910P", [SIM, NEW]),
    ],
)
def test_where_an_entry_holds(tmp_path, where, places):
    known = load(tmp_path, f"{TEST} | {where} | skip | other | why")
    assert [place for place in (SIM, OLD, NEW) if known.find(TEST, place)] == places


@pytest.mark.parametrize(
    ("name", "matches"),
    [
        ("test/test_a.py", True),
        ("test/test_a.py::TestFooNPU", True),
        ("test/test_a.py::TestFoo", False),
        ("*::test_add_*", True),
        ("test/*_float??", True),
        ("test/*_float[0-9]2", False),
        ('"test/test_a.py::*"', False),
        ("test_add_npu_float32 (__main__.TestFooPRIVATEUSE1)", True),
        ("test_add (__main__.TestF)", True),
        ("test_add (some.module.TestFooNPU)", True),
        ("test_add_npu (__main__.TestFooNPU)", False),
        ("test_add (__main__.TestFooCPU)", False),
        ("test_ad (__main__.TestFoo)", False),
    ],
)
def test_what_a_name_matches(tmp_path, name, matches):
    known = load(tmp_path, f"{name} | everywhere | skip | other | why")
    assert bool(known.find(TEST, NEW)) == matches


def test_the_index_finds_what_trying_every_pattern_finds():
    chance = random.Random(0)
    ids = ["".join(chance.choices("ab_", k=chance.randint(4, 30))) for _ in range(150)]
    index, patterns = Index(), []
    for text in ids:
        start, end = sorted(chance.choices(range(len(text)), k=2))
        patterns.append(text[:start] + chance.choice("*?") + text[end:])
        index.add(patterns[-1], patterns[-1], literal=False)
    for text in ids:
        assert sorted(index.find(text)) == sorted(p for p in patterns if fnmatchcase(text, p))


def test_saving_sorts_and_keeps_comments_and_odd_ids(tmp_path):
    line = "test/z.py | hardware | skip | other | why"
    known = load(tmp_path, f"\ufeff# about z\r\n\r\n  {line}  \r\n{line}\r\n# the end")
    odd = ["test/a.py::t[a|b]", "test/a.py::t[*]", 'test/a.py::t["\n"]', "test/a.py::t[a :: b]"]
    entries = [Entry.exact(test, Where(), "skip", "other", "two\nlines") for test in odd]
    assert known.add(entries, replace=False) == 4
    assert known.path.read_text().endswith(f"| two lines\n# about z\n{line}\n# the end\n")
    again = KnownFailures(tmp_path)
    assert all(again.find(test, NEW) for test in odd)
    assert not again.find("test/a.py::t[x]", NEW)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"test/a.py | hardware | skip", "five fields"),
        (b"a.py | hardware | skip | other | why", "names no test"),
        (b"test/a.py | moon | skip | other | why", "is no place"),
        (b"test/a.py | hardware | drop | other | why", "skip or xfail"),
        (b"test/a.py | hardware | skip | luck | why", "the category"),
        (b"<<<<<<< HEAD", "merge conflict"),
        (b"test/a.py | hardware | skip | other | \xff", "UTF-8"),
        (b"# porter known failures, format 2", "a later porter"),
    ],
)
def test_a_malformed_line_is_named(tmp_path, line, cause):
    with pytest.raises(PorterError, match=f"known_failures.txt:2: .*{cause}"):
        load(tmp_path, b"\n" + line)


def test_a_malformed_file_is_one_message_from_either_runner(project):
    generate(project, {"test_a.py": "def test_a(): pass"})
    (project.root / "known_failures.txt").write_text("nonsense")
    for output in (project.porter("test", code=2), project.pytest("generated", code=4)):
        assert "known_failures.txt:1: expected five fields" in output
        assert len(output.strip().splitlines()) == 1


def test_ascends_list_goes_in_and_comes_out(project):
    generate(project, {})
    listed = {
        "test_a (__main__.TestFooPRIVATEUSE1)": ["", [""]],
        "test_b_npu (__main__.TestFoo)": ["slow | flaky", ["A2"]],
        "test_c (jit.test_x.TestBar)": ["", ["910A"]],
    }
    idle = {"test_d (__main__.TestFoo)": ["", ["A2", "910A"]], "test_e": ["", [""]]}
    untidy = {" test_c  (jit.test_x.TestBar) ": listed["test_c (jit.test_x.TestBar)"]}
    (project.root / "in.json").write_text(json.dumps(listed | idle | untidy))
    assert project.porter("triage", "--import-disabled", "in.json").count("left out") == 2
    known = KnownFailures(project.root)
    only_new = "test/x.py::TestFooNPU::test_b_npu"
    assert known.find(only_new, NEW) and not known.find(only_new, OLD)

    with known.path.open("a") as file:
        file.write("test/x.py::TestX::test_f | hardware on 910B4 | xfail | dtype | why\n")
        file.write("test/x.py::TestX::test_g | simulator | skip | other | why\n")
        file.write("test/x.py::TestX::test_h* | hardware | skip | other | why\n")
    assert "test_h*" in project.porter("triage", "--export-disabled", "out.json")
    exported = json.loads((project.root / "out.json").read_text())
    assert exported == listed | idle | untidy | {"test_f (__main__.TestX)": ["why", ["A2"]]}

    for text in ('{\n"test_a (x.T)": 3}', '{\n"test_a'):
        (project.root / "in.json").write_text(text)
        assert "in.json:2:" in project.porter("triage", "--import-disabled", "in.json", code=2)
