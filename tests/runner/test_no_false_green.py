"""Ways in which a run could hide a failure. These files never import torch, so they are quick."""

import os
import re
import sys

import pytest
from pairs import needs_cpu_build
from runner_kit import by_name, generate, outcomes

SIM = ("--porter-device", "sim")
PASSED = "passed-off-device"

LIMITS = """
    import subprocess, sys, time, unittest
    from porter.simulator import limits

    def refuse():
        raise limits.NotSimulated("some_op")

    def in_child(code):
        code = "from porter.simulator.limits import *;" + code
        return subprocess.run([sys.executable, "-c", code])

    class TestLimits(unittest.TestCase):
        def test_limit_raised(self): refuse()
        def test_limit_expected(self): self.assertRaises(RuntimeError, refuse)
        def test_limit_other_words(self): self.assertRaisesRegex(RuntimeError, "shape", refuse)
        def test_limit_in_child(self): in_child("raise NotSimulated('x')").check_returncode()

        def test_limit_wrapped(self):
            try:
                refuse()
            except RuntimeError:
                raise OSError("it did not work")

        def test_limit_gap(self):
            limits.gap("some_op", "no kernel for Int")
            raise RuntimeError("there is no kernel for Int")

        def test_limit_generated_code(self):
            limits.note(limits.GENERATED_CODE)
            code = "a loop"
            self.assertIn("triton", code)

        def test_limit_chain_of_checks(self):
            limits.note(limits.GENERATED_CODE)
            raise RuntimeError('Expected to find "mm" but did not find it\\nFrom CHECK: mm')

        def test_limit_then_hang(self):
            in_child("raise NotSimulated('x')")
            time.sleep(600)

        def test_bug_hang(self): time.sleep(600)

        def test_bug_quotes_the_words(self):
            raise RuntimeError("Not simulated by porter: `x`. It needs a real NPU.")

        def test_bug_in_a_handler(self):
            try:
                refuse()
            except RuntimeError:
                self.assertEqual(1, 2)

        def test_bug_after_a_refusal(self):
            self.assertRaises(RuntimeError, refuse)
            self.assertEqual(1, 2)

        def test_bug_after_a_child(self):
            in_child("NotSimulated('x')")
            self.assertEqual(1, 2)

        def test_bug_after_a_gap(self):
            limits.gap("some_op", "no kernel for Int")
            print("no kernel for Int")
            self.assertEqual(1, 2)

        def test_bug_after_sleep(self):
            limits.note("work left pending by _sleep")
            self.assertEqual(1, 2)

        def test_bug_after_generated_code(self):
            limits.note(limits.GENERATED_CODE)
            self.assertEqual(1, 2)

        def test_skip_says_known(self): self.skipTest("known failure (other): or so it says")
        def test_skip_says_limit(self): self.skipTest("not simulated: or so it says")
    """


def test_only_a_recorded_limit_that_explains_the_failure_excuses_it(project):
    generate(project, {"test_limits.py": LIMITS})
    project.porter("test", *SIM, "--timeout", 4, code=1)
    expected = {"limit": "not-simulated", "bug": "failed", "skip": "skipped"}
    found = outcomes(project)
    assert found == {name: expected[name.split("_")[1]] for name in found} and len(found) == 19
    assert "does not explain this: some_op" in by_name(project)["test_bug_after_a_refusal"].detail


@needs_cpu_build
def test_nothing_is_beyond_the_simulator_on_hardware(project, tmp_path):
    (tmp_path / "libascendcl.so").touch()
    files = {"test_limits.py": LIMITS, "test_import.py": "import triton_that_is_missing"}
    generate(project, files)
    env = {**os.environ, "LD_LIBRARY_PATH": str(tmp_path)}
    project.porter("test", "--porter-device", "npu", "-k", "not hang", code=1, env=env)
    found = outcomes(project)
    assert found["test_limit_raised"] == found["test_limit_in_child"] == "failed"
    assert "not-simulated" not in found.values()


