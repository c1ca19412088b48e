"""A wrong installation or setting gets one message, from a script and from `porter doctor`."""

import os
import sys

import pytest

from porter import releases
from porter.errors import PorterError
from porter.runtime import device, layer

TORCH = releases.base(device.installed_version("torch"))


@pytest.fixture(autouse=True)
def no_cann(monkeypatch):
    for name in ("PORTER_DEVICE", "PORTER_PATCHES_OFF", "ASCEND_HOME_PATH", "LD_LIBRARY_PATH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(device, "CANN_ROOTS", ())
    monkeypatch.setattr(device, "DRIVER_FILES", ())


@pytest.fixture
def cann(tmp_path, monkeypatch):
    monkeypatch.setattr(device, "accelerator_of_torch", lambda: None)
    (tmp_path / "cann/lib64").mkdir(parents=True)
    (tmp_path / "cann/lib64/libascendcl.so").touch()
    monkeypatch.setenv("ASCEND_HOME_PATH", str(tmp_path / "cann"))


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Put a package in front of the real one. Importing it aborts, unless it is given a body."""

    def install(name, version, body="import os; os.abort()", build=""):
        site = tmp_path / "site"
        (site / name).mkdir(parents=True)
        (site / name / "__init__.py").write_text(body)
        (site / name / "version.py").write_text(build)
        (site / f"{name}-{version}.dist-info").mkdir()
        (site / f"{name}-{version}.dist-info/METADATA").write_text(
            f"Name: {name}\nVersion: {version}\n"
        )
        monkeypatch.setenv("PYTHONPATH", str(site))

    return install


def refusal(project):
    script = project.run(sys.executable, "-c", "import porter.runtime.npu_support", code=2)
    assert script.startswith("porter: ")
    assert script.count("\n") == 1
    assert project.porter("doctor", code=2).endswith(script)
    return script


def test_cuda_build_of_torch_on_hardware(project, install, cann):
    install("torch", TORCH, build="cuda = '13.0'")
    message = refusal(project)
    assert "is a CUDA build" in message
    assert f"pip install torch=={TORCH} --index-url" in message


def test_rocm_build_of_torch(project, install):
    install("torch", TORCH, build="hip = '6.3'")
    assert "is a ROCm build" in refusal(project)


def test_torch_npu_of_another_release(project, install):
    install("torch_npu", "2.6.0.post2")
    message = refusal(project)
    assert f"made for torch 2.6.0, not {TORCH}" in message
    assert f"pip install --no-deps torch_npu=={releases.PAIRS[TORCH]}`" in message


def test_torch_that_has_no_torch_npu(monkeypatch):
    monkeypatch.setattr(device, "installed_version", {"torch": "2.12.1"}.get)
    with pytest.raises(PorterError, match=r"torch==2.12.0 .* torch_npu==2.12.0.post3"):
        device.choose()


def test_cann_with_no_device_is_no_reason_to_simulate(project, install, cann):
    install("torch", TORCH, "")
    install("torch_npu", f"{TORCH}.post1", "class npu: device_count = lambda: 0")
    assert "finds no NPU" in refusal(project)


def test_cann_that_does_not_load(project, install, cann):
    install("torch", TORCH, "")
    install("torch_npu", TORCH, "raise ImportError('libhccl.so: cannot open shared object file')")
    assert refusal(project).startswith("porter: CANN is installed, but does not load: libhccl")


def test_unknown_patch(project, monkeypatch):
    monkeypatch.setenv("PORTER_PATCHES_OFF", "philox")
    assert "philox-rand" in refusal(project)


@pytest.mark.parametrize(
    "typed", ["opinfo,jit-script", " OpInfo , jit_script,", "jit-script opinfo"]
)
def test_patch_names_as_typed(monkeypatch, typed):
    monkeypatch.setenv("PORTER_PATCHES_OFF", typed)
    assert layer.turned_off() == {"opinfo", "jit-script"}


def test_without_cann(monkeypatch):
    assert device.choose() == "sim"
    for wanted, message in [("npu", "CANN was not found"), ("gpu", "auto, npu or sim")]:
        monkeypatch.setenv("PORTER_DEVICE", wanted)
        with pytest.raises(PorterError, match=message):
            device.choose()


def test_with_cann(monkeypatch, cann):
    assert device.choose() == "npu"
    monkeypatch.setenv("LD_LIBRARY_PATH", f":{os.environ['ASCEND_HOME_PATH']}/lib64")
    monkeypatch.delenv("ASCEND_HOME_PATH")
    assert device.choose() == "npu"
    monkeypatch.setenv("PORTER_DEVICE", " SIM ")
    assert device.choose() == "sim"


@pytest.mark.parametrize(
    "folders",
    [
        ["ascend-toolkit"],
        ["nnae"],
        ["nnae/8.0.0"],
        ["cann-8.10.0", "cann-8.5.0"],
        ["cann", "cann-9.0.0", "nnal/atb"],
    ],
)
def test_cann_that_is_not_set_up(tmp_path, monkeypatch, folders):
    root = tmp_path / "[Ascend]"
    for folder in folders:
        (root / folder).mkdir(parents=True)
        (root / folder / "set_env.sh").touch()
    monkeypatch.setattr(device, "CANN_ROOTS", (str(root),))
    with pytest.raises(PorterError) as caught:
        device.choose()
    assert f"`source {root}/{folders[0]}/set_env.sh`" in str(caught.value)


@pytest.mark.parametrize(
    "sign", ["dev/davinci0", "dev/davinci_manager", "Ascend/driver", "Ascend/8.2.RC1"]
)
def test_a_machine_with_an_npu_simulates_only_when_told_to(tmp_path, monkeypatch, sign):
    monkeypatch.setattr(device, "CANN_ROOTS", (str(tmp_path / "Ascend"),))
    monkeypatch.setattr(device, "DRIVER_FILES", (f"{tmp_path}/dev/davinci*",))
    assert device.choose() == "sim"
    (tmp_path / sign).mkdir(parents=True)
    with pytest.raises(PorterError, match=f"{sign} exists, but CANN was not found"):
        device.choose()
    monkeypatch.setenv("PORTER_DEVICE", "sim")
    assert device.choose() == "sim"
