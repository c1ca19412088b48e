import os
import subprocess
import sys

import pytest
from recorded_limits import limits_met

from porter.errors import PorterError
from porter.simulator import build, cuda_build, machine
from porter.simulator.limits import NotSimulated, not_simulated

START = "from porter.simulator.start import start; start()\n"
BUILD = "from porter.simulator import build; print(build.ensure_built())"


def python(code, **environment):
    return subprocess.Popen(
        [sys.executable, "-c", code],
        env={**os.environ, **{name: str(value) for name, value in environment.items()}},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def compiler(folder, script):
    path = folder / "compiler"
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def test_a_chosen_machine_reaches_a_child_process():
    child = (
        "import torch_npu, torch; print(torch.npu.device_count(), torch.npu.get_device_name(),"
        "torch.npu.mem_get_info()[1] >> 20, torch.ones(3 << 20, device='npu').sum().item())"
    )
    parent = python(
        "import porter.runtime.npu_support, subprocess, sys, torch;"
        "print(torch.npu.device_count(), flush=True);"
        f"import os; os.environ['ASCEND_RT_VISIBLE_DEVICES'] = '2';"
        f"subprocess.run([sys.executable, '-c', {child!r}], check=True)",
        PORTER_SIM_DEVICES=3,
        PORTER_SIM_CHIP="Ascend910_9391",
        PORTER_SIM_MEMORY="100M",
        PYTORCH_NPU_ALLOC_CONF="expandable_segments:True",
    )
    output, errors = parent.communicate()
    assert output == "3\n1 Ascend910_9391 100 3145728.0\n", errors


def test_refusals_and_races_can_be_turned_off():
    code = """import torch
values = torch.ones(1, 1, dtype=torch.float64, device="npu")
with torch.npu.stream(torch.npu.Stream()):
    print(values.mm(values).item())"""
    process = python(START + code, PORTER_SIM_LIMITS="off", PORTER_SIM_RACES="off")
    output, errors = process.communicate()
    assert output == "1.0\n", errors


@pytest.mark.parametrize(
    ("visible", "count"),
    [("1", 1), ("0,2", 2), ("0,5,1", 1), ("1,0", 0), ("0, 1", 1), ("-1", 0), ("", 0)],
)
def test_visible_devices(visible, count):
    runtime = build.ensure_built() / "lib" / build.RUNTIME
    code = (
        f"from ctypes import *; runtime = CDLL({str(runtime)!r}); count = c_int(-1);"
        "runtime.porter_configure(3, b'chip', c_size_t(1));"
        "runtime.aclrtGetDeviceCount(byref(count)); print(count.value)"
    )
    assert python(code, ASCEND_RT_VISIBLE_DEVICES=visible).communicate() == (f"{count}\n", "")


def test_tests_see_a_cpu_build_whichever_is_installed():
    code = f"""{START}
import importlib.util, torch
print(torch.version.cuda, torch.backends.cuda.is_built(), torch.backends.cudnn.is_available())
print(torch.distributed.is_nccl_available(), importlib.util.find_spec("triton"))
print(torch.accelerator.current_accelerator())
torch.ones(1, device="cuda")
"""
    output, errors = python(code).communicate()
    assert output.startswith("None False False\nFalse None\nnpu\n"), errors
    assert "Torch not compiled with CUDA enabled" in errors


def test_nvidias_driver_is_never_loaded(tmp_path):
    (tmp_path / "driver.cpp").write_text('extern "C" int cuInit(unsigned) { return 100; }')
    command = ["g++", "-shared", "-fPIC", "driver.cpp", "-o", "libcuda.so.1"]
    subprocess.run(command, cwd=tmp_path, check=True)
    code = "import ctypes; print(hasattr(ctypes.CDLL('libcuda.so.1'), 'cuInit'))"
    assert python(code, LD_LIBRARY_PATH=tmp_path).communicate()[0] == "True\n"
    output, errors = python(START + code, LD_LIBRARY_PATH=tmp_path).communicate()
    assert output == "False\n", errors


def test_a_cuda_build_that_was_imported_too_early(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", object())
    with pytest.raises(PorterError, match="above the first import of torch"):
        cuda_build.hide(None)


def test_a_chip_that_torch_npu_does_not_know():
    _, errors = python(START, PORTER_SIM_CHIP="Ascend9").communicate()
    assert "PorterError: torch_npu knows no chip called 'Ascend9'" in errors


def test_processes_that_start_together_build_once(tmp_path):
    # What is tested is the cache, so the compiler only has to leave its output behind.
    quick = compiler(
        tmp_path, f'for last; do :; done; touch "$last"; echo "$last" >> {tmp_path}/made'
    )
    processes = [python(BUILD, XDG_CACHE_HOME=tmp_path, CXX=quick) for _ in range(4)]
    homes, errors = zip(*(process.communicate() for process in processes), strict=True)
    assert len(set(homes)) == 1 and homes[0].startswith(str(tmp_path))
    assert "".join(errors).count("building the simulator") == 1
    assert (tmp_path / "made").read_text().split().count(build.KERNEL) == 1


def test_no_compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CXX", raising=False)
    with pytest.raises(PorterError, match=r"needs a C\+\+ compiler.*apt-get install g\+\+"):
        build.ensure_built()
    monkeypatch.setenv("CXX", "g++-99")
    with pytest.raises(PorterError, match=r"g\+\+-99.*not found"):
        build.ensure_built()


def test_a_failed_build_is_not_taken_for_a_finished_one(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("CXX", str(compiler(tmp_path, "echo 'x.cpp: error: too old' >&2; exit 1")))
    for _ in range(2):
        with pytest.raises(PorterError, match=r"error: too old.*build\.log"):
            build.ensure_built()


def test_a_cache_that_cannot_be_written(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    with pytest.raises(PorterError, match="XDG_CACHE_HOME"):
        build.ensure_built()


@pytest.mark.parametrize(
    ("name", "text", "field", "expected"),
    [
        ("PORTER_SIM_DEVICES", " 4 ", "devices", 4),
        ("PORTER_SIM_DEVICES", "", "devices", 2),
        ("PORTER_SIM_MEMORY", "1.5g", "memory", 3 << 29),
        ("PORTER_SIM_MEMORY", "512 MiB", "memory", 512 << 20),
        ("PORTER_SIM_MEMORY", "67108864", "memory", 64 << 20),
        ("PORTER_SIM_CHIP", " Ascend910B4 ", "chip", "Ascend910B4"),
    ],
)
def test_settings(monkeypatch, name, text, field, expected):
    monkeypatch.setenv(name, text)
    assert getattr(machine.from_environment(), field) == expected


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *(("PORTER_SIM_DEVICES", text) for text in ("0", "two", "-1", "99", "1.5")),
        *(("PORTER_SIM_MEMORY", text) for text in ("8", "lots", "-1G", "1e9", "9999999T")),
    ],
)
def test_bad_settings(monkeypatch, name, text):
    monkeypatch.setenv(name, text)
    with pytest.raises(PorterError, match=f"{name} is .*Set it to"):
        machine.from_environment()


def test_the_error_is_known_wherever_its_text_goes():
    limits_met()
    error = NotSimulated("npu::npu_ffn")
    assert limits_met() == ["npu::npu_ffn"]
    carried = NotSimulated(f"Caught in a worker:\n{error}\nERR99999")
    assert not_simulated(str(carried)) == "npu::npu_ffn"
    assert limits_met() == []
    assert not_simulated("AssertionError: this is not simulated annealing") is None
