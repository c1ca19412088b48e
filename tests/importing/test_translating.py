"""Which edits of a patch are dropped as boilerplate or as covered, and which are kept."""

import difflib

import pytest

from porter.importing import boilerplate
from porter.importing.patch_reader import read_patch
from porter.importing.patch_to_edits import RuleRunner, translate
from porter.workspace.rule_options import Options

UPSTREAM = '''\
import unittest

import torch
from torch.testing._internal.common_cuda import TEST_CUDA, TEST_CUDNN, TEST_MULTIGPU
from torch.testing._internal.common_device_type import onlyCPU, onlyCUDA
from torch.testing._internal.inductor_utils import HAS_CPU, HAS_GPU

SCRIPT = """
import sys
"""


class TestA(TestCase):
    @onlyCUDA
    def test_only(self, device):
        x = torch.ones(2, device="cuda")
        torch.cuda.synchronize()

    @unittest.skipIf(not TEST_CUDA, "no CUDA")
    def test_one(self):
        one = 1

    @unittest.skipIf(not TEST_MULTIGPU, "two devices")
    def test_two(self):
        devices = ["cpu", "cuda"]

    @unittest.skipIf(not TEST_CUDNN, "no cuDNN")
    def test_cudnn(self):
        if TEST_CUDA:
            self.on_device()
        else:
            self.on_host()


if __name__ == "__main__":
    if HAS_CPU or HAS_GPU:
        run_tests()
'''


def imported(*replacements, source=UPSTREAM):
    """The lines that the hand edits remove and add, and the translation."""
    new = source
    for old, text in zip(replacements[::2], replacements[1::2], strict=True):
        assert new.count(old) == 1
        new = new.replace(old, text)
    patch = "".join(difflib.unified_diff(source.splitlines(True), new.splitlines(True), "a", "b"))
    done = translate(
        read_patch(patch.encode())[0], source.encode(), RuleRunner("test/t.py", Options()), False
    )
    lines = difflib.ndiff(done.base.decode().splitlines(), done.final.decode().splitlines())
    assert len(done.lines) == sum(line[0] in "+-" for line in patch.splitlines()[2:])
    return [line[0] + line[1:].strip() for line in lines if line[0] in "+-"], done


@pytest.mark.parametrize("entry", boilerplate.STATEMENTS[1:])
def test_every_entry_of_the_list_is_dropped(entry):
    line = entry.replace("<n>", "10").replace("<parameters>", "*a, **k").replace('"', "'")
    edits, done = imported("import torch\n", f"import torch\n{line}  # noqa\n#{line}\n\n")
    assert edits == []
    assert done.preamble
    assert [each.detail for each in done.lines] == [entry, entry, boilerplate.BLANK]


DROPPED = {
    "import torch moved": (
        "\nimport torch\n",
        "\n",
        "import unittest",
        "import torch\nimport unittest",
    ),
    "what a rule does": ('device="cuda"', 'device="npu"'),
    "other quotes": ('device="cuda"', "device = 'npu'"),
    "torch_npu.npu": ("torch.cuda.sync", "torch_npu.npu.sync"),
    "old code above": (
        "        torch.cuda.s",
        "        # torch.cuda.synchronize()\n        torch.npu.s",
    ),
    "old code beside": ('device="cuda")', 'device="npu")  # device="cuda"'),
    "twin and its import": ("@onlyCUDA", "@onlyPRIVATEUSE1", ", onlyCUDA", ", onlyPRIVATEUSE1"),
    "guard respelled": ('TEST_CUDA, "no CUDA"', 'torch_npu.npu.is_available(), "no npu"'),
    "guard removed": ("    @onlyCUDA\n", ""),
    "guard commented out": ("@unittest.skipIf(not TEST_CUDA", "# @unittest.skipIf(not TEST_CUDA"),
    "guard unwrapped": ("if HAS_CPU or HAS_GPU:\n        run", "run"),
}


