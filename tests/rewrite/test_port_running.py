"""Ported code does what upstream meant, on the real torch_npu with every runtime patch off."""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

from rule_examples import PATH, clean

import porter
from porter.analysis import guards
from porter.analysis.conditions import NPU
from porter.rewrite.engine import port
from porter.workspace.rule_options import Options

SUITE = """
    import os
    import unittest

    import torch
    from torch.cuda import CUDAGraph, Event
    from torch.testing._internal.common_cuda import SM80OrLater, TEST_MULTIGPU
    from torch.testing._internal.common_device_type import (
        dtypes, dtypesIfCUDA, instantiate_device_type_tests, onlyCUDA, skipCUDAIf,
    )
    from torch.testing._internal.common_distributed import (
        skip_if_lt_x_gpu, skip_if_no_gpu, with_nccl_blocking_wait,
    )
    from torch.testing._internal.common_utils import requires_cuda, TEST_CUDA, TestCase

    if not TEST_CUDA:
        TestCase = object
    RESULTS = torch.cuda.tunable.get_results()
    MAJOR = int(torch.version.cuda.split(".")[0])

    class TestPlain(unittest.TestCase):
        @requires_cuda
        @unittest.skipIf(not (TEST_MULTIGPU and SM80OrLater), "needs two CUDA devices")
        def test_names(self):
            self.assertTrue(torch.ones(1).cuda(1).is_cuda)
            self.assertIs(CUDAGraph, torch.cuda.CUDAGraph)
            self.assertTrue(Event().query())
            self.assertGreaterEqual(torch.cuda.get_device_capability(), (7, 0))
            self.assertGreaterEqual(MAJOR, 11)
            self.assertEqual(torch.cuda.nccl.version(), NCCL)

        @skip_if_lt_x_gpu(2)
        @skip_if_no_gpu
        @with_nccl_blocking_wait
        def test_two_devices(self):
            self.assertEqual(os.environ["TORCH_NCCL_BLOCKING_WAIT"], "1")

        @skip_if_lt_x_gpu(3)
        def test_three_devices(self):
            self.fail()

        def test_global(self):
            self.assertEqual(len(RESULTS), 1)

        @unittest.skipIf(os.name, "never runs")
        @lambda test: None
        def test_badly_decorated(self):
            torch.cuda.gds.GdsFile()

        def test_moved(self):
            self.assertEqual(torch.ones(1).device.type, "npu")

        def test_not_moved(self):
            self.assertEqual(torch.ones(1).device.type, "cpu")

    class TestGeneric(TestCase):
        @onlyCUDA
        @skipCUDAIf(not SM80OrLater, "needs bfloat16")
        @dtypes(torch.int8)
        @dtypesIfCUDA(torch.int16)
        def test_only(self, device, dtype):
            self.assertEqual(torch.ones(1, device=device).device.type, "cuda")

        def test_lacking(self, device):
            if self.device_type == "cuda":
                torch.cuda.gds.GdsFile()
            self.assertEqual(device, "cpu")

    class TestFixture(TestCase):
        def setUp(self):
            if self.device_type == "cuda":
                torch.cuda.gds.GdsFile()

        def test_fixture(self, device):
            self.assertEqual(device, "cpu")

    from torch.testing._internal.common_device_type import PrivateUse1TestBase
    PrivateUse1TestBase.setUpClass()
    instantiate_device_type_tests(TestGeneric, globals(), only_for=("cpu", "cuda"))
    instantiate_device_type_tests(TestFixture, globals(), only_for=("cpu", "cuda"))
    unittest.main(verbosity=2)
"""


def test_a_ported_suite(tmp_path):
    # transfer_to_npu alone makes common_cuda fail on import, so its guards come from a sibling.
    suite = clean(SUITE).replace("torch.testing._internal.common_cuda", "sibling")
    (tmp_path / "sibling.py").write_text("SM80OrLater = TEST_MULTIGPU = False\n")
    suite = suite.replace("NCCL)", f"{NPU.nccl_version})")
    options = Options(move_to_npu=("TestPlain::test_moved",))
    (tmp_path / "suite.py").write_bytes(port(suite.encode(), PATH, options).source)
    variables = {"PORTER_DEVICE": "sim", "PORTER_PATCHES_OFF": "all"}
    done = subprocess.run(
        [sys.executable, "suite.py"],
        cwd=tmp_path,
        env={**os.environ, **variables, "TORCH_DEVICE_BACKEND_AUTOLOAD": "0"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    outcomes = dict(re.findall(r"^(\w+) \(.*?(ok|skipped '.*?')$", done.stderr, re.M | re.S))
    # The name under which the skip of TestFixtureNPU is printed depends on torch and on Python.
    assert done.stderr.count("skipped 'torch_npu lacks torch.cuda.gds'") == 3
    for name in ("setUpClass", "test_fixture_npu"):
        assert outcomes.pop(name, None) != "ok"
    assert outcomes == {
        "test_names": "ok",
        "test_two_devices": "ok",
        "test_three_devices": "skipped 'requires at least 3 NPUs'",
        "test_global": "skipped 'torch_npu lacks torch.cuda.tunable'",
        "test_badly_decorated": "skipped 'torch_npu lacks torch.cuda.gds'",
        "test_moved": "ok",
        "test_not_moved": "ok",
        "test_only_cpu_int8": "skipped 'Only runs on npu'",
        "test_only_npu_int16": "ok",
        "test_fixture_cpu": "ok",
        "test_lacking_cpu": "ok",
        "test_lacking_npu": "skipped 'torch_npu lacks torch.cuda.gds'",
    }


def test_npu_support_has_every_name_that_the_rules_write():
    package = Path(porter.__file__).parent
    code = "".join(path.read_text("utf-8") for path in (package / "rewrite").rglob("*.py"))
    written = set(re.findall(r"\bnpu_support\.(\w+)", code))
    written |= {*guards.TWINS.values(), *guards.WITH_TRITON.values()}
    support = (package / "runtime" / "npu_support.py").read_text("utf-8")
    listed = re.search(r"^__all__ = (\[.*?\])", support, re.M | re.S)[1]
    assert written == set(ast.literal_eval(listed))
