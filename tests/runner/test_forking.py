"""Workers are forked from a process that has imported torch, unless a file could tell."""

import textwrap

import pytest
from runner_kit import generate, outcomes

from porter.runner import preloads

SIM = ("--porter-device", "sim")
COMMON = "torch.testing._internal.common_utils"
OPINFO = "torch.testing._internal.common_methods_invocations"
SET = "import os\nos.environ['A'] = '1'\n"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ("import os", ()),
        ("'''Doc.'''\nimport sys, torch.nn\nwork()", ("torch",)),
        (f"from {OPINFO} import op_db", ("torch", COMMON, OPINFO)),
        ("from torch.testing._internal import common_utils", ("torch", COMMON)),
        ("import sys\nsys.path.append('a')\ndef f(): work()\nimport torch", ("torch",)),
        (SET + "import torch", ()),
        ("import os\nos.environ.update(A='1')\nimport torch", ()),
        ("import os\nif os.name:\n    os.putenv('A', '1')\nimport torch", ()),
        ("import sys\nassert 'torch' not in sys.modules\nimport torch", ()),
        ("def f(): work()\nf()\nimport torch", ()),
        (f"import torch\ntorch.set_default_dtype(torch.double)\nimport {OPINFO}", ("torch",)),
        (f"import torch\nif torch.x:\n    import {OPINFO}", ("torch",)),
        ("def test_a():\n    import torch", ()),
        ("import torch\nno python here", ()),
        ({"test_a.py": "import helper, torch", "helper.py": SET}, ()),
        ({"test_a.py": "import helper", "helper.py": "import torch\n" + SET}, ("torch",)),
        ({"test_a.py": "import torch", "conftest.py": SET}, ()),
        ({"test_a.py": "import torch", "__init__.py": SET}, ()),
    ],
)
def test_what_is_imported_ahead_of_a_file(tmp_path, files, expected):
    for name, source in (files if isinstance(files, dict) else {"test_a.py": files}).items():
        (tmp_path / name).write_text(source)
    assert preloads.of_file(tmp_path / "test_a.py", tmp_path) == expected


def test_files_share_one_import_of_torch_and_no_device(project):
    shared = """
        import os, torch
        from torch.testing._internal import common_utils
        assert not torch.npu.is_initialized() and not hasattr(torch, "left_behind")
        torch.left_behind = torch.ones(1, device="npu")

        def test_{0}_crashes(): os.abort()
        def test_{0}_goes_on(): torch.ones(1, device="npu")
        """
    fresh = """
        import os
        os.environ["PORTER_SIM_DEVICES"] = "3"
        import torch

        def test_sees_its_variable(): assert torch.npu.device_count() == 3
        """
    generate(project, {f"test_{name}.py": shared.format(name) for name in "ab"})
    generate(project, {"test_fresh.py": fresh})
    counter = '"""Counts."""\nAFTER = "torch"\ndef probe(): \n    open("imports", "a").write("x")\n'
    (project.root / "runtime_patches").mkdir()
    (project.root / "runtime_patches/counter.py").write_text(counter + "def fix(): pass\n")
    project.porter("test", *SIM, code=1)
    assert outcomes(project) == {
        **{f"test_{name}_crashes": "failed" for name in "ab"},
        **{f"test_{name}_goes_on": "passed" for name in "ab"},
        "test_sees_its_variable": "passed-off-device",
    }
    assert (project.root / "imports").read_text() == "xx"  # for five processes


def test_tests_outside_a_workspace_run_on_torch_npu_as_it_is(project):
    source = """
        import sys, torch, torch_npu

        def test_on_the_device():
            assert torch.ones(2).npu().sum().item() == 2
            assert not torch.cuda.is_available()  # no transfer_to_npu
            assert "porter.runtime.patches.capability" not in sys.modules

        def test_fails(): assert False
        """
    (project.root / "test/npu").mkdir(parents=True)
    (project.root / "test/npu/test_own.py").write_text(textwrap.dedent(source))
    (project.root / "torch_npu").mkdir()  # the repository has the package's source, unbuilt
    expected = {"test_on_the_device": "passed", "test_fails": "failed"}
    output = project.porter("test", "test/npu", *SIM, code=1)
    assert outcomes(project) == expected
    assert "porter test test/npu/test_own.py::test_fails --porter-device sim" in output
    project.pytest(
        "npu/test_own.py", *SIM, "--junitxml=../r.xml", code=1, cwd=project.root / "test"
    )
    assert outcomes(project, "r.xml") == expected


SLOW_ON = "import os\nos.environ['PYTORCH_TEST_WITH_SLOW'] = '1'\n"
HELPED = """
    import os, sys
    sys.path.append(os.path.join(os.path.dirname(__file__), "lib"))
    {0}
    from torch.testing._internal import common_utils

    def test_{1}(): assert {2}
    """


def test_a_fork_that_does_not_fit_is_replaced(project):
    marked = "common_utils.TEST_WITH_SLOW"
    files = {
        "lib/slow_on.py": SLOW_ON,
        "lib/sees_no_torch.py": "import sys\nIS_FIRST = 'torch' not in sys.modules\n",
        "test_before.py": HELPED.format("import slow_on, torch", "before", marked),
        "test_between.py": HELPED.format("import torch, slow_on", "between", marked),
        "test_first.py": HELPED.format("import sees_no_torch as s", "first", "s.IS_FIRST"),
        "test_plain.py": HELPED.format("import torch", "plain", f"not {marked}"),
    }
    generate(project, files)
    project.porter("test", *SIM)
    assert len(outcomes(project)) == 4
    assert "porter device: 2 simulated" in project.pytest("generated/test/test_before.py", *SIM)

    (project.root / "conftest.py").write_text(
        "def pytest_configure():\n" + textwrap.indent(SLOW_ON, "    ")
    )
    project.porter("test", "test_plain.py", *SIM, code=1)
