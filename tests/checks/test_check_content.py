"""Faults inside a ported file, as a table of hand edits: with as many harmless ones as harmful."""

import pytest
from one_file_check import PATH, all_findings

from porter.rewrite.engine import port
from porter.workspace.rule_options import Options

UPSTREAM = b'''\
"""Lanes."""
from __future__ import annotations

import unittest
from unittest import mock

import torch
from torch.cuda import memory
from torch.testing import FileCheck
from torch.testing._internal.common_cuda import TEST_CUDA
from torch.testing._internal.common_device_type import instantiate_device_type_tests, onlyCUDA
from torch.testing._internal.common_utils import TestCase, run_tests


def check_width(lane):
    assert lane.width > 0


class TestLanes(TestCase):
    @unittest.skipIf(not TEST_CUDA, "needs a device")
    def test_open(self):
        lane = torch.ones(2, device="cuda")
        self.assertEqual(lane.device.type, "cuda")
        self.assertTrue(lane.all())

    def test_close(self):
        lane = torch.zeros(2)
        check_width(lane)
        with self.assertRaises(IndexError):
            lane[2]

    def test_graph(self):
        FileCheck().check("open").check("close").run(memory.memory_summary())


class TestLanesAgain(TestLanes):
    width = 2


class TestOnDevices(TestCase):
    @onlyCUDA
    def test_fill(self, device):
        torch.testing.assert_close(torch.ones(1, device=device).cpu(), torch.ones(1))


instantiate_device_type_tests(TestOnDevices, globals())

if __name__ == "__main__":
    run_tests()
'''
PORTED = port(UPSTREAM, PATH, Options()).source.decode()
ALL = "        self.assertTrue(lane.all())\n"
ZEROS = "        lane = torch.zeros(2)\n"


def findings(final, upstream=UPSTREAM, options=Options()):  # noqa: B008
    return all_findings(upstream, final, options)


def edited(old, new):
    assert PORTED.count(old) == 1
    return PORTED.replace(old, new).encode()


def added(code):
    return ZEROS, f"{ZEROS}        {code}\n"


