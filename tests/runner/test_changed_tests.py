"""Which tests `porter test --base` runs. No file here imports torch."""

import ast
import os
import random
import textwrap

import pytest
from runner_kit import outcomes

from porter.results import junit

SIM = ("--porter-device", "sim")
# Files that reach each other in many ways. FAM stands for a name that keeps copies of them apart.
FAMILY = {
    "__init__.py": "SCALE = 1\n",
    "conftest.py": """
        import pytest

        @pytest.fixture
        def given():
            return 3
        """,
    "lib/FAM_far.py": "def far():\n    return 4\n",
    "FAM_impl_fast.py": "SPEED = 5\n",
    "FAM_child.py": "CODE = 0\n",
    "FAM_numbers.txt": "6\n",
    "FAM_registry.py": """
        KERNELS = {}

        def register(function):
            KERNELS[len(KERNELS)] = function
            return function

        @register
        def kernel(x):
            return x + 1
        """,
    "test_base.py": """
        import unittest

        from .FAM_registry import KERNELS

        def opaque(function):
            def inner(self):
                return function(self)
            return inner

        class Base(unittest.TestCase):
            size = 2

            def setUp(self):
                self.ready = 1

            def step_two(self):
                return 2

            def test_kernel(self):
                self.assertEqual(KERNELS[0](1), 2)

            def test_size(self, wanted=None):
                found = self.size * self.ready
                self.assertEqual(found, wanted or type(self).size)

            def test_size_again(self):
                self.test_size(self.size)

            def test_by_name(self):
                for name in ["ker" + "nel"]:
                    getattr(self, f"test_{name}")()

            def test_step(self):
                self.assertEqual(getattr(self, "step_" + "two")(), 2)

            @opaque
            def test_hidden(self):
                self.assertEqual(1 + 1, 2)

            def test_overridden(self):
                self.assertEqual(self.size, 2)
        """,
    "test_derived.py": """
        from . import test_base
        from .test_base import Base as Renamed

        class TestDerived(Renamed):
            size = 3

            def test_overridden(self):
                self.assertEqual(self.size, 3)

        class TestCopy(test_base.unittest.TestCase):
            size, ready = 2, 1

        for name, value in vars(Renamed).items():
            if name.endswith("_hidden"):
                setattr(TestCopy, name + "_copy", value)
        del Renamed
        """,
    "test_others.py": """
        import importlib, os, subprocess, sys

        import pytest

        from . import SCALE

        HERE = os.path.dirname(__file__)
        sys.path.append(os.path.join(HERE, "lib"))
        try: import FAM_far
        except ImportError: pass
        STATE = {}

        @pytest.fixture(autouse=True)
        def test_state():
            STATE["value"] = 7

        def test_fixtures(given):
            assert STATE["value"] + given == 10 * SCALE

        def test_far():
            assert FAM_far.far() == 4

        def test_computed_import():
            kind = "fast"
            assert importlib.import_module(f"FAM.FAM_impl_{kind}").SPEED == 5

        def test_child():
            code = "import FAM_child; raise SystemExit(FAM_child.CODE)"
            assert subprocess.run([sys.executable, "-Sc", code], cwd=HERE).returncode == 0
        """,
    "test_data.py": """
        import pathlib

        def test_data():
            [file] = pathlib.Path(__file__).parent.glob("*.txt")
            assert int(file.read_text()) == 6
        """,
}


def family(name):
    return {
        f"{name}/{path.replace('FAM', name)}": text.replace("FAM", name)
        for path, text in FAMILY.items()
    }


def start(project, files, *targets):
    project.upstream(files)
    project.porter("apply", *(targets or ["--all"]))
    project.git("init", "-qb", "main")
    project.commit()
    project.git("switch", "-qc", "work")
    return project


def results(project):
    found = junit.read(project.root / ".porter/results.xml")
    return {result.id.removeprefix("test/"): result.outcome for result in found}


def run_base(project, base="main"):
    project.porter("test", "--base", base, *SIM, code=None)
    return results(project)


def changed_at_random(rng, source):
    """The source with one statement deleted, or with one of its numbers changed."""
    lines = source.splitlines(keepends=True)
    statement = rng.choice([n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.stmt)])
    numbers = [n for n in ast.walk(statement) if type(getattr(n, "value", None)) is int]
    if numbers and rng.random() < 0.6:
        node, new = (number := rng.choice(numbers)), str(number.value + 10)
    else:
        node, new = statement, "pass"
    first = min(each.lineno for each in [node, *getattr(node, "decorator_list", ())]) - 1
    start, end = lines[first][: node.col_offset], lines[node.end_lineno - 1][node.end_col_offset :]
    return "".join([*lines[:first], start + new + end, *lines[node.end_lineno :]])


@pytest.mark.parametrize("seed", range(int(os.environ.get("PORTER_TEST_WALKS", "1"))))
def test_a_fresh_clone_runs_every_test_that_a_random_change_breaks(project, seed):
    rng, names = random.Random(seed), [f"fam{chr(97 + n)}x" for n in range(14)]
    start(project, {path: text for name in names for path, text in family(name).items()})
    for name in names[1:]:  # one change in each copy
        sources = {path: project.generated(path).read_text() for path in family(name)}
        sources = {path: text for path, text in sources.items() if path.endswith(".py")}
        [path] = rng.choices(list(sources), [text.count("\n") for text in sources.values()])
        project.generated(path).write_text(changed_at_random(rng, sources[path]))
    project.porter("save", "--reason", "at random")
    project.commit()
    project.porter("test", *SIM, code=1)
    everything, selected = results(project), run_base(project.clone(), "origin/main")
    broken = {test for test, outcome in everything.items() if outcome == "failed"}
    assert broken <= {test for test, outcome in selected.items() if outcome == "failed"}
    # The unchanged copy runs only the file whose computed import may fit another copy's files.
    assert files_of(test for test in selected if test.startswith(names[0])) <= {"test_others.py"}