XFAILS = """
    import unittest

    class TestA(unittest.TestCase):
        def test_error(self): raise RuntimeError("no kernel for 3 dimensions")

        def test_assertion(self):
            self.assertTrue(1 == 1)
            self.assertTrue(2 == 3)

        def test_subtests(self):
            for error in (KeyError, OSError):
                with self.subTest():
                    raise error

    class TestB(unittest.TestCase):
        def test_last(self): raise RuntimeError(chr(27) + "[1mno kernel")

        @classmethod
        def tearDownClass(cls): pass
    """


def test_an_xfail_holds_only_for_the_failure_that_was_recorded(project):
    generate(project, {"test_a.py": XFAILS})
    project.porter("test", *SIM, code=1)
    project.porter("triage", "--record", "all", "--reason", "a reason")
    generate(project, {"test_a.py": "\n    # moved down\n" + XFAILS.replace("for 3", "for 4")})
    project.porter("test", *SIM)
    assert list(outcomes(project).values()) == ["known-failure"] * 4

    changed = XFAILS.replace("no kernel for", "out of memory in").replace("1 == 1", "1 == 0")
    changed = changed.replace("OSError", "ValueError").replace("(cls): pass", "(cls): typo")
    generate(project, {"test_a.py": changed})
    output = project.pytest("generated", "-q", *SIM, "--junitxml=r.xml", code=1)
    assert list(outcomes(project, "r.xml").values()) == ["failed"] * 4
    assert "its known failure is another one" in output


def test_an_xfail_that_names_no_error_holds_for_its_kind_of_failure(project):
    cases = {
        "held_dtype": ("dtype | no float64", "raise RuntimeError('aclnnAdd failed')"),
        "held_default": ("other | KeyError: N", "raise KeyError(1)"),
        "held_other": ("other | flaky", "raise OSError"),
        "held_port": ("port | a helper", "import missing_helper"),
        "held_typed": ("dtype | why | fails with: OSError", "raise OSError('a b')"),
        "failed_default": ("other | KeyError: N", "raise OSError"),
        "failed_typo": ("other | flaky", "typo"),
        "failed_kind": ("value-mismatch | off by 1e-3", "raise RuntimeError('out of memory')"),
    }
    source = "".join(f"def test_{name}(): {code}\n" for name, (_, code) in cases.items())
    generate(project, {"test_a.py": source})
    lines = [f"*::test_{name} | everywhere | xfail | {rest}" for name, (rest, _) in cases.items()]
    (project.root / "known_failures.txt").write_text("\n".join(lines))
    project.porter("test", *SIM, code=1)
    assert outcomes(project) == {
        f"test_{name}": "known-failure" if name.startswith("held") else "failed" for name in cases
    }


def test_no_test_is_dropped(project):
    source = '''
        import doctest, os, unittest

        def double(n):
            """
            >>> double(2)
            5
            """
            return 2 * n

        class TestSize(unittest.TestCase):
            def __init__(self, name, size=1):
                super().__init__(name)
                self.size = size

            def test_small(self): self.assertLess(self.size, 5)

        class TestWithConstructor:
            def __init__(self): pass
            def test_lost(self): pass

        class TestHelper:
            def __init__(self, size): pass

        if not os.environ.get("CI"):
            def test_outside_ci(): pass

        def load_tests(loader, tests, pattern):
            tests.addTests([TestSize("test_small", 2), TestSize("test_small", 9)])
            tests.addTests(doctest.DocTestSuite(__name__))
            return tests
        '''
    generate(project, {"test_a.py": source})
    project.porter("test", *SIM, code=1, env={**os.environ, "CI": "true"})
    assert outcomes(project) == {
        "test_small": PASSED,
        "test_outside_ci": PASSED,
        "TestWithConstructor": "failed",
        "load_tests[TestSize.test_small]": PASSED,
        "load_tests[TestSize.test_small-2]": "failed",
        "load_tests[double]": "failed",
    }


