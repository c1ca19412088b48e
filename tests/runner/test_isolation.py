"""The pool. These files never import torch, so a worker starts in a moment."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest
from runner_kit import by_name, generate, outcomes

from porter.results import junit

PASSED = "passed-off-device"
# A child, and a grandchild that leaves its session, its environment and its parent behind.
STRAYS = """
import ctypes, os, subprocess, sys, time
from pathlib import Path

def start_strays():
    child = subprocess.Popen(["sleep", "600"])
    daemon = subprocess.check_output(
        ["sh", "-c", "setsid env -i sleep 600 >/dev/null 2>&1 & echo $!"], text=True
    )
    Path("pids.new").write_text(f"{os.getpid()} {child.pid} {daemon}")
    os.rename("pids.new", "pids")
"""


def assert_no_strays(project):
    pids = [int(pid) for pid in (project.root / "pids").read_text().split()]
    assert len(pids) == 3
    assert [pid for pid in pids if psutil.pid_exists(pid)] == []


def test_death_at_any_step_costs_only_that_step(project):
    generate(
        project,
        {
            "test_import.py": "import ctypes\nprint('importing')\nctypes.string_at(0)\n",
            "test_steps.py": """
                import atexit, os, unittest

                class TestA(unittest.TestCase):
                    def test_exits(self):
                        print("last words")
                        os._exit(0)

                    def test_forks(self):
                        if pid := os.fork():
                            os.waitpid(pid, 0)

                    def test_last_of_class(self):
                        pass

                    @classmethod
                    def tearDownClass(cls):
                        if os.getpid() == PID:
                            os.abort()

                PID = os.getpid()

                def test_after():
                    atexit.register(os.abort)
                """,
        },
    )
    project.porter("test", code=1)
    found = by_name(project)
    assert {name for name, result in found.items() if result.outcome == PASSED} == {
        "test_forks",
        "test_after",
    }
    assert len(found) == 6
    assert "while importing" in found["test/test_import.py"].message
    assert "importing" in found["test/test_import.py"].detail
    assert found["test_exits"].message == "The process crashed: it exited with status 0"
    assert "last words" in found["test_exits"].detail
    assert "tearDownClass" in found["test_last_of_class"].detail
    assert "after its last test" in found["(exit)"].message

    project.porter("triage", "--record", "crash")
    project.porter("test")
    assert sorted(outcomes(project).values()) == ["known-failure"] * 4 + [PASSED] * 2


def test_a_timeout_leaves_no_process(project):
    source = STRAYS + (
        "def test_hangs():\n    start_strays()\n    ctypes.PyDLL(None).sleep(600)\n"
        "def test_next():\n    pass\n"
    )
    generate(project, {"test_hang.py": source})
    project.porter("test", "--timeout", "3", code=1)
    assert outcomes(project) == {"test_hangs": "failed", "test_next": PASSED}
    assert_no_strays(project)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_the_results_so_far_and_no_process(project, number):
    source = STRAYS + (
        "def test_first():\n    pass\ndef test_slow():\n    start_strays()\n    time.sleep(600)\n"
    )
    generate(project, {"test_slow.py": source})
    command = [sys.executable, "-m", "porter", "test"]
    with subprocess.Popen(
        command, cwd=project.root, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as run:
        while not (project.root / "pids").exists():
            assert run.poll() is None
            time.sleep(0.05)
        os.killpg(run.pid, number)
        assert "unfinished" in run.communicate()[0]
    assert run.returncode == 130
    assert outcomes(project) == {"test_first": PASSED}
    assert "unfinished: it was interrupted" in project.porter("triage")
    assert_no_strays(project)


def test_files_do_not_share_names_or_state(project):
    source = """
        import builtins, helper
        assert not hasattr(builtins, "taken")
        builtins.taken = True

        def test_{0}():
            assert helper.FOLDER == "{0}"
        """
    for folder in "ab":
        files = {"test_same.py": source.format(folder), "helper.py": f"FOLDER = '{folder}'"}
        generate(project, {f"{folder}/{name}": text for name, text in files.items()})
    project.porter("test")
    assert outcomes(project) == {"test_a": PASSED, "test_b": PASSED}


@pytest.mark.parametrize("small_files", [0, 4])
def test_shards_run_each_test_once_and_merge(project, small_files):
    many = "import pytest\n@pytest.mark.parametrize('n', range(40))\ndef test_n(n): pass\n"
    files = {f"test_small{n}.py": "def test_one(): pass\n" for n in range(small_files)}
    generate(project, {"test_large.py": many + "#" * 100_000, **files})
    shards = []
    for number in (1, 2):
        project.porter("test", "--shard", f"{number}/2", "--junitxml", f"{number}.xml")
        shards.append({result.id for result in junit.read(project.root / f"{number}.xml")})
    assert all(shards) and not shards[0] & shards[1]
    assert len(shards[0] | shards[1]) == 40 + small_files
    again = project.porter("test", "--shard", "1/2", "--collect-only")
    assert {line for line in again.splitlines() if "::" in line} == shards[0]

    assert "missing shards: 2/2" in project.porter("triage", "1.xml")
    assert "not hold a whole run" in project.porter("triage", "1.xml", "--merge", "all.xml", code=1)
    assert "missing" not in project.porter("triage", "1.xml", "2.xml", "--merge", "all.xml")
    assert {r.id for r in junit.read(project.root / "all.xml")} == shards[0] | shards[1]


def test_targets_and_pytest_options(project):
    source = """
        import unittest

        class TestFooNPU(unittest.TestCase):
            def test_add_npu_int8(self): pass
            def test_nn_npu(self): self.fail()
            def test_nn_other(self): self.fail()
        """
    generate(project, {"nn/test_foo.py": source, "test_bar.py": "def test_nn(): pass"})
    project.porter("test", "-k", "nn and not add", "nn", "-x", code=1)
    assert outcomes(project) == {"test_nn_npu": "failed"}
    project.porter("test", "test_foo.py::TestFoo::test_add")
    assert outcomes(project) == {"test_add_npu_int8": PASSED}
    output = project.porter("test", "test_foo.py::TestFooNPU::test_nn_othre", code=2)
    assert "Did you mean TestFooNPU::test_nn_other" in output
    assert outcomes(project) == {"test_add_npu_int8": PASSED}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["test_typo.py"], "there is no test_typo.py"),
        (["--shard", "3/2"], "is no shard"),
        (["--no-such-option"], "pytest does not take"),
        (["--pdb"], "needs a single process"),
        (["-k", "nothing"], "no test was selected"),
        (["--porter-patches-off", "typo"], "No runtime patch is called typo"),
    ],
)
def test_bad_usage(project, arguments, words):
    generate(project, {"test_a.py": "def test_a(): pass"})
    output = project.porter("test", *arguments, code=2)
    assert words in output and "Traceback" not in output
