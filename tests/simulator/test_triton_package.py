"""Which `triton` the simulator takes for Ascend's, and what it says about any other."""

import subprocess
import sys
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]
FILE = "triton/compiler/compiler.py"
INSTALL = "pip install --no-deps triton-ascend==3.6.0.post4 pybind11`."
REPLACE = f"Run `pip uninstall -y triton triton-ascend && {INSTALL}"
ASK = """
import importlib.util
from porter.simulator import inductor
inductor.install()
print(importlib.util.find_spec("triton") is not None, inductor.why_fallback())
"""


def package(name, version, text=""):
    info = f"{name.replace('-', '_')}.dist-info"
    files = {f"{info}/METADATA": f"Name: {name}\nVersion: {version}\n"}
    if text:
        files |= {f"{info}/RECORD": f"{FILE},sha256=x,{len(text)}\r\n", FILE: text}
        files["triton/__init__.py"] = ""
    return files


ASCENDS = package("triton-ascend", "3.6.0.post4", "# for the NPU")
NVIDIAS = package("triton", "3.6.0", "# CUDA")
PYBIND = {"pybind11.py": ""}


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (ASCENDS | PYBIND, "True None"),
        (NVIDIAS | ASCENDS | PYBIND, "True None"),
        ({}, f"False triton-ascend is not installed. Run `{INSTALL}"),
        (ASCENDS | PYBIND | package("torch", "2.8.0"), "False porter knows no triton-ascend"),
        (ASCENDS, "False triton-ascend needs pybind11"),
        (NVIDIAS, REPLACE),
        (ASCENDS | NVIDIAS | PYBIND, "False A triton that is not Ascend's is installed"),
        (package("triton-ascend", "3.2.0", "# old"), "False triton-ascend 3.2.0 is installed, and"),
    ],
)
def test_only_the_right_triton_can_be_imported(tmp_path, files, words):
    assert words in answer(tmp_path, files, ASK)


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({}, "Install the release that your torch_npu and CANN ask for."),
        (package("triton-ascend", "3.2.1", "# from Ascend") | PYBIND, "None"),
    ],
)
def test_hardware_is_not_sent_to_the_release_that_the_simulator_takes(tmp_path, files, words):
    ask = "from porter.simulator.triton_package import problem; print(problem(any_release=True))"
    assert words in answer(tmp_path, files | package("torch", "2.7.1"), ask)


def answer(tmp_path, files, code):
    for name, text in (package("torch", "2.13.0+cpu") | files).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    environment = {"PYTHONPATH": f"{tmp_path}:{REPOSITORY}"}
    command = [sys.executable, "-S", "-c", code]  # without the packages that are really installed
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    return done.stdout + done.stderr