@pytest.mark.parametrize(
    "code", ["os._exit(0)", "ctypes.CDLL(None).exit(0)", "atexit.register(os._exit, 0); 1 / 0"]
)
def test_a_test_cannot_end_plain_pytest_with_status_0(project, code):
    generate(project, {"test_a.py": f"import atexit, ctypes, os\ndef test_exits(): {code}"})
    assert "test_exits" in project.pytest("generated", "-q", *SIM, code=1)


def test_a_failure_says_where_it_is_and_how_to_run_it_again(project):
    source = """
        import json, os, pytest, time

        @pytest.mark.parametrize("text", ["it's {", "1"])
        def test_parse(text):
            json.loads(text)

        @pytest.fixture
        def hangs_afterwards():
            yield
            time.sleep(600)

        def test_own_error(hangs_afterwards):
            raise KeyError("its own")
        """
    generate(project, {"a b/test_a.py": source})
    output = project.porter("test", *SIM, "--timeout", 4, code=1)
    found = by_name(project)
    result = found["test_parse[it's {]"]
    assert (result.location, result.statement) == ("test/a b/test_a.py:5", "json.loads(text)")
    assert "json/decoder.py" in result.raised_in and "in test_parse" in result.traceback
    assert found["test_own_error"].message == "Timed out after 4 s, after KeyError: 'its own'"
    assert result.rerun in output
    again = result.rerun.replace("porter test", f"{sys.executable} -m porter test")
    project.run("sh", "-c", again, code=1)
    assert outcomes(project) == {"test_parse[it's {]": "failed"}


def test_old_files_do_not_run(project):
    helper = "def value():\n    return 1\n"
    test = "import helper\n\ndef test_a():\n    assert helper.value() == 1\n"
    project.upstream({"test_a.py": test, "helper.py": helper, "test_b.py": "def test_b(): pass\n"})
    project.porter("apply", "--all")
    project.edit("helper.py", "return 1", "return 0 + 1")
    project.porter("test", *SIM)  # an unsaved edit is the user's work in progress
    project.porter("save", "helper.py", "--reason", "why")

    # As a pull would: the diff goes, and generated/ stays.
    (project.root / "patches/test/helper.py.manual.diff").unlink()
    assert "generated/test/helper.py is older" in project.porter("test", "test_a.py", code=2)
    assert "helper.py is older" in project.pytest("generated/test/test_a.py", code=4)
    project.porter("test", "test_b.py", *SIM)
    project.porter("regen", "helper.py")
    project.porter("test", "test_a.py", *SIM)

    settings = project.root / "porter.toml"
    settings.write_text(settings.read_text().replace('pin = "', 'pin = "0'))
    for output in (project.porter("test", code=2), project.pytest("generated", code=4)):
        assert "not at the pin" in output


def test_a_file_with_open_conflicts_of_an_import_is_refused_until_they_are_resolved(project):
    project.upstream({"test_a.py": "def test_a():\n    assert 1\n"})
    patch = "--- a/test/test_a.py\n+++ b/test/test_a.py\n@@ -1,2 +1,2 @@\n def test_a():\n"
    (project.root / "test_a.py.patch").write_text(patch + "-    assert 2\n+    assert 3\n")
    project.porter("import", "test_a.py.patch", code=1)
    assert "porter resolve test_a.py" in project.porter("test", *SIM, code=2)
    project.generated("test_a.py").write_text("def test_a():\n    assert 3\n")
    project.porter("test", *SIM)


TWO_TESTS = "def test_a(): pass\ndef test_b(): assert False\n"
MODIFY = "def pytest_collection_modifyitems(config, items):\n    "
TAKING_OUT = {
    "silently": MODIFY + "del items[1:]",
    "as deselected": MODIFY + "config.hook.pytest_deselected(items=items[1:]); del items[1:]",
    "by an option": "def pytest_configure(config):\n    config.option.keyword = 'not test_b'",
    "after collection": "def pytest_collection_finish(session):\n    del session.items[1:]",
}


