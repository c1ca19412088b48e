"""The API tables, and that the one for the installed release agrees with the real wheel."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from porter.errors import PorterError
from porter.releases import PAIRS
from porter.rewrite import api

SCRIPTS = Path(__file__).parents[2] / "scripts"

COMPARE = """
import inspect, json, pkgutil, sys
from porter.rewrite import api
from porter.runtime import device
from porter.simulator.start import start

if device.choose() == "sim":
    start()
import torch, torch_npu

table = api.table(torch_npu.__version__)
said = {"compared": 0, "absent": [], "unlisted": [], "parameters": []}
for name in ["torch.npu", "torch.npu.memory", "torch.npu.graphs", "torch.npu.amp", "torch_npu",
             "torch_npu._C", "torch_npu._C._distributed_c10d", "torch_npu.profiler",
             "torch.npu.Stream", "torch.npu.Event", "torch.npu.NPUGraph", "torch.npu.mstx"]:
    owner = eval(name)
    files = {each.name for each in pkgutil.iter_modules(getattr(owner, "__path__", []))}
    real = {each for each in dir(owner) if not each.startswith(("__", "_pybind11"))}
    said["unlisted"] += [f"{name}.{each}" for each in real if not table.has(f"{name}.{each}")]
    for each in table.members(name):
        said["compared"] += 1
        if each not in real | files and inspect.ismodule(owner):
            said["absent"].append(f"{name}.{each}")
        listed = table.parameters(f"{name}.{each}")
        if name == "torch.npu" and listed is not None and inspect.isfunction(getattr(owner, each)):
            found = list(inspect.signature(getattr(owner, each)).parameters)
            if found != [parameter.lstrip("*") for parameter in listed]:
                said["parameters"].append(f"{name}.{each}")
for name, members in table.scopes.items():
    if not name.startswith("torch_npu"):
        said["absent"] += [f"{name}.{each}" for each in members if not hasattr(eval(name), each)]
json.dump(said, open(sys.argv[1], "w"))
"""


def test_the_table_agrees_with_the_installed_wheel(tmp_path):
    result = tmp_path / "result.json"
    environment = {**os.environ, "TORCH_DEVICE_BACKEND_AUTOLOAD": "0"}
    subprocess.run([sys.executable, "-c", COMPARE, result], check=True, env=environment)
    said = json.loads(result.read_text())
    assert said.pop("compared") > 800
    assert said == {"absent": [], "unlisted": [], "parameters": []}


@pytest.mark.parametrize("release", api.releases())
def test_every_release(release):
    table = api.table(release)
    assert table.release.startswith(release)
    for name in [
        "torch.npu.NPUGraph.replay",
        "torch.npu.memory.memory_stats",
        "torch.npu.Stream.npu_stream",
        "torch.npu.matmul.allow_hf32",
        "torch.npu.FloatTensor",
        "torch.Tensor.is_npu",
        "torch.distributed.is_hccl_available",
        "torch_npu._C._npu_setStream",
        "torch_npu._C._distributed_c10d.ProcessGroupHCCL",
        "torch_npu.profiler.ProfilerActivity.NPU",
    ]:
        assert table.has(name), name
    for name in [
        "torch.npu.CUDAGraph",
        "torch.npu.tunable.enable",
        "torch.npu.memory.mem_get_info",
        "torch.npu.matmul.allow_tf32",
        "torch.backends.npu",
        "torch_npu._C._npu_jiterator",
        "numpy.zeros",
    ]:
        assert not table.has(name), name
    assert table.parameters("torch.npu.graph")[:2] == ("npu_graph", "pool")
    assert table.parameters("torch_npu._C._npu_setStream") is None


def test_releases_differ():
    assert api.table("2.13.0").has("torch.npu.ExternalStream")
    assert not api.table("2.9.0.post0").has("torch.npu.ExternalStream")


def test_every_pair_has_the_table_of_its_own_wheel():
    assert {torch: api.table(torch).release for torch in api.releases()} == PAIRS


@pytest.mark.parametrize(
    ("named", "used", "has_sleep"),
    [
        ("2.7.1", "2.7.1.post11", True),
        ("2.7.1.post99+git1a2b", "2.7.1.post11", True),
        ("2.7.1.post0", "2.7.1.post0", False),
        ("2.7.1.post2", "2.7.1.post2", False),
        ("2.7.1.post3", "2.7.1.post2", False),
    ],
)
def test_post_releases(named, used, has_sleep):
    table = api.table(named)
    assert (table.release, table.has("torch.npu._sleep")) == (used, has_sleep)
    assert table.has("torch.npu.synchronize")
    assert table.reads("PYTORCH_NPU_ALLOC_CONF")


def test_a_difference_gives_the_earlier_table_back(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    from make_api_table import difference

    earlier = api.Table(2, "1", {"a": {"f": ["x"], "old": "b", "same": None}, "b": {}}, ["OLD"])
    newest = api.Table(2, "2", {"a": {"f": ["x", "y"], "new": None, "same": None}}, ["NEW"])
    assert difference(earlier, newest).applied_to(newest, "1") == earlier


def test_an_unknown_release_gets_the_known_ones():
    with pytest.raises(PorterError, match=r"no API table for torch_npu 2\.6\.0.*2\.7\.1, 2\.8\.0"):
        api.table("2.6.0")