@pytest.mark.parametrize(
    ("old", "new", "kind", "said"),
    [
        (ALL, "", "lost-assertion", "TestLanes::test_open no longer asserts `self.assertTrue(lane"),
        (ALL, "        # self.assertTrue(lane.all())\n", "lost-assertion", "assertTrue"),
        (ALL, "        self.assertTrue(True)\n", "lost-assertion", "assertTrue(lane"),
        (ALL, "        self.assertEqual(lane, lane)\n", "lost-assertion", "assertTrue(lane"),
        (ALL, f"        return\n{ALL}", "lost-assertion", "assertTrue"),
        (ALL, f"        if False and lane:\n    {ALL}", "lost-assertion", "assertTrue"),
        (ALL, f"        try:\n    {ALL}        except Exception: pass\n", "lost-assertion", "True"),
        (ALL, f"        '''\n{ALL}        '''\n", "lost-assertion", "assertTrue"),
        ("    assert lane.width > 0", "    pass", "lost-assertion", "check_width no longer"),
        ("        check_width(lane)\n", "", "lost-assertion", "`check_width(lane)`"),
        ("with self.assertRaises(IndexError):", "if lane:", "lost-assertion", "assertRaises"),
        ('.check("open").check("close")', "", "lost-assertion", "check('close')"),
        ("def test_close", "def test_shut", "lost-test", "is renamed to TestLanes::test_shut"),
        ("def test_close", "def _test_close", "lost-test", "TestLanes::test_close"),
        (
            "    def test_graph",
            "    del test_close\n\n    def test_graph",
            "lost-test",
            "test_close",
        ),
        ("    def test_graph", "    test_close = None\n\n    def test_graph", "lost-test", "close"),
        (
            "    def test_graph",
            "    def test_open(self): pass\n    def test_graph",
            "lost-test",
            "twice",
        ),
        ("Devices(TestCase):", "Devices:", "lost-test", "lost its base class"),
        ("class TestLanesAgain(TestLanes):\n    width = 2\n", "", "lost-test", "TestLanesAgain"),
        ("\ninstantiate_", "\n# instantiate_", "lost-test", "type_tests(TestOnDevices)"),
        ("globals())", "globals(), only_for=['cpu'])", "lost-test", "none for the NPU"),
        ("globals())", "globals(), except_for='npu')", "lost-test", "none for the NPU"),
        ("globals())", "globals(), only_for='cuda')", "leftover-guard", "`cuda`"),
        (*added("if not TEST_CUDA: return"), "leftover-guard", "TestLanes::test_close"),
        (*added("torch.cuda.tunable.enable()"), "missing-api", "which TestLanes::test_close needs"),
        ("    run_tests()", "    pass", "lost-test", "run_tests()"),
        ("\nimport unittest\n", "\n", "undefined-name", "`unittest`"),
        ("import torch\n", "ONE = torch.ones(1)\nimport torch\n", "undefined-name", "`torch`"),
        (*added("print(TEST_NPU)  # noqa"), "undefined-name", "`TEST_NPU`"),
        (*added("npu_support.onlyNpu"), "undefined-name", "Did you mean `onlyNPU`?"),
        (*added("torch.npu.CUDAGraph()"), "missing-api", "Did you mean `NPUGraph`?"),
        (*added("torch.npu.tunable.enable()"), "missing-api", "lacks `torch.npu.tunable`"),
        (*added("torch.backends.npu.is_built()"), "missing-api", "`torch.backends.npu`"),
        (*added("torch.npu.matmul.allow_tf32 = True"), "missing-api", "allow_tf32"),
        (*added("torch.npu.NPUGraph(keep_graph=True)"), "missing-api", "(keep_graph=)"),
        (*added("torch_npu._C._npu_noSuchCall()"), "missing-api", "_npu_noSuchCall"),
        (*added("from torch.npu import gds as g"), "missing-api", "`torch.npu.gds`"),
        (*added("import torch_npu.npu as n; n.gds"), "missing-api", "`torch_npu.npu.gds`"),
        (*added("mock.patch('torch.npu.gds')"), "missing-api", "`torch.npu.gds`"),
        (*added("getattr(torch.npu, 'gds')"), "missing-api", "`torch.npu.gds`"),
        ("import TestCase,", "import TEST_NPU, TestCase,", "missing-api", "common_utils.TEST_NPU"),
        ("@npu_support.onlyNPU", "@onlyCUDA", "leftover-guard", "TestOnDevices::test_fill"),
        ("not npu_support.TEST_NPU", "not TEST_CUDA", "leftover-guard", "`TEST_CUDA`"),
        ("def test_close(self):", "def test_close(self)", "syntax-error", "does not compile"),
        ("from __future__", "import os\nfrom __future__", "syntax-error", "__future__"),
        (*added("x = " + "[" * 5000 + "]" * 5000), "syntax-error", "nests"),
        (*added("x = 1" + " + 1" * 20000), "syntax-error", "chains"),
        (*added("x = '\0'"), "syntax-error", "null"),
        (ZEROS, f"<<<<<<< a\n{ZEROS}=======\n>>>>>>> b\n", "conflict-marker", "markers"),
    ],
    ids=lambda value: value[:24].strip(),
)
def test_a_fault(old, new, kind, said):
    [finding] = findings(edited(old, new))
    assert finding.finding == kind
    assert said in f"{finding.cause} {finding.mend}"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (ALL, ALL),
        (ALL, "        self.assertEqual(lane.sum(), 2, atol=1e-3, rtol=0)\n"),
        (ALL, "        assert lane.all()\n"),
        (ALL, f"        try:\n    {ALL}        finally:\n            del lane\n"),
        (ALL, f"        try:\n    {ALL}        except Exception:\n            raise\n"),
        ("    def test_close", "    @unittest.skip('too slow')\n    def test_close"),
        ("    def test_close", "    def test_more(self):\n        pass\n\n    def test_close"),
        ("Devices(TestCase):", "Devices(TestLanes):"),
        ("globals())", "globals(), only_for=('cpu', npu_support.NPU_TYPE))"),
        added("self.skipTest('too slow')"),
        added("torch.npu.graph(npu_graph=torch.npu.NPUGraph())"),
        added("torch_npu.npu_format_cast(lane, 2).npu().is_npu"),
        added("torch.ops.npu.anything(torch.npu.default_generators[0].seed)"),
        added("torch.npu.gds if hasattr(torch.npu, 'gds') else getattr(torch.npu, 'x', None)"),
        added("torch.npu.shim = print; torch.npu.shim()"),
        added("from torch.npu import graph; graph = torch.npu.NPUGraph(); graph.replay()"),
        added("from torch.testing._internal.common_nn import NO_INPUT, input_of"),
        added("'''\n=======\n'''"),
    ],
    ids=lambda value: value[-24:].strip(),
)
def test_a_harmless_edit(old, new):
    assert findings(edited(old, new)) == []


