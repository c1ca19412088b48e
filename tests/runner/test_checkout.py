"""Tests run on a checkout's Python code. The checkout is made of the installed wheel's files."""

import os
import shutil
import textwrap
from importlib import metadata
from pathlib import Path

import pytest
from conftest import Project
from runner_kit import by_name, generate, outcomes

from porter.results import junit
from porter.runner import tested_code

WHEEL = Path(metadata.distribution("torch_npu").locate_file("torch_npu"))
VERSION = metadata.version("torch_npu")
NOT_IN_GIT = shutil.ignore_patterns(
    *("__pycache__", "*.so", "lib", "include", "csrc", "op_plugin", "torchair"),
    *("custom_ops.py", "exposed_api.py", "_op_plugin_docs.py", "_npu_testing_utils.py"),
)
TESTS = """
import importlib.util, os, subprocess, sys
import torch, torch_npu
from torch_npu.utils import sums

def test_old():
    assert sums.twice(0) == 0

def test_broken_by_the_branch():
    assert sums.half(2) == 1
"""
NEW_TESTS = """
def test_fix():
    assert sums.twice(torch.ones(1, device="npu")).item() == 2

def test_that_shows_nothing():
    assert sums.twice(0) == 0
"""


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(textwrap.dedent(text))


def sums(twice, half="x / 2"):
    return {
        "torch_npu/utils/sums.py": f"def twice(x): return {twice}\ndef half(x): return {half}\n"
    }


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("origin"))
    shutil.copytree(WHEEL, project.root / "torch_npu", ignore=NOT_IN_GIT)
    (project.root / "torch_npu/version.py").unlink()
    files = {"setup.py": "", "version.txt": f"# releases\n{VERSION}\n", ".gitignore": "*.pyc\n"}
    write(project.root, {**files, **sums("x * 3"), "test/test_sums.py": TESTS})
    write(project.root, {"test/test_other.py": "def test_other(): assert not __file__\n"})
    project.git("init", "-qb", "main")
    project.commit()
    return project


@pytest.fixture
def checkout(origin, project):
    origin.git("clone", "-q", ".", project.root)
    return project


def test_the_checkouts_code_runs_here_and_in_children(checkout):
    (checkout.root / "torch_npu/utils/cpp_extension.py").unlink()
    code = f"""
        import os, subprocess, sys
        import torch, torch_npu

        def test_raises():
            from torch_npu.utils import sums
            sums.twice(None)

        def test_child_in_the_top_folder():
            code = "import torch_npu.utils.sums as s, torch; assert s.twice(torch.ones(1).npu())"
            subprocess.run([sys.executable, "-c", code], check=True, cwd={str(checkout.root)!r})

        def test_child_that_imports_torch_alone_first():
            code = "import torch, torch_npu.utils.sums as s; assert s.twice(torch.ones(1).npu())"
            env = dict(os.environ, TORCH_DEVICE_BACKEND_AUTOLOAD="0")
            top = {str(checkout.root)!r}
            subprocess.run([sys.executable, "-c", code], check=True, cwd=top, env=env)

        def test_deleted_module_is_gone():
            folder = os.path.dirname(os.path.realpath(torch_npu.__file__))
            assert os.path.isfile(f"{{folder}}/lib/libtorch_npu.so")
            assert os.path.isfile(f"{{folder}}/utils/serialization.py")
            assert not os.path.exists(f"{{folder}}/utils/cpp_extension.py")
    """
    write(checkout.root, {"test/test_a.py": code})
    output = checkout.porter("test", "test/test_a.py", code=1)
    assert outcomes(checkout) == {
        "test_raises": "failed",
        "test_child_in_the_top_folder": "passed",
        "test_child_that_imports_torch_alone_first": "passed",
        "test_deleted_module_is_gone": "passed-off-device",
    }
    failure = by_name(checkout)["test_raises"]
    assert f'File "{checkout.root}/torch_npu/utils/sums.py", line 1' in failure.detail
    assert failure.raised_in == "torch_npu/utils/sums.py:1 in twice"
    facts = junit.read_run(checkout.root / ".porter/results.xml").facts
    commit = checkout.git("rev-parse", "--short", "HEAD").strip()
    which = f"the Python code of {checkout.root} at {commit} with uncommitted changes"
    assert facts["torch_npu-code"].startswith(which)
    assert facts["not-tested"].startswith("the checkout's C++ code.")
    assert f"torch_npu code: {which}" in output.partition("FAILED")[0]
    assert checkout.git("status", "--porcelain").count("\n") == 2  # and nothing of porter's


