"""Which tests a run takes, and in which order. No file here imports torch."""

import multiprocessing
import re
import textwrap
from concurrent.futures import ProcessPoolExecutor

import pytest
from runner_kit import generate, outcomes

from porter.results import junit
from porter.results.outcomes import Result, Run
from porter.runner.pool import shards
from porter.runner.pool.devices import needing_several
from porter.runner.pool.experiments import run_tests
from porter.syntax.outline import outline
from porter.syntax.running_names import RunningNames
from porter.workspace.layout import Workspace

SIM = ("--porter-device", "sim")

SOURCE = """
'''A docstring
of several
lines.
'''
import os
from helper import shape as size

LIMIT = 3

def make():
    return size(LIMIT)

class Model:
    def forward(self): return 1

class Base(TestCase):
    def setUp(self): self.ready = True
    def test_shared(self): pass

class TestFoo(Base):
    def check(self): return make()
    def test_add(self): self.check()
    def test_add_scalar(self): Model()

class TestBar(TestCase):
    def test_add(self): os.getpid()

instantiate_device_type_tests(TestFoo, globals())
"""
ADD, SCALAR, SHARED, BAR = TESTS = [
    "TestFooNPU::test_add_npu_int8",
    "TestFooNPU::test_add_scalar_npu",
    "TestFooNPU::test_shared_npu",
    "TestBar::test_add",
]


@pytest.mark.parametrize(
    ("name", "selected"),
    [
        ("TestFoo::test_add", [ADD]),
        ("TestFooNPU::test_add", [ADD]),
        ("TestFooPRIVATEUSE1::test_add_npu_int8", [ADD]),
        ("TestFooPRIVATEUSE1", [ADD, SCALAR, SHARED]),
        ("TestFoo", [ADD, SCALAR, SHARED]),
        ("Base::test_shared", [SHARED]),
        ("TestBar::test_add", [BAR]),
        ("TestFoo::test_ad", []),
        ("TestF", []),
    ],
)
def test_what_a_name_selects(name, selected):
    assert RunningNames(outline(SOURCE.encode())).select(name, TESTS) == selected


@pytest.mark.parametrize(
    ("old", "new", "users"),
    [
        ("self.check()", "self.check('npu:1')", [ADD]),
        ("LIMIT = 3", "LIMIT = device_count()", [ADD]),
        ("import shape", "import device_count", [ADD]),
        ("return 1", "return 'npu:1'", [SCALAR]),
        ("ready = True", "world_size = 2", [ADD, SCALAR, SHARED]),
        ("TestBar(TestCase)", "TestBar(FSDPTest)", [BAR]),
        ("LIMIT = 3", "device_count(", TESTS),
    ],
)
def test_which_tests_use_a_definition(old, new, users):
    assert needing_several(SOURCE.replace(old, new).encode(), TESTS) == set(users)


GENERIC = """
    import unittest

    class TestFooNPU(unittest.TestCase):
        def test_add_npu(self): pass
        def test_sub_npu(self): pass
    """


def test_only_means_only_and_privateuse1_means_npu(project):
    generate(project, {"test_a.py": GENERIC})
    test_id = "generated/test/test_a.py::TestFooPRIVATEUSE1::test_sub_npu"
    project.configure('only = ["test_a.py::TestFoo::test_add"]')
    for target, expected in (("generated", "test_add_npu"), (test_id, "test_sub_npu")):
        project.porter("test", target, *SIM)
        project.pytest(target, "-q", *SIM, "--junitxml=r.xml")
        assert list(outcomes(project)) == list(outcomes(project, "r.xml")) == [expected]
        assert "partial" in junit.read_run(project.root / "r.xml").facts


def test_last_failed_failed_first_and_longest_first(project):
    source = """
        import os, time
        def log(name): open("order", "a").write(name + " ")
        def test_{0}1(): log("{0}1"); time.sleep({1})
        def test_{0}2(): log("{0}2"); assert "{0}" == "a" or os.path.exists("fixed")
        """
    generate(project, {"test_a.py": source.format("a", 2), "test_b.py": source.format("b", 0.0)})

    def order(*options, code):
        (project.root / "order").write_text("")
        output = project.porter("test", *SIM, *options, code=code)
        return (project.root / "order").read_text().split(), output

    assert order(code=1)[0] == ["b1", "b2", "a1", "a2"]  # the larger file
    names, output = order(code=1)
    assert names == ["a1", "a2", "b1", "b2"] and re.search(r"1/2 files, about \d+ s left", output)
    assert order("--ff", "-x", code=1)[0][0] == "b2"
    (project.root / "fixed").touch()
    assert order("--lf", code=0)[0] == ["b2"]
    assert "so all of them run" in order("--lf", "test_b.py", code=0)[1]