def test_a_return_behind_a_cuda_guard_is_both_a_guard_and_a_way_around():
    found = findings(edited(*added("if lane.device.type != 'cuda': return")))
    assert {each.finding for each in found} == {"leftover-guard", "bypassed-assertion"}


def test_a_renamed_test_is_still_held_to_its_assertions():
    final = edited(ALL, "").replace(b"test_open", b"test_open_npu")
    assert sorted(each.finding for each in findings(final)) == ["lost-assertion", "lost-test"]


def test_a_template_that_is_deleted_after_use_still_counts():
    end = b"del TestOnDevices\n"
    final = edited("def test_fill", "def fill") + end
    assert [each.finding for each in findings(final, UPSTREAM + end)] == ["lost-test"]


def test_the_line_is_the_final_files():
    final = edited(*added("torch.npu.gds"))
    [finding] = findings(final)
    assert final.splitlines()[finding.line - 1].strip() == b"torch.npu.gds"


def test_an_import_that_is_redirected_is_followed_into_unchanged_tests():
    upstream = b"from lanes import gpu\n\ndef test_it():\n    gpu.tunable()\n"
    [finding] = findings(upstream.replace(b"lanes import", b"torch import npu as"), upstream)
    assert (finding.line, finding.cause) == (4, "torch_npu 2.13.0 lacks `torch.npu.tunable`")


def test_the_release_in_the_settings_decides():
    final = edited(*added("torch.npu.get_default_generator(0)"))
    assert findings(final) == []
    [finding] = findings(final, options=Options(torch_npu="2.9.0"))
    assert finding.cause.startswith("torch_npu 2.9.0")
    assert finding.cause.endswith("lacks `torch.npu.get_default_generator`")


@pytest.mark.parametrize("fault", ["nowhere", "import torch; torch.npu.gds", "x = (", "return"])
def test_what_upstream_already_has_is_no_finding(fault):
    upstream = f"{fault}\n".encode()
    assert findings(b"import os\n" + upstream, upstream) == []


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: f"# coding: gbk\n# 车道\n{text}".encode("gbk"),
        lambda text: text.replace("    ", "\t").rstrip().encode(),
        lambda text: text.replace("def test_open(", "def test_open[T](").encode(),
    ],
    ids=["crlf", "bom", "gbk", "tabs", "newer-syntax"],
)
def test_however_the_file_is_written(saved):
    upstream = saved(UPSTREAM.decode())
    assert findings(saved(PORTED), upstream) == []
    final = saved(PORTED.replace(ALL, "        nowhere()\n"))
    assert [each.finding for each in findings(final, upstream)] == [
        "lost-assertion",
        "undefined-name",
    ]


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [
        (*added("x = ("), "syntax-error"),
        (*added("x = '''"), "syntax-error"),
        (*added("nonlocal lane"), "syntax-error"),
        (*added("break"), "syntax-error"),
        (ALL, f"    {ALL}", "syntax-error"),
        ("        check_width(lane)\n", "", "lost-assertion"),
        ("    def test_close", "    @drop\n    def test_close", "bypassed-test"),
        ("    def test_close", "    @keep\n    def test_close", None),
    ],
)
def test_a_large_file_whose_other_functions_are_not_parsed(old, new, kind):
    top = "def keep(test):\n    print(test)\n    print(test)\n    return test\n"
    top += "def drop(test):\n    print(test)\n    print(test)\n    return print\n"
    top += "".join(f"def f{n}(x):\n    x += 1\n    x += 2\n    return x\n" for n in range(500))
    upstream, final = (
        text.replace(b"def check_width", f"{top}def check_width".encode())
        for text in (UPSTREAM, edited(old, new))
    )
    assert [each.finding for each in findings(final, upstream)] == ([kind] if kind else [])


def test_long_chains_below_the_limit_are_checked():
    branches = "".join(f"    elif x == {n}: pass\n" for n in range(600))
    assertion = "    assert " + " + ".join(["x"] * 450) + "\n"
    upstream = f"def test_it(x):\n    if x: pass\n{branches}{assertion}"
    [finding] = findings(upstream.replace(assertion, "").encode(), upstream.encode())
    assert finding.finding == "lost-assertion"
