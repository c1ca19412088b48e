"""`porter triage --diagnose`, on one planted failure for each owner."""

import pytest
from conftest import Project

from porter.results import junit
from porter.runtime import patches

TESTS = """
import os
import unittest

import torch

used = []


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

    def test_torch_npu(self):
        self.assertEqual(torch.ones(1, device="cuda").double().dtype, torch.float64, "``` <b>")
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
    project.porter("apply", "--all")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WORD", "cuda")
        # With fewer patches, the search for the harmful one is shorter.
        off = [name for name in patches.names() if not patches.needed_to_import(name)][1:]
        project.porter(
            "test", "--junitxml=first.xml", "--porter-patches-off", ",".join(off), code=1
        )
        yield project


def test_each_failure_gets_its_owner(failed):
    assert "owner: order. It passes alone" in failed.porter("triage", "--diagnose")
    results = junit.read(failed.root / ".porter/results.xml")
    assert {r.test.removeprefix("TestOwners::test_"): r.owner for r in results if r.owner} == {
        "order": "order",
        "upstream": "upstream-or-version",
        "port": "port",
        "patch": "runtime-patch harmful",
        "limit": "predicted-limit",
        "torch_npu": "torch_npu",
    }
    [report] = [path.read_text() for path in (failed.root / ".porter/bug-reports").iterdir()]
    assert "````text\nTraceback" in report
    assert "test_owners.py::TestOwners::test_torch_npu" in report
    assert "not been confirmed on hardware" in report


def test_a_failure_that_depends_on_order_is_recorded_as_a_skip(failed):
    failed.porter("triage", "first.xml", "--record", "value-mismatch")
    lines = (failed.root / "known_failures.txt").read_text().splitlines()[1:]
    actions = {line.split(" | ")[0].rpartition("::")[2]: line.split(" | ")[2] for line in lines}
    assert (actions["test_order"], actions["test_upstream"]) == ("skip", "xfail")
