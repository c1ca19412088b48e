"""The plugin and the pool over the real torch_npu. Each process is dear, so each run shows much."""

import os
import sys

import pytest
from runner_kit import by_name, generate, outcomes

from porter.results import junit
from porter.runner.pool import devices
from porter.runtime import patches

SIM = ("--porter-device", "sim")

HAZARDS = """
    import ctypes, torch

    def healthy():
        assert torch.ones(2, device="npu").sum().item() == 2

    def test_first(): healthy()

    def test_segfault():
        print("about to crash")
        ctypes.string_at(0)

    def test_poison():
        healthy()
        # As a poisoned task queue does: no error, and the work is dropped.
        torch.hazard = torch.library.Library("aten", "IMPL")
        torch.hazard.impl("sum", lambda x, **_: x.new_zeros(()), "AutogradPrivateUse1")

    def test_between(): healthy()

    def test_hang(): ctypes.PyDLL(None).sleep(600)

    def test_probe_hangs():
        healthy()
        torch.ones = lambda *_, **__: ctypes.PyDLL(None).sleep(600)
        raise KeyError("its own")

    def test_last(): healthy()
    """


@pytest.mark.parametrize("workers", [1, 2])
def test_each_hazard_is_one_failure(project, workers):
    generate(project, {"test_hazards.py": HAZARDS})
    output = project.porter("test", *SIM, "-n", workers, "--timeout", 4, code=1)
    found = by_name(project)
    assert outcomes(project) == {
        **dict.fromkeys(["test_first", "test_between", "test_last"], "passed"),
        **dict.fromkeys(
            ["test_segfault", "test_poison", "test_hang", "test_probe_hangs"], "failed"
        ),
    }
    assert found["test_segfault"].message == "The process crashed: Segmentation fault"
    assert "about to crash" in found["test_segfault"].detail and "about to crash" in output
    assert found["test_poison"].message.startswith("The device was left poisoned: a sum")
    assert found["test_hang"].message == "Timed out after 4 s"
    assert found["test_probe_hangs"].message.endswith("poisoned, after KeyError: 'its own'")
    assert "in test_hang" in found["test_hang"].detail
    assert "simulated" in junit.read_run(project.root / ".porter/results.xml").facts["device"]


def test_each_worker_has_a_device_and_multi_device_tests_have_all(project):
    one = """
        import os
        def test_{}():
            open("devices", "a").write(os.environ["ASCEND_RT_VISIBLE_DEVICES"])
        """
    several = """
        import os, pytest
        device_count = len(os.environ["ASCEND_RT_VISIBLE_DEVICES"].split(","))
        TWO = device_count > 1

        def test_branches():
            assert TWO

        if TWO:
            def test_defined_at_import(): pass
        """
    guarded = """
        import helper, pytest

        @pytest.mark.skipif(not helper.TWO, reason="needs at least 2 NPUs")
        def test_guarded(): pass

        def test_fatal():
            raise RuntimeError("The process exits for this inner error, and so on")

        def test_new_process():
            assert not hasattr(helper, "used")

        def teardown_function():
            helper.used = True
        """
    shared = """
        import os, time, pytest

        @pytest.mark.parametrize("n", range(4))
        def test_waits_for_a_second_worker(n):
            os.makedirs(f"workers/{os.getpid()}", exist_ok=True)
            while len(os.listdir("workers")) < 2:
                time.sleep(0.05)
        """
    generate(project, {"test_e.py": shared})
    files = {f"test_{name}.py": one.format(name) + "#" * 1000 for name in "ab"}
    helper = "import os\nTWO = ',' in os.environ['ASCEND_RT_VISIBLE_DEVICES']"
    generate(project, {**files, "test_c.py": several, "test_d.py": guarded, "helper.py": helper})
    env = {**os.environ, devices.VISIBLE: "2,3", "PORTER_SIM_DEVICES": "4"}
    project.porter("test", *SIM, "-n", 2, "--timeout", 60, code=1, env=env)
    assert sorted((project.root / "devices").read_text()) == ["2", "3"]
    found = outcomes(project)
    assert found.pop("test_fatal") == "failed"
    assert list(found.values()) == ["passed-off-device"] * 10


def test_which_tests_speak_of_several_devices():
    source = """
PAIR = torch.npu.device_count() > 1
class TestA(TestCase):
    def other(self): return "npu:1"
    def setUp(self): super().setUp()
    def test_plain(self): torch.ones(1, device="npu:0")
    def test_helper(self): self.other()
    @skipUnless(PAIR, "no")
    def test_flag(self): pass
class TestB(TestCase):
    def setUp(self): self.world_size = 2
    def test_any(self): pass
"""
    needing = {"TestANPU::test_helper_npu_int8", "TestA::test_flag", "TestB::test_any"}
    assert (
        devices.needing_several(source.encode(), ["TestANPU::test_plain_npu", *needing]) == needing
    )