def test_shards_are_balanced_by_recorded_times():
    seconds = {"long": [9.0, 8, 7, 6, 5, 4], **{f"short{n}": [0.1 * n] for n in range(12)}}
    earlier = [
        Result(path, f"t{n}", "passed", seconds=time)
        for path, times in seconds.items()
        for n, time in enumerate(times)
    ]
    tests = [*earlier, Result("long", "new", "passed"), Result("new", "t", "passed")]
    sources = dict.fromkeys([*seconds, "new"], b"")
    parts = []
    for number in (1, 2, 3):
        mine, _ = shards.split(sources, shards.Shard(number, 3), earlier)
        parts.append([t for t in tests if t.file in mine and mine[t.file].holds(t.id)])
    assert sorted(t.id for part in parts for t in part) == sorted(t.id for t in tests)
    loads = [sum(t.seconds for t in part) for part in parts]
    assert max(loads) - min(loads) < 1.5


def test_shards_of_different_splits_do_not_merge_as_a_whole_run(project):
    generate(project, {"test_a.py": GENERIC})
    timed = Result("test/test_a.py", "TestFooNPU::test_add_npu", "passed", seconds=9)
    junit.write(project.root / "old.xml", Run([timed]))
    project.porter("test", *SIM, "--shard", "1/2", "--times", "old.xml", "--junitxml=1.xml")
    project.porter("test", *SIM, "--shard", "2/2", "--junitxml=2.xml")
    output = project.porter("triage", "1.xml", "2.xml", "--merge", "all.xml", code=1)
    assert "split from different files or times" in output


def test_experiments_run_a_test_alone_or_unported(project):
    source = """
        import unittest
        used = []

        class TestFooNPU(unittest.TestCase):
            def test_a_npu(self): used.append(1)
            def test_b_npu_int8(self): self.assertFalse(used)
        """
    upstream = textwrap.dedent(source).replace("NPU", "CPU").replace("b_npu", "b_cpu")
    project.upstream({"test_a.py": upstream})
    generate(project, {"test_a.py": source})
    first, second = (f"test/test_a.py::TestFooNPU::test_{n}" for n in ("a_npu", "b_npu_int8"))

    def failed(**options):
        # In a process of its own: the pool takes charge of all children of its process.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            workspace, env = Workspace(project.root), {"PORTER_DEVICE": "sim"}
            found = pool.submit(run_tests, workspace, [first, second], env=env, **options)
            return {name: r.outcome == "failed" for name, r in found.result().items()}

    assert failed() == {first: False, second: True}
    assert failed(alone=True) == {first: False, second: False}
    assert failed(unported=True) == {second: False}


def test_a_class_whose_constructor_takes_only_the_names_of_its_tests(project):
    source = """
        import unittest

        class TestRanks(unittest.TestCase):
            def __init__(self, name="runTest"):
                super().__init__(name)
                setattr(self, name, getattr(self, name))

            def test_a(self): ...
    """
    generate(project, {"test_a.py": source})
    project.porter("test")
    assert outcomes(project) == {"test_a": "passed-off-device"}


def test_a_file_that_is_ported_only_for_an_import_runs_only_if_it_is_named(project):
    shared = "import unittest\nclass TestB(unittest.TestCase):\n  def test_b(self): ...\n"
    user = "import unittest, test_b\nclass TestA(unittest.TestCase):\n  def test_a(self): ...\n"
    project.upstream({"test_a.py": user, "test_b.py": shared})
    project.porter("apply", "test_a.py::TestA::test_a")
    for targets, expected in ([], "test_a"), (["test_b.py"], "test_b"):
        assert re.findall(r"::(test_\w+)", project.porter("test", "--co", *targets)) == [expected]


def test_pytest_does_not_format_the_records_of_a_logger_that_keeps_them(project):
    source = """
        import logging

        logger = logging.getLogger("own")
        logger.propagate = False
        logger.addHandler(logging.NullHandler())

        def test_a():
            logger.warning("no place for arguments", 1, 2)

        setup_function = teardown_function = test_a
    """
    generate(project, {"test_a.py": source})
    project.porter("test")


def test_a_helper_of_torch_npu_with_the_name_of_a_test_is_no_test(project):
    source = """
        PREAMBLE
        from torch_npu.testing.common_utils import test_2args_broadcast
        from shared import test_imported

        def test_own():
            assert test_2args_broadcast
    """
    generate(project, {"test_a.py": source, "shared.py": "def test_imported(): ..."})
    project.porter("test")
    assert set(outcomes(project)) == {"test_own", "test_imported"}
