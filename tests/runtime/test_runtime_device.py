"""A wrong installation or setting gets one message, from a script and from `porter doctor`."""

import os
import sys

import pytest

from porter.errors import PorterError
from porter.runtime import device, layer


@pytest.fixture(autouse=True)
def no_cann(monkeypatch):
    for name in ("PORTER_DEVICE", "PORTER_PATCHES_OFF", "ASCEND_HOME_PATH", "LD_LIBRARY_PATH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(device, "CANN_ROOTS", ())


@pytest.fixture
def cann(tmp_path, monkeypatch):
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


def test_cuda_build_of_torch(project, install):
    install("torch", "2.13.0", build="cuda = '13.0'")
    message = refusal(project)
    assert "is a CUDA build" in message
    assert "pip install torch==2.13.0 --index-url" in message


def test_torch_npu_of_another_release(project, install):
    install("torch_npu", "2.7.1.post2")
    assert "made for torch 2.7.1, not 2.13.0" in refusal(project)


def test_cann_with_no_device_is_no_reason_to_simulate(project, install, cann):
    install("torch_npu", "2.13.0.post1", "class npu: device_count = lambda: 0")
    assert "finds no NPU" in refusal(project)


def test_cann_that_does_not_load(project, cann):
    script = project.run(sys.executable, "-c", "import porter.runtime.npu_support", code=2)
    assert script.startswith("porter: CANN is installed, but does not load: lib")
    assert script.count("\n") == 1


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


def test_cann_that_is_not_set_up(tmp_path, monkeypatch):
    (tmp_path / "ascend-toolkit").mkdir()
    (tmp_path / "ascend-toolkit/set_env.sh").touch()
    monkeypatch.setattr(device, "CANN_ROOTS", (str(tmp_path),))
    with pytest.raises(PorterError, match=f"source {tmp_path}/ascend-toolkit/set_env.sh"):
        device.choose()