VERDICTS = """
    PREAMBLE
    import multiprocessing, subprocess, sys, unittest
    import torch
    from torch.testing._internal import common_utils
    from torch.testing._internal.common_utils import GRAPH_EXECUTOR, TestCase

    from porter.simulator.limits import NotSimulated

    def beyond():
        raise NotSimulated("an" + "op")

    class TestVerdicts(TestCase):
        def test_tensor(self): torch.ones(2, device="npu")
        def test_second_device(self): torch.ones(2, device="npu:1")
        def test_stream(self): torch.npu.Stream()
        def test_cpu(self): self.assertIsNotNone(GRAPH_EXECUTOR)
        def test_guard(self): self.skipTest("CUDA not available")
        def test_api(self): self.skipTest("torch_npu lacks torch.cuda.tunable")
        def test_slow(self): self.skipTest("too slow, as test_cuda.TestCuda.test_a is")
        def test_fails(self): self.assertEqual(torch.ones(2, device="npu"), torch.zeros(2))

        def test_fails_in_capture(self):
            with torch.npu.stream(torch.npu.Stream()):
                torch.npu.NPUGraph().capture_begin()
                torch.ones(2, device="npu")
                self.fail()

        def test_limit(self): beyond()
        def test_limit_swallowed(self): self.assertRaises(RuntimeError, beyond)

        @unittest.expectedFailure
        def test_limit_expected(self): beyond()

        def test_limit_wrapped(self):
            try:
                beyond()
            except RuntimeError:
                raise ValueError("something else") from None

        def test_limit_in_child(self):
            code = "import porter.simulator.limits as limits; raise limits.NotSimulated('op')"
            subprocess.run([sys.executable, "-c", code], check=True)

        def test_limit_in_quiet_child(self):
            code = "import torch; torch.ops.npu.npu_swiglu(torch.ones(2, 2, device='npu'))"
            done = subprocess.run([sys.executable, "-c", code], capture_output=True)
            self.assertEqual(done.returncode, 0)

        def test_limit_in_kernel(self): torch.ones(2, device="npu", dtype=torch.int32).histc()
        def test_limit_of_memory(self): torch.empty(8 << 30, device="npu", dtype=torch.int8)
        def test_limit_met_on_import(self): sys.modules["torch_npu"]._npu_rotary_embedding()
        def test_limit_of_software(self): import triton

        def test_fails_after_import(self):
            try:
                import triton
            except ImportError:
                self.assertEqual(1, 2)

        def test_limit_in_subtest(self):
            with self.subTest():
                beyond()

        def test_subtest_fails(self):
            with self.subTest():
                beyond()
            with self.subTest():
                self.fail("for real")

        def test_subtests_skip(self):
            with self.subTest():
                self.skipTest("needs cuDNN")

        def sleep(self):
            if hasattr(torch.npu, "_sleep"):  # not in every release
                torch.npu._sleep(10)

        def test_sleep_passes(self): self.sleep(); torch.ones(1, device="npu")
        def test_sleep_fails(self): self.sleep(); self.fail()

        def test_child_touches(self):
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                pool.apply(exec, ["import torch; torch.ones(1, device='npu')"])

    def test_poison():
        torch.hazard = torch.library.Library("aten", "IMPL")
        torch.hazard.impl("sum", lambda x, **_: x.new_zeros(()), "AutogradPrivateUse1")

    def test_never_reached(): pass
    """


def test_plain_pytest_tells_every_outcome_apart(project):
    files = {
        "test_verdicts.py": VERDICTS,
        "test_empty.py": "import unittest\nclass TestNone(unittest.TestCase): pass",
        "test_exits.py": "import sys; sys.exit(0)",
        "test_skips.py": "import unittest; raise unittest.SkipTest('no CUDA')",
        "test_mps.py": "PREAMBLE\nnpu_support.skip_file('torch_npu lacks MPS')\nimport gone",
    }
    generate(project, files)
    off = "jit-script"
    output = project.pytest(*SIM, "--junitxml=r.xml", f"--porter-patches-off={off}", code=1)
    found = outcomes(project, "r.xml")
    by_outcome = {outcome: {n for n in found if found[n] == outcome} for outcome in found.values()}
    assert by_outcome == {
        "passed": {
            "test_tensor",
            "test_second_device",
            "test_stream",
            "test_sleep_passes",
            "test_child_touches",
        },
        "passed-off-device": {"test_cpu"},
        "skipped-cuda-guard": {"test_guard", "test_subtests_skip"},
        "skipped-missing-api": {"test_api", "test/test_mps.py"},
        "skipped": {"test_slow"},
        "not-simulated": {
            "test_limit",
            *(f"test_limit_{how}" for how in ("swallowed", "expected", "wrapped")),
            "test_limit_in_child",
            "test_limit_in_subtest",
            "test_limit_in_quiet_child",
            "test_limit_in_kernel",
            "test_limit_of_memory",
            "test_limit_of_software",
            "test_limit_met_on_import",
        },
        "failed": {
            "test_sleep_fails",
            "test_fails_after_import",
            "test_fails",
            "test_fails_in_capture",
            "test_poison",
            "test_subtest_fails",
            *(f"test/test_{name}.py" for name in ("empty", "exits", "skips")),
        },
    }
    assert "test_poison poisoned the device" in output
    header, _, closing = output.partition("= porter =")
    facts = junit.read_run(project.root / "r.xml").facts
    assert "11 beyond the simulator" in closing and "11 not simulated" in closing
    assert "simulated" in facts["device"] and facts["patches-off"] == off
    assert set(facts["patches-in-force"].split(", ")) <= set(patches.names()) - {off}
    for text in (header, closing):
        assert f"device: {facts['device']}" in text and f"patches off: {off}" in text
    assert f"patches in force: {len(facts['patches-in-force'].split(', '))} (" in closing


