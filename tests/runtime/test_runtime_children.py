"""The processes that a ported file starts get the same device and patches as it has."""

import json
import os
import sys
import textwrap

import pytest

from porter.import_hooks import after_import
from porter.runtime import children

REPORT = """
import json, sys, torch
from porter.runtime import layer
torch.manual_seed(3)
print(json.dumps([layer.in_force(), torch.rand(2, device="cuda").tolist()]))
"""


def test_children_behave_like_their_parent(project):
    parent = f"""
from porter.runtime import layer
layer.activate()
import os, subprocess, sys
exec({REPORT!r})
sys.stdout.flush()
subprocess.run([sys.executable, "-c", {REPORT!r}], check=True)
own = {{name: value for name, value in os.environ.items() if "PORTER" not in name}}
own["PYTHONPATH"] = os.pathsep.join(sys.path)
subprocess.run([sys.executable, "-c", "import torch_npu" + {REPORT!r}], env=own, check=True)
late = "import sys, torch; assert 'torch_npu' not in sys.modules; import torch_npu"
own["TORCH_DEVICE_BACKEND_AUTOLOAD"] = "0"
subprocess.run([sys.executable, "-c", late + {REPORT!r}], env=own, check=True)
"""
    environment = {**os.environ, "PORTER_PATCHES_OFF": "opinfo"}
    environment.pop("TORCH_DEVICE_BACKEND_AUTOLOAD", None)
    lines = project.run(sys.executable, "-c", parent, env=environment).splitlines()
    own, *of_children = [json.loads(line) for line in lines if line.startswith("[[")]
    assert "philox-rand" in own[0]
    assert "opinfo" not in own[0]
    assert of_children == [own, own, own]


def test_the_layer_starts_in_a_child_with_no_compiler_and_warnings_as_errors(project):
    off = {"PYTORCH_JIT": "0", "TORCHDYNAMO_DISABLE": "1", "TORCH_COMPILE_DISABLE": "1"}
    child = f"from porter.runtime import layer; layer.activate(){REPORT}"
    words = sys.executable, "-W", "error:You can set the device capability", "-c", child
    assert '"jit-script"' in project.run(*words, env={**os.environ, **off})


def test_inductors_probe_of_the_cpu_gets_torch_alone(project, tmp_path):
    (tmp_path / "python").write_text("#!/bin/sh\necho autoload=$TORCH_DEVICE_BACKEND_AUTOLOAD")
    (tmp_path / "python").chmod(0o755)
    parent = f"""
import subprocess
from porter.runtime import children
children.pass_on("sim")
probe = '\\nimport torch\\nfrom ctypes import cdll\\ncdll.LoadLibrary("a.so")\\n'
for code in (probe, probe + "torch.ones(1).npu()"):
    subprocess.run([{str(tmp_path / "python")!r}, "-c", code], env={{}})
"""
    assert project.run(sys.executable, "-c", parent) == "autoload=0\nautoload=\n"


def test_a_probe_of_the_cpu_that_passed_is_not_run_again(project):
    (project.root / "torch.py").write_text("print('imported')")
    parent = """
import msgspec._core, os, subprocess, sys
from porter.runtime import children
children.pass_on("npu")
os.symlink(msgspec._core.__file__, "good.so")
for name in ("good", "good", "bad", "bad"):
    probe = f'\\nimport torch\\nfrom ctypes import cdll\\ncdll.LoadLibrary("./{name}.so")\\n'
    print(subprocess.call([sys.executable, "-c", probe], env={}, stderr=subprocess.DEVNULL))
"""
    printed = project.run(sys.executable, "-u", "-c", parent).split()
    assert printed == ["imported", "0", "0", "imported", "1", "imported", "1"]


def test_a_child_without_torch_is_left_as_it_was(project, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('their own')")
    code = "import sys, importlib.util as u; print(u.find_spec('torch').name in sys.modules)"
    environment = {**os.environ, "PYTHONPATH": f"{children.STARTUP}{os.pathsep}{tmp_path}"}
    assert project.run(sys.executable, "-c", code, env=environment) == "their own\nFalse\n"


def test_an_action_runs_between_a_module_and_its_importer(tmp_path, monkeypatch):
    source = """
        import os
        value = os.environ["WATCHED_VALUE"]
    """
    (tmp_path / "watched_module.py").write_text(textwrap.dedent(source))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))

    def append(letter):
        sys.modules["watched_module"].value += letter

    after_import("watched_module", lambda: append("b"))
    after_import("watched_module", lambda: append("c"))
    with pytest.raises(KeyError):
        import watched_module
    monkeypatch.setenv("WATCHED_VALUE", "a")
    from watched_module import value

    assert value == "abc"
    after_import("watched_module", lambda: append("d"))
    watched_module = sys.modules.pop("watched_module")
    assert watched_module.value == "abcd"
    assert type(watched_module.__loader__).__name__ == "SourceFileLoader"