def files_of(tests):
    return {test.partition("::")[0].rpartition("/")[2] for test in tests}


def test_each_kind_of_change(project):
    start(project, {**family("one"), "test_apart.py": "def test_apart():\n    pass\n"})
    assert "No test has changed" in project.porter("test", "--base", "main", *SIM)

    def after(path, old, new):
        project.edit(f"one/{path}", old, new)
        selected = run_base(project)
        project.edit(f"one/{path}", new, old)
        return {test.partition("/")[2] for test in selected}

    def inherited(*names):
        classes = "test_base.py::Base", "test_derived.py::TestDerived"
        return {f"{owner}::test_{name}" for owner in classes for name in names}

    # `test_by_name` can call any test.
    assert after("test_base.py", "* self.ready", "* self.ready * 1") == inherited(
        "size", "size_again", "by_name"
    )
    assert after("test_base.py", "1 + 1", "2 * 1") == {
        *inherited("hidden", "by_name"),
        "test_derived.py::TestCopy::test_hidden_copy",
    }
    assert after("test_others.py", "== 4", "== 2 + 2") == {"test_others.py::test_far"}
    assert after("test_base.py", "def opaque", "# A comment.\n\ndef opaque") == set()
    assert files_of(after("one_registry.py", "x + 1", "1 + x")) == {
        "test_base.py",
        "test_derived.py",
    }
    assert len(after("test_others.py", '"] = 7', '"] = 3 + 4')) == 4  # the fixture is no test
    assert "test_data.py::test_data" in after("one_numbers.txt", "6", "06")
    assert junit.read_run(project.root / ".porter/results.xml").facts["partial"] == "--base"

    (project.root / "notes.md").write_text("No test reads this.")
    assert not run_base(project)
    (project.root / "conftest.py").write_text("")
    assert "test_apart.py::test_apart" in run_base(project)


@pytest.mark.parametrize(
    "entry",
    [
        "test/one/test_derived.py::TestDerived::test_kernel",
        "test_kernel (__main__.TestDerived)",
        "*::TestDer*::test_kernel",
    ],
)
def test_a_removed_known_failure_selects_its_inherited_test(project, entry):
    (project.root / "known_failures.txt").write_text(f"{entry} | everywhere | skip | other | why")
    start(project, {**family("one"), "test_broken.py": "import missing\n"})
    project.git("rm", "-q", "known_failures.txt")
    project.commit()
    assert list(run_base(project.clone(), "origin/main")) == [
        "one/test_derived.py::TestDerived::test_kernel"
    ]


def test_a_file_with_no_diff_runs_in_a_fresh_clone_of_a_partial_port(project):
    test = "import helper\n\ndef test_{}():\n    assert helper.value() == 1\n"
    files = {"test_a.py": test.format("a"), "helper.py": "def value():\n    return 1\n"}
    start(project, {**files, "test_unported.py": test.format("b") + "x.cuda()\n"}, "test_a.py")
    project.edit("helper.py", "1", "2")
    project.porter("save", "--reason", "why")
    project.commit()
    clone = project.clone()
    assert run_base(clone, "origin/main") == {"test_a.py::test_a": "failed"}
    assert not clone.git("status", "--porcelain")


def test_a_new_upstream_selects_the_files_that_load_what_it_changed(project):
    def release(tag, files):
        for name, text in files.items():
            (path := project.origin / "test" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(textwrap.dedent(text))
        project.commit(cwd=project.origin)
        project.git("tag", tag, cwd=project.origin)

    project.git("init", "-q", cwd=project.origin)
    release("v1", family("one"))
    project.porter("init", "--upstream", project.origin, "--ref", "v1")
    start(project, {})
    release("v2", {"one/one_numbers.txt": "7"})
    project.porter("sync", "--ref", "v2")
    project.porter("regen")
    project.commit()
    selected = run_base(project.clone(), "origin/main")
    assert selected["one/test_data.py::test_data"] == "failed"
    assert "test_base.py" not in files_of(selected)

    project.run("rm", "-rf", project.origin)  # with no old upstream to compare, all tests run
    assert "test_base.py" in files_of(run_base(project))


def test_a_test_that_is_added_to_only_runs(project):
    project.upstream({"test_a.py": "def test_one():\n    pass\n\ndef test_two():\n    pass\n"})
    start(project, {}, "test_a.py::test_one")
    project.porter("apply", "test_a.py::test_two")
    project.porter("test", "--base", "main", *SIM)
    assert set(outcomes(project)) == {"test_two"}


def test_a_change_that_was_pulled_and_not_written_is_refused(project):
    start(project, {"test_a.py": "def test_a():\n    assert 4\n"})
    project.edit("test_a.py", "4", "2 + 2")
    project.porter("save", "--reason", "why")
    project.commit()
    project.git("switch", "-q", "main")
    project.porter("regen")
    project.git("switch", "-q", "work")
    assert "test_a.py is older" in project.porter("test", "--base", "main", *SIM, code=2)
    assert "no commit `nope`" in project.porter("test", "--base", "nope", code=2)
