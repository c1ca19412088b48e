"""What a run of upstream's whole tree meets. No file here imports torch."""

import os
import re
import sys
from pathlib import Path

from runner_kit import by_name, generate, outcomes

from porter.results import junit

SIM = ("--porter-device", "sim")


def test_all_missing_packages_are_named_in_one_command(project):
    files = {
        "test_a.py": "import pulp\nimport helper\nimport json\nimport a_typo",
        "helper.py": "from z3 import Solver\ntry:\n    import librosa\nexcept ImportError: pass",
        "test_b.py": "def test_b(): import pwlf",
        "test_c.py": "import strangers_package",
    }
    generate(project, files)
    advice = "missing packages: run `pip install pulp pwlf z3-solver`"
    assert advice in project.porter("test", *SIM, code=1)
    assert advice in project.pytest("generated", *SIM, code=1)


def test_a_script_with_the_name_of_a_test_file_is_no_failure(project):
    script = "if __name__ == '__main__': print('hello')"
    generate(project, {"test_script.py": script, "test_a.py": "def test_a(): pass"})
    project.porter("test", *SIM)
    assert sorted(outcomes(project).values()) == ["passed-off-device", "skipped"]
    generate(project, {"test_hidden.py": "if False:\n    def test_a(): pass"})
    assert "collects no test" in project.porter("test", *SIM, code=1)


def test_a_skip_for_memory_is_not_simulated_unless_the_device_has_its_real_size(project):
    source = """
        import unittest

        class TestSize(unittest.TestCase):
            def test_harness(self): self.skipTest("Insufficient npu:0 memory")
            def test_guard(self): self.skipTest("requires an NPU with 20 GB")
            def test_host(self): self.skipTest("Insufficient cpu memory")
            def test_other(self): self.skipTest("the memory format is not supported")

            @unittest.skip("not enough memory")
            def test_flag(self): pass
        """
    generate(project, {"test_a.py": source})
    project.porter("test", *SIM)
    large = dict.fromkeys(["test_harness", "test_guard", "test_flag", "test_host"], "not-simulated")
    assert outcomes(project) == {**large, "test_other": "skipped"}
    assert "PORTER_SIM_MEMORY" in by_name(project)["test_flag"].message
    project.porter("test", *SIM, env={**os.environ, "PORTER_SIM_MEMORY": "64G"})
    assert [name for name, got in outcomes(project).items() if got != "skipped"] == ["test_host"]
    assert "PORTER_SIM_MEMORY" not in by_name(project)["test_host"].message


def test_a_skip_for_triton_is_not_simulated_if_the_simulator_goes_without_it(project):
    source = """
        import unittest

        class TestSkips(unittest.TestCase):
            def test_guard(self): self.skipTest("Inductor+gpu needs triton and recent GPU arch")
            def test_absent(self): self.skipTest("Triton is not available")
            def test_part(self): self.skipTest("requires Triton TMA support")
            def test_bug(self): self.skipTest("Triton bug in compilation")
        """
    whole = "import unittest\nraise unittest.SkipTest('requires triton')"
    generate(project, {"test_a.py": source, "test_whole.py": whole})
    project.porter("test", *SIM, env={**os.environ, "PORTER_SIM_TRITON": "off"})
    lacking = dict.fromkeys(["test_guard", "test_absent", "test/test_whole.py"], "not-simulated")
    assert outcomes(project) == {**lacking, "test_part": "skipped", "test_bug": "skipped"}
    assert "PORTER_SIM_TRITON is off" in by_name(project)["test_guard"].message


def test_a_long_error_is_cut_at_a_word_and_marked(project):
    generate(project, {"test_a.py": "def test_a(): raise ValueError('DT_UINT8, ' * 40)"})
    assert re.search(r"^FAILED .*DT_UINT8, …$", project.porter("test", *SIM, code=1), re.MULTILINE)


CLASSIFIED = """
    import enum

    Kind = enum.Enum("HardwareClassification", "GENERIC ACCELERATOR CPU")

    class TestDevice:
        hw_classification = Kind.ACCELERATOR
        def test_device(self): pass

    class TestGeneric:
        hw_classification = Kind.GENERIC
        def test_generic(self): pass

    class TestUnclassified:
        def test_unclassified(self): pass

    def test_function(): pass
    """


def test_hw_classification_selects_classes(project):
    generate(project, {"test_a.py": CLASSIFIED})
    project.porter("test", *SIM, "test_a.py", "--hw-classification", "accelerator")
    assert list(outcomes(project)) == ["test_device"]
    assert "--hw-class" in junit.read_run(project.root / ".porter/results.xml").facts["partial"]
    both = "--hw-classification", "GENERIC", "ACCELERATOR"
    project.pytest("generated", *SIM, "--junitxml=r.xml", *both)
    assert sorted(outcomes(project, "r.xml")) == ["test_device", "test_generic"]
    assert "invalid choice" in project.porter("test", "--hw-classification", "NPU", code=2)


def test_hw_classification_leaves_room_for_upstreams_own_option(project):
    conftest = "def pytest_addoption(parser): parser.addoption('--hw-classification', nargs='+')"
    generate(project, {"test_a.py": CLASSIFIED, "conftest.py": conftest})
    output = project.pytest("generated/test", *SIM, "--hw-classification", "GENERIC")
    assert "1 passed, 3 deselected" in output


def test_the_benchmark_counts_each_gpu_test_once(project):
    source = """
        import unittest

        class TestA(unittest.TestCase):
            def test_gpu_passes(self): pass
            def test_gpu_fails(self): self.fail()
            def test_gpu_refused(self): raise RuntimeError("Predicted by porter: no float64")
            def test_gpu_skips(self): self.skipTest("only on MI300+ devices")
            def test_gpu_devices(self): self.skipTest("requires at least 64 devices")
            def test_is_not_drawn(self): self.fail()

        if False:
            class TestHidden(unittest.TestCase):
                def test_gpu_hidden(self): pass
        """
    broken = "import gone\ndef test_triton(): pass\n"
    project.upstream({"test_a.py": source, "inductor/test_b.py": broken})
    project.porter("apply", "--all")
    script = Path(__file__).parents[2] / "benchmarks/verdicts.py"

    def rows(*options):
        env = {**os.environ, "PORTER_DEVICE": "sim"}
        output = project.run(sys.executable, script, ".", *options, env=env)
        return dict(re.findall(r"^\| (.+?) \| ([\d |]+) \|$", output, re.MULTILINE))

    assert rows() == {
        "Top level": "6 | 0 | 1 | 1 | 1 | 1 | 2 | 0",
        "`inductor/`": "1 | 0 | 0 | 0 | 0 | 0 | 0 | 1",
        "All": "7 | 0 | 1 | 1 | 1 | 1 | 2 | 1",
    }
    assert rows("--imports")["All"] == "7 | 6 | 0 | 0 | 1"