@pytest.mark.parametrize("replacements", DROPPED.values(), ids=DROPPED)
def test_dropped(replacements):
    edits, done = imported(*replacements)
    assert edits == []
    assert all(each.kind != "kept" and each.detail for each in done.lines)


KEPT = {
    "in a string": (("import sys\n", "import sys\nimport torch_npu\n"), ["+import torch_npu"]),
    "blank in a string": (("import sys\n", "import sys\n\n"), ["+"]),
    "in a test": (("one = 1", "one = 1\n        import torch_npu"), ["+import torch_npu"]),
    "beside other code": (
        ("\nSCRIPT", "import torch_npu.testing; seed(0)\n\nSCRIPT"),
        ["+import torch_npu.testing; seed(0)"],
    ),
    "a name that is used": (
        ("\nSCRIPT", "CUDA_VERSION = 11080\n\nSCRIPT", "one = 1", "one = CUDA_VERSION"),
        ["+CUDA_VERSION = 11080", "-one = 1", "+one = CUDA_VERSION"],
    ),
    "a guard for two devices": (
        ('    @unittest.skipIf(not TEST_MULTIGPU, "two devices")\n', ""),
        ['-@unittest.skipIf(not npu_support.TEST_MULTINPU, "two devices")'],
    ),
    "a guard for cuDNN": (
        ('    @unittest.skipIf(not TEST_CUDNN, "no cuDNN")\n', ""),
        ['-@unittest.skipIf(not TEST_CUDNN, "no cuDNN")'],
    ),
    "another guard": (("@onlyCUDA", "@onlyCPU"), ["-@npu_support.onlyNPU", "+@onlyCPU"]),
    "a remark": (("    @onlyCUDA", "    # Slow on A2\n    @onlyCUDA"), ["+# Slow on A2"]),
    "more than a rule does": (
        ('2, device="cuda"', '4, device="cuda"'),
        ['-x = torch.ones(2, device="npu")', '+x = torch.ones(4, device="npu")'],
    ),
    "a new comparison": (
        ("one = 1", 'one = 1\n        assert device != "cuda"'),
        ['+assert device != "cuda"'],
    ),
    "both devices": (
        ('"cpu", "cuda"]', '"cpu", "cuda", "npu"]'),
        ['-devices = ["cpu", "npu"]', '+devices = ["cpu", "cuda", "npu"]'],
    ),
}


@pytest.mark.parametrize(("replacements", "expected"), KEPT.values(), ids=KEPT)
def test_kept(replacements, expected):
    edits, done = imported(*replacements)
    assert edits == expected
    assert {each.kind for each in done.lines} == {"kept"}


def test_the_guard_of_a_deleted_test_goes_with_it():
    start, end = (
        UPSTREAM.index("    @onlyCUDA"),
        UPSTREAM.index("    @unittest.skipIf(not TEST_CUDA"),
    )
    assert b"onlyNPU" not in imported(UPSTREAM[start:end], "")[1].final


def test_an_added_line_that_the_rules_change_is_named():
    edits, done = imported("one = 1", "one = 1\n        torch.cuda.empty_cache()")
    assert edits == ["+torch.npu.empty_cache()"]
    assert done.notes == ["the rules ported what it adds on line 7"]


def test_an_override_of_the_files_own_flag_stays():
    source = "HAS_GPU = probe()\nrun(HAS_GPU)\n"
    assert imported("run(", "HAS_GPU = True\nrun(", source=source)[0] == ["+HAS_GPU = True"]


def test_import_torch_stays_moved_where_an_edit_above_its_old_place_uses_it():
    source = "import os\nimport re\nimport sys\nimport torch\n"
    moves = "import torch\n", "aten = torch.ops.aten\n", "import os", "import torch\nimport os"
    final = imported(*moves, source=source)[1].final
    assert final.index(b"import torch\n") < final.index(b"aten =")


def test_import_torch_stays_where_the_file_has_none():
    edits, _ = imported("x = 1\n", "import torch\nx = torch.ones(1)\n", source="x = 1\n")
    assert "+import torch" in edits
