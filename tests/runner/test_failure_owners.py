"""`porter triage --diagnose`, on one planted failure for each owner."""

import re

import pytest
from conftest import Project

from porter import releases
from porter.results import junit
from porter.runtime import device, patches

TESTS = """
import os
import unittest

import torch

used = []
TIMED = False


def skipCUDAIfNotRocm(test):
    return test


class TestOwners(unittest.TestCase):
    def test_a_uses_it(self):
        used.append(torch.ones(1, device="cuda"))

    def test_order(self):
        self.assertFalse(used)

    def test_upstream(self):
        self.assertEqual(torch.ones(2).sum().item(), 3)

    def test_port(self):
        torch.ones(1, device="cuda")
        getattr(torch._C, "_" + os.environ["WORD"] + "_noSuchCall")()

    def test_patch(self):
        self.assertEqual(os.sep * 2, getattr(os, "harmed", "//"))

    def test_limit(self):
        torch.ones([1] * 9).cuda().abs()

    def test_float64_in_the_error(self):
        self.assertEqual(torch.ones(1, device="cuda").double().dtype, torch.float64)

    def test_float64_in_the_script(self):
        self.assertEqual(torch.ones(1, device="cuda").double().element_size(), 8)

    def test_torch_npu(self):
        torch.cuda.synchronize()  # unported, it must stop here: torch 2.7 has the same error below
        first, second = self.two_events()
        with self.assertRaises(ValueError, msg="``` <b>\\nimport os"):
            first.elapsed_time(second)

    def two_events(self):
        return [torch.cuda.Event(enable_timing=TIMED) for _ in range(2)]

    def test_hand_edit(self):
        self.assertEqual(torch.cuda.current_device(), 0)

    @skipCUDAIfNotRocm
    def test_not_for_cuda(self):
        self.assertEqual(torch.cuda.current_device(), 5)

    def test_wrong_on_any_device(self):
        self.assertEqual(torch.ones(2, 3, device="cuda").t().shape[0], 2)

    def test_error_of_a_stand_in(self):
        square = torch.ones(2, 2, device=torch.cuda.current_device())
        square @ square[:1]

    def test_value_of_a_stand_in(self):
        self.assertEqual(torch.ones(2, device=torch.cuda.current_device()).sum().item(), 3)


class TestMoved(unittest.TestCase):
    def test_torchscript(self):
        @torch.jit.script
        def is_like_a_new_one(tensor):
            return tensor.device == torch.ones(1).device

        self.assertTrue(is_like_a_new_one(torch.ones(1)))
"""
HARMFUL = """
import os
AFTER = "torch_npu"
def probe(): return None if hasattr(os, "harmed") else "not harmed"
def fix(): os.harmed = ""
"""


@pytest.fixture(scope="module")
def failed(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("owners"))
    project.upstream({"test_owners.py": TESTS})
    (project.root / "runtime_patches").mkdir()
    (project.root / "runtime_patches/harmful.py").write_text(HARMFUL)
    settings = project.root / "porter.toml"
    release = releases.PAIRS[releases.nearest(device.installed_version("torch"))]
    text = re.sub(r"torch_npu = .*", f'torch_npu = "{release}"', settings.read_text())
    settings.write_text(f'move_to_npu = ["test_owners.py::TestMoved"]\n{text}')
    project.porter("apply", "--all")
    ported = project.root / "generated/test/test_owners.py"
    ported.write_text(ported.read_text().replace("current_device(), 0", "current_device(), 7"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WORD", "cuda")
        # With fewer patches, the search for the harmful one is shorter.
        off = [name for name in patches.names() if not patches.needed_to_import(name)]
        off.remove("jit-script")
        project.porter(
            "test", "--junitxml=first.xml", "--porter-patches-off", ",".join(off), code=1
        )
        yield project


def test_each_failure_gets_its_owner(failed):
    assert "owner: order. It passes alone" in failed.porter("triage", "--diagnose")
    results = junit.read(failed.root / ".porter/results.xml")
    results = {result.test.partition("::test_")[2]: result for result in results if result.owner}
    assert {name: result.owner for name, result in results.items()} == {
        "order": "order",
        "upstream": "upstream-or-version",
        "port": "port",
        "patch": "runtime-patch harmful",
        "limit": "predicted-limit",
        "float64_in_the_error": "known-difference",
        "float64_in_the_script": "known-difference",
        "torch_npu": "torch_npu",
        "hand_edit": "unknown",
        "not_for_cuda": "unknown",
        "wrong_on_any_device": "unknown",
        "error_of_a_stand_in": "unknown",
        "value_of_a_stand_in": "unknown",
        "torchscript": "port",
    }
    assert "may not run the test on CUDA" in results["not_for_cuda"].evidence
    assert "has a hand edit" in results["hand_edit"].evidence
    assert "in the same way on the CPU" in results["wrong_on_any_device"].evidence
    assert "through the simulator's own code" in results["error_of_a_stand_in"].evidence
    assert "the simulator's CPU kernels" in results["value_of_a_stand_in"].evidence

    [report] = [path.read_text() for path in (failed.root / ".porter/bug-reports").iterdir()]
    script = report.partition("````python\n")[2].partition("\n````")[0]
    assert re.findall(r"^import (.*)", script, re.MULTILINE) == ["unittest", "torch", "torch_npu"]
    assert "TIMED = False" in script and "def two_events(self):" in script
    assert 'File "script.py"' in report and "RuntimeError: Both events must be" in report
    assert not re.search(r'porter test|File "/', report) and str(failed.root) not in report
    assert "test_owners.py::TestOwners::test_torch_npu" in report
    assert "not been confirmed on hardware" in report


def test_a_failure_that_depends_on_order_is_recorded_as_a_skip(failed):
    failed.porter("triage", "first.xml", "--record", "value-mismatch")
    lines = (failed.root / "known_failures.txt").read_text().splitlines()[1:]
    actions = {line.split(" | ")[0].rpartition("::")[2]: line.split(" | ")[2] for line in lines}
    assert (actions["test_order"], actions["test_upstream"]) == ("skip", "xfail")