def test_the_wheel_can_be_tested_instead(checkout):
    output = checkout.porter("test", "test/test_sums.py", "--porter-torch-npu", "wheel", code=1)
    assert "torch_npu code: the installed wheel" in output
    [failure] = by_name(checkout).values()
    assert "cannot import name 'sums'" in failure.message
    assert failure.rerun.endswith("--porter-torch-npu wheel")


def test_a_workspace_names_a_checkout(checkout, tmp_path):
    workspace = Project(tmp_path / "other")
    test = "PREAMBLE\nfrom torch_npu.utils import sums\ndef test_a(): assert sums.twice(1) == 3\n"
    generate(workspace, {"test_a.py": test})
    workspace.configure(f'checkout = "{os.path.relpath(checkout.root, workspace.root)}"')
    output = workspace.pytest("generated")
    assert f"porter torch_npu code: the Python code of {checkout.root} at " in output
    shutil.rmtree(checkout.root / "torch_npu")
    assert "which is not a checkout of torch_npu" in workspace.porter("test", code=2)


def test_base_shows_what_fails_before_and_passes_after(checkout):
    checkout.git("switch", "-qc", "fix")
    write(checkout.root, sums("x * 2", half="x"))
    write(checkout.root, {"test/test_sums.py": f"import math\n{TESTS}{NEW_TESTS}"})
    write(checkout.root, {"test/names.json": "[]"})  # test_other.py does not name it
    output = checkout.porter("test", "--base", "main", code=1)
    assert {name: (r.before, r.outcome) for name, r in by_name(checkout).items()} == {
        "test_old": ("passed-off-device", "passed-off-device"),
        "test_broken_by_the_branch": ("passed-off-device", "failed"),
        "test_fix": ("failed", "passed"),
        "test_that_shows_nothing": ("passed-off-device", "passed-off-device"),
    }
    remarks = output.partition("can also break tests that did not run.\n")[2].splitlines()
    assert remarks[:4] == [
        "passes before, fails after: test/test_sums.py::test_broken_by_the_branch",
        "fails before, passes after: test/test_sums.py::test_fix - AssertionError",
        "passes before and after: test/test_sums.py::test_that_shows_nothing",
        "Fail before and pass after: 1 of 4 tests.",
    ]


def test_base_says_that_a_change_to_torch_npu_alone_ran_no_test(checkout):
    write(checkout.root, sums("x * 2"))
    output = checkout.porter("test", "--base", "main")
    assert "No test has changed since main." in output
    assert "changes 1 file of torch_npu's Python code. That can also break tests" in output


def test_a_checkout_that_does_not_fit_the_wheel_stops_the_run(checkout):
    init = checkout.root / "torch_npu/__init__.py"
    init.write_text(init.read_text() + "\nimport torch_npu._C\ntorch_npu._C._npu_of_the_future()\n")
    write(checkout.root, {"version.txt": "2.6.0.post3\n"})
    output = checkout.porter("test", "test/test_sums.py", code=2)
    assert f"{init}:{len(init.read_text().splitlines())}: AttributeError" in output
    assert "pip install --no-deps 'torch_npu>=2.6.0.post3,<=2.6.0.post4'" in output
    assert "pass `--porter-torch-npu wheel`" in output
    assert "Traceback" not in output


def test_a_folder_that_is_no_checkout_is_refused(checkout):
    output = checkout.porter("test", "test/test_sums.py", "--porter-torch-npu", "test", code=2)
    assert "test is not a checkout of torch_npu" in output


def test_the_cpp_code_is_compared_with_the_commit_of_the_wheel(checkout, tmp_path):
    header, source = "torch_npu/csrc/Stream.h", "torch_npu/csrc/Stream.cpp"
    write(checkout.root, {header: "int a;\n", source: "int b;\n"})
    checkout.commit()
    commit = checkout.git("rev-parse", "HEAD").strip()
    wheel = tmp_path / "wheel"
    write(wheel, {"version.py": f"git_version = '{commit}'", f"include/{header}": "int a;\n"})

    def difference():
        return tested_code.native_difference(checkout.root, wheel)

    write(checkout.root, sums("x"))
    assert difference() == ""
    write(checkout.root, {source: "int c;\n", "torch_npu/csrc/New.cpp": ""})
    assert difference() == "It differs from the wheel's in 2 files: Stream.cpp, New.cpp"
    write(wheel, {"version.py": f"git_version = '{'1' * 40}'"})
    assert difference().startswith("It may differ from the wheel's")
    write(checkout.root, {header: "int d;\n"})
    assert difference() == "It differs from the wheel's in at least 1 header: Stream.h"