@pytest.mark.parametrize("options", [[], ["-n", "2"]])
def test_plain_pytest_keeps_files_of_one_name_apart(project, options):
    source = """
        import pickle, helper

        def test_{0}():
            import helper as late
            assert helper is late and helper.FOLDER == "{0}"
            assert pickle.loads(pickle.dumps(test_{0})) is test_{0}
        """
    for folder in ("a", "b", "c"):
        files = {"test_same.py": source.format(folder), "helper.py": f"FOLDER = '{folder}'"}
        generate(project, {f"{folder}/{name}": text for name, text in files.items()})
    generate(project, {"c/__init__.py": "", "test_empty.py": ""})
    output = project.pytest("generated", "-q", *SIM, "--junitxml=r.xml", *options, code=1)
    assert "3 passed without touching the device" in output and "1 failed" in output
    assert len(outcomes(project, "r.xml")) == 4
    assert "simulated" in junit.read_run(project.root / "r.xml").facts["device"]


def test_a_simulator_that_cannot_start_is_one_message(project):
    generate(project, {"test_a.py": "import torch", "test_b.py": "import torch"})
    env = {**os.environ, "PORTER_SIM_DEVICES": "many"}
    for output in (
        project.pytest(*SIM, code=4, env=env),
        project.pytest(*SIM, "-q", code=4, env=env),
        project.porter("test", *SIM, code=2, env=env),
        project.porter("test", *SIM, "-n", 2, code=2, env=env),
    ):
        assert output.count("PORTER_SIM_DEVICES") == 1 and "Traceback" not in output


@pytest.mark.parametrize("runner", ["porter", "pytest"])
def test_a_patch_that_cannot_be_applied_ends_the_run_even_if_caught(project, runner):
    source = """
        import torch

        def test_catches():
            try:
                import colorsys
            except Exception:
                pass
        """
    generate(project, {"test_a.py": source})
    (project.root / "runtime_patches").mkdir()
    (project.root / "runtime_patches/broken.py").write_text(
        '"""It fails."""\nAFTER = "colorsys"\ndef probe(): 1 / 0\ndef fix(): pass\n'
    )
    command = ["porter", "test"] if runner == "porter" else ["pytest", "generated"]
    output = project.run(sys.executable, "-m", *command, *SIM, code=2)
    assert "--porter-patches-off broken" in output


def test_outside_generated_the_plugin_does_nothing(project):
    generate(project, {"test_a.py": "raise SystemExit"})
    check = "assert not {'torch', 'porter.runner.session.hooks'} & set(sys.modules)"
    (project.root / "test_own.py").write_text(f"import sys\ndef test_own(): {check}\n")
    assert "simulated" not in project.pytest("test_own.py")


def test_each_test_whose_operator_fell_back_to_the_cpu_is_shown_apart(project):
    source = """
        PREAMBLE
        import sys, torch

        def rates(): return torch.ones(3, device="npu")

        def test_first(): torch.poisson(rates())
        def test_native(): rates().sum().cpu()
        def test_no_second_warning(): torch.ops.aten.poisson(rates())

        def test_number_keeps_its_weak_type():
            expected = torch.special.chebyshev_polynomial_t(torch.tensor(0.3), 2.0)
            found = torch.special.chebyshev_polynomial_t(torch.tensor(0.3, device="npu"), 2.0)
            assert found.dtype == expected.dtype and found.cpu() == expected

        def test_kernel_says_so():
            words = "CAUTION: The operator aten::logit is slow and will fallback to run on the CPU"
            print(words, file=sys.stderr)
        """
    generate(project, {"test_a.py": source})
    assert "fell back to the CPU: aten::poisson (2 tests)" in project.porter("test", *SIM)
    found = by_name(project)
    assert found.pop("test_native").outcome == "passed"
    assert {result.outcome for result in found.values()} == {"passed-with-cpu-fallback"}
    assert {name: result.fallbacks for name, result in found.items()} == {
        "test_first": ("aten::poisson",),
        "test_no_second_warning": ("aten::poisson",),
        "test_number_keeps_its_weak_type": ("aten::special_chebyshev_polynomial_t",),
        "test_kernel_says_so": ("aten::logit",),
    }
