"""Each fault shows with the patches off, and is gone with them on. The cases are layer_cases.py."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from pairs import IS_DEFAULT, on_default_pair

from porter.runtime import patches

CASES = Path(__file__).with_name("layer_cases.py")


def cases(*kinds):
    return re.findall(rf"^def ((?:{'|'.join(kinds)})_\w+)", CASES.read_text(), re.MULTILINE)


def run_cases(tmp_path_factory, mode, off=""):
    report = tmp_path_factory.mktemp("layer") / "report.json"
    environment = {**os.environ, "PORTER_PATCHES_OFF": off}
    subprocess.run(
        [sys.executable, CASES, mode, report], cwd=report.parent, env=environment, check=True
    )
    return json.loads(report.read_text())


@pytest.fixture(scope="module")
def patched(tmp_path_factory):
    return run_cases(tmp_path_factory, "layer")


@pytest.fixture(scope="module")
def unpatched(tmp_path_factory):
    return run_cases(tmp_path_factory, "layer", off=",".join(patches.names()))


@pytest.fixture(scope="module")
def without_transfer(tmp_path_factory):
    return run_cases(tmp_path_factory, "bare")


@pytest.mark.parametrize("case", cases("fixed", "kept"))
def test_holds_with_the_patches(patched, case):
    assert patched[case] is None, patched[case]


@on_default_pair
@pytest.mark.parametrize("case", cases("fixed"))
def test_fails_with_the_patches_off(unpatched, case):
    assert unpatched[case] is not None


@pytest.mark.parametrize("case", cases("bare"))
def test_fault_that_transfer_to_npu_hides(without_transfer, case):
    assert without_transfer["without"][case] is not None or not IS_DEFAULT
    assert without_transfer["with"][case] is None, without_transfer["with"][case]


def test_the_harness_still_imports_with_all_patches_off():
    code = """
from porter.runtime import layer, npu_support
import torch, torch_npu._inductor
from torch.testing._internal import common_cuda, jit_utils
from torch.testing._internal.common_device_type import onlyNPU
assert common_cuda.SM80OrLater and "philox-rand" not in layer.in_force()
"""
    environment = {**os.environ, "PORTER_PATCHES_OFF": "all"}
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)
