"""A test that runs through a patch to torch_npu says so. The tests are the patches' own scripts."""

import re
from pathlib import Path

import pytest
from conftest import Project
from pairs import on_default_pair
from runner_kit import by_name, generate

from porter.results import junit
from porter.runtime import patches

SOURCES = {
    name: Path(patches.__path__[0], f"{name.replace('-', '_')}.py").read_text()
    for name in patches.names()
}
WITH_SCRIPT = sorted(
    (name for name, source in SOURCES.items() if "\nSCRIPT = " in source),
    key=lambda name: name != "default-generators",  # it needs a device that is not initialised
)
# Beside transfer_to_npu, 2.13.0 has neither fault.
NOT_SHOWN = {"graphsafe-rng", "partitioner-rng"}
SHOWN = [name for name in WITH_SCRIPT if name not in NOT_SHOWN]

FILE = f"""
PREAMBLE
import pytest, torch
from porter.runtime import layer

CAPABILITY = torch.npu.get_device_capability()

@pytest.mark.parametrize("name", {SHOWN})
def test_script(name):
    exec(layer.load(name).SCRIPT, {{"__name__": "script"}})

def test_add():
    assert (torch.ones(2, device="npu") + torch.ones(2, device="npu")).tolist() == [2, 2]

def test_stream_of_a_device_in_use():
    torch.ones(1, device="npu:1")
    torch.npu.current_stream(1)

def test_dropout_that_needs_no_patch():
    torch.native_dropout(torch.ones(4, device="npu", requires_grad=True), 0.5, True)

def test_import_of_a_patched_module():
    import torch.testing._internal.common_cuda, torch.distributed.tensor, colorsys

def test_own_patch():
    import colorsys
    assert colorsys.counted() == 1
"""
OWN_PATCH = """
import sys
{imports}
AFTER = "colorsys"
def probe():
    function = getattr(sys.modules[AFTER], "{name}", None)
    return None if function and function() else "it is missing"
def fix():
    sys.modules[AFTER].{name} = lambda: {call} or 1
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("patch_use"))
    generate(project, {"test_a.py": FILE})
    (folder := project.root / "runtime_patches").mkdir()
    imports = "from porter.runtime.patch_use import note_use"
    (folder / "counted.py").write_text(
        OWN_PATCH.format(name="counted", imports=imports, call="note_use(__name__)")
    )
    (folder / "silent.py").write_text(OWN_PATCH.format(name="silent", imports="", call="None"))
    return project


@pytest.fixture(scope="module")
def output(project):
    return project.porter("test", "--junitxml", "on.xml", code=None)


@on_default_pair
def test_each_test_names_the_patch_without_which_it_fails(project, output):
    off = ["-k", "test_script", "--porter-patches-off", ",".join(SHOWN), "--junitxml", "off.xml"]
    project.porter("test", *off, code=1)
    with_patch, without = by_name(project, "on.xml"), by_name(project, "off.xml")
    for name in SHOWN:
        test = f"test_script[{name}]"
        assert with_patch[test].outcome.startswith("passed"), with_patch[test].detail
        assert name in with_patch[test].patches
        assert (name, without[test].outcome, without[test].patches) == (name, "failed", ())


def test_other_tests_name_none(project, output):
    results = by_name(project, "on.xml")
    for test in re.findall(r"def (test_(?!script|own_patch)\w+)", FILE):
        assert results[test].outcome.startswith("passed")
        assert results[test].patches == ()


def test_the_summary_counts_them(output):
    assert re.search(r"\d+ passed on the device, \d+ of them through a patch to torch_npu", output)
    assert re.search(r"^ran through a patch to torch_npu: .*philox-rand \(\d+ test", output, re.M)


def test_a_workspaces_patch_is_named_or_else_said_to_keep_no_record(project, output):
    assert by_name(project, "on.xml")["test_own_patch"].patches == ("counted",)
    facts = junit.read_run(project.root / "on.xml").facts
    assert facts["patches-with-no-record-of-use"] == "silent"


@on_default_pair
def test_a_patch_that_an_import_needs_is_named_for_the_run(output):
    assert "\npatches used on import: capability\n" in output


def test_plain_pytest_names_them_too(project):
    output = project.pytest("generated", "-k", "philox-rand or test_add", "--junitxml", "plain.xml")
    assert "2 passed on the device, 1 of them through a patch to torch_npu" in output
    assert "ran through a patch to torch_npu: philox-rand (1 test)\n" in output
    assert by_name(project, "plain.xml")["test_script[philox-rand]"].patches == ("philox-rand",)


def test_every_patch_that_notes_its_use_has_a_script():
    noting = {
        name for name, text in SOURCES.items() if re.search(r"note_use|npu_word|route\(", text)
    }
    assert noting == set(WITH_SCRIPT)


@on_default_pair
def test_doctor_writes_a_bug_report_whose_script_it_saw_fail(project):
    names = "dropout-gradient,opcheck,partitioner-rng"
    output = project.porter("doctor", "--bug-report", names, code=1)
    assert "dropout-gradient: .porter/bug-reports/dropout-gradient.md\n" in output
    assert "opcheck: no report, because the patch has no SCRIPT" in output
    assert "partitioner-rng: no report, because its verdict is `not needed`" in output
    [report] = (project.root / ".porter/bug-reports").iterdir()
    text = report.read_text()
    assert "AssertionError: the gradient is not masked and scaled" in text
    assert "has not been confirmed on hardware" in text
    assert "porter" not in text.partition("```python")[2].partition("```")[0]
    assert str(project.root) not in text
