"""A tree with the exported patches, run with plain Python, skips what the hand-made ones did."""

import json
import os
import re
import shutil
import sys

from pairs import TORCH
from patch_kit import diff, tree

UPSTREAM = """\
import torch
from torch.testing._internal.common_device_type import dtypes, instantiate_device_type_tests
from torch.testing._internal.common_utils import run_tests, TestCase


class TestFirst(TestCase):
    def test_listed(self, device):
        pass

    def test_not_listed(self, device):
        pass

    def test_only_on_old_chips(self, device):
        pass

    def test_only_on_new_chips(self, device):
        pass

    def test_idle_entry(self, device):
        pass


class TestSecond(TestCase):
    @dtypes(torch.float32, torch.int32)
    def test_every_dtype(self, device, dtype):
        pass

    @dtypes(torch.float32, torch.int32)
    def test_one_dtype(self, device, dtype):
        pass


instantiate_device_type_tests(TestFirst, globals(), only_for="privateuse1")
instantiate_device_type_tests(TestSecond, globals(), except_for="cpu")

if __name__ == "__main__":
    run_tests()
"""
BOILERPLATE = "import torch\n", "import torch\nimport torch_npu\nimport torch_npu.testing\n"
DISABLED = {
    "test_listed_npu (__main__.TestFirstPRIVATEUSE1)": ["", [""]],
    "test_only_on_old_chips_npu (__main__.TestFirstPRIVATEUSE1)": ["", ["910A"]],
    "test_only_on_new_chips_npu (__main__.TestFirstNPU)": ["", ["A2"]],
    "test_idle_entry_npu (__main__.TestFirstNPU)": [""],
    "test_every_dtype (__main__.TestSecondPRIVATEUSE1)": ["", [""]],
    "test_one_dtype_npu_int32 (__main__.TestSecond)": ["", ["a remark"]],
}
# Without porter's layer, the simulator has to be started before the file is run.
BARE = """\
import runpy, sys
from porter.runtime import device
if device.choose() == "sim":
    from porter.simulator.start import start
    start()
sys.argv = ["test/test_a.py", "-v"]
runpy.run_path("test/test_a.py", run_name="__main__")
"""


def skipped(project, patch, *command):
    checkout = project.root.parent / "checkout"
    shutil.rmtree(checkout, ignore_errors=True)
    shutil.copytree(project.origin, checkout)
    project.run("patch", "-p1", "-i", patch, cwd=checkout)
    (checkout / "disabled.json").write_text(json.dumps(DISABLED))
    environment = {**os.environ, "DISABLED_TESTS_FILE": "disabled.json"}
    output = project.run(sys.executable, *command, cwd=checkout, env=environment)
    assert "Ran 9 tests" in output, output
    results = re.split(r"(?m)^(?=test_\w+ \(.*\) \.\.\. )", output.partition("\nRan 9")[0])[1:]
    return {result.split()[0] for result in results if "skipped" in result}


def test_the_disabled_tests_file_skips_the_same_tests(project, tmp_path):
    project.upstream({"test_a.py": UPSTREAM})
    folder = tree(project, {"a.patch": diff("test_a.py", UPSTREAM, BOILERPLATE)})
    project.porter("import", folder)
    project.porter("export", tmp_path / "out")
    before = skipped(project, folder / "a.patch", "-c", BARE)
    after = skipped(project, tmp_path / "out/test/test_a.py.patch", "test/test_a.py", "-v")
    if TORCH == "2.7.1":  # its own matcher does not take NPU for PRIVATEUSE1
        before.add("test_only_on_new_chips_npu")
    assert before == after
    assert len(after) == 5