@pytest.mark.parametrize("how", TAKING_OUT)
def test_a_conftest_cannot_take_a_test_out(project, how):
    generate(project, {"test_one.py": TWO_TESTS})
    (project.root / "conftest.py").write_text(TAKING_OUT[how])
    assert "took this test out of the run" in project.porter("test", *SIM, code=1)
    project.pytest("generated", *SIM, "--junitxml=r.xml", code=1)
    wanted = {"test_a": PASSED, "test_b": "failed"}
    assert outcomes(project) == outcomes(project, "r.xml") == wanted
    project.porter("test", *SIM, "-k", "not test_b")
    project.porter("test", *SIM, "test_one.py::test_a")
    entry = "test/test_one.py::test_b | everywhere | skip | other | why"
    (project.root / "known_failures.txt").write_text(entry)
    project.porter("test", *SIM)
    assert outcomes(project)["test_b"] == "known-failure"


def test_a_test_that_a_conftest_does_not_run_fails_the_run(project):
    generate(project, {"test_one.py": TWO_TESTS})
    hook = "def pytest_runtest_protocol(item):\n    return item.name == 'test_b' or None"
    (project.root / "conftest.py").write_text(hook)
    project.porter("test", *SIM, code=1)
    assert outcomes(project) == {"test_a": PASSED, "test_b": "failed"}
    assert "unfinished: 1 test did not run" in project.pytest("generated", *SIM, code=1)


@pytest.mark.parametrize("runner", [("porter", "test"), ("pytest", "generated")])
def test_a_killed_run_does_not_leave_the_results_of_the_last_one(project, runner):
    source = """
        import os, time
        def test_a():
            if os.path.exists("kill"):
                os.kill(int(open("kill").read()), 9)
                time.sleep(60)
        """
    generate(project, {"test_a.py": source})
    command = f"{sys.executable} -m {' '.join([*runner, *SIM])} --junitxml r.xml"
    project.run("sh", "-c", command)
    project.porter("triage", "r.xml", "--merge", "all.xml")
    project.run("sh", "-c", f"echo $$ > kill; exec {command}", code=-9)
    for results in ["r.xml"], [] if "porter" in runner else ["r.xml"]:
        assert "or killed" in project.porter("triage", *results, "--merge", "all.xml", code=1)


SUBTESTS = """
    import unittest

    class TestSubtests(unittest.TestCase):
        def each(self, *steps):
            for step in steps:
                with self.subTest(step):
                    self.skipTest("why") if step == "skip" else self.assertEqual(step, "pass")

        def test_failed_after_a_skip(self): self.each("skip", "pass", "fail")
        def test_failed_before_a_skip(self): self.each("fail", "skip")
        def test_failed_and_then_skipped(self): self.each("fail"); self.skipTest("why")
        def test_failed_outside(self): self.each("skip"); self.fail()
        def test_passed_after_a_skip(self): self.each("skip", "pass")
        def test_skipped_all(self): self.each("skip", "skip")
        def test_skipped_outside(self): self.each("pass"); self.skipTest("why")
    """


@pytest.mark.parametrize("old_pytest", [False, True])
def test_every_subtest_counts(project, old_pytest):
    env = dict(os.environ)
    if old_pytest:  # `make test` puts it there
        folders = os.path.join(sys.prefix, "oldest-pytest"), env.get("PYTHONPATH")
        env["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
        assert "pytest 8.3.2" in project.pytest("--version", env=env)
    generate(project, {"test_a.py": SUBTESTS})
    project.porter("test", *SIM, code=1, env=env)
    assert "'fail' != 'pass'" in by_name(project)["test_failed_after_a_skip"].message
    output = project.pytest("generated", *SIM, "--junitxml=r.xml", code=1, env=env)
    assert "'fail' != 'pass'" in output
    for found in outcomes(project), outcomes(project, "r.xml"):
        assert {name: outcome.partition("-")[0] for name, outcome in found.items()} == {
            name: name.split("_")[1] for name in re.findall(r"test_\w+", SUBTESTS)
        }
