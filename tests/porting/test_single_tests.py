"""Porting single tests stores only the `.expect` files that they read."""

import pytest

PRINTING = """\
import os
import torch
from torch.testing._internal.common_utils import TestCase

GOLDEN = os.path.join(os.path.dirname(__file__), "expect")


class TestShow(TestCase):
    def test_sum(self):
        torch.ones(1, device="cuda")

    def test_text(self, device):
        self.assertExpected(str(torch.ones(1, device=device)), "one")

    def test_text_long(self, device):
        self.assertExpected(str(torch.ones(99, device=device)))
"""
WIDE = """\
import torch
from test_show import TestShow


class TestShowWide(TestShow):
    def test_rows(self, device):
        self.assertExpected(str(torch.ones(2, 2, device="cuda")))
"""
TEXT = "TestShowNPU.test_text_npu_int8-one.expect"
LONG = "TestShowNPU.test_text_long_npu.expect"
ROWS = "TestShowWideNPU.test_rows_npu.expect"


@pytest.fixture
def project(project):
    names = (name.replace("NPU", "CUDA").replace("npu", "cuda") for name in (TEXT, LONG, ROWS))
    expected = {f"expect/{name}": "tensor([1.], device='cuda:0')\n" for name in names}
    project.upstream({"test_show.py": PRINTING, "test_wide.py": WIDE, **expected})
    return project


def exported(project):
    project.porter("export", "out")
    return {path.stem for path in (project.root / "out/test/expect").glob("*.patch")}


def test_each_wider_selection_brings_what_it_reads(project):
    project.porter("apply", "test_show.py::TestShow::test_sum")
    assert exported(project) == set()
    project.porter("apply", "test_show.py::TestShowNPU::test_text_npu_int8")
    assert exported(project) == {TEXT}

    # This test has no line to port, so the file's diff does not show that it was added.
    settings = project.root / "porter.toml"
    settings.write_text(
        settings.read_text().replace(
            "::test_sum", '::test_sum", "test_show.py::TestShow::test_text_long'
        )
    )
    assert LONG in project.porter("check", code=1)
    project.porter("regen", "test_show.py")
    assert exported(project) == {TEXT, LONG}


def test_taking_a_file_out_of_only_brings_the_rest(project):
    project.porter("apply", "test_show.py::TestShow::test_sum")
    settings = project.root / "porter.toml"
    settings.write_text(settings.read_text().replace('"test_show.py::TestShow::test_sum",', ""))
    project.porter("regen")
    assert exported(project) == {TEXT, LONG}


def test_an_imported_test_file_is_not_selected_until_it_is_applied(project):
    assert "porter apply test_show.py" in project.porter(
        "apply", "test_wide.py::TestShowWide::test_rows"
    )
    project.porter("regen")
    assert exported(project) == {ROWS}
    project.edit("test_show.py", "self.assertExpected(str(torch.ones(99, device=device)))", "pass")
    project.porter("save", "--reason", "too long")
    assert "not selected" in project.porter("check")

    project.porter("apply", "test_show.py::TestShow::test_text")
    assert exported(project) == {ROWS, TEXT}
    project.porter("check")
    project.porter("apply", "test_show.py")
    assert exported(project) == {ROWS, TEXT, LONG}
    assert "lost-assertion" in project.porter("check", code=1)
    assert not list(project.root.glob("patches/**/*.txt"))


def test_a_file_that_was_ported_whole_stays_selected(project):
    project.porter("apply", "test_show.py")
    project.porter("apply", "test_wide.py::TestShowWide::test_rows")
    project.porter("apply", "test_wide.py")
    project.edit("test_show.py", "self.assertExpected(str(torch.ones(99, device=device)))", "pass")
    assert "lost-assertion" in project.porter("check", code=1)
