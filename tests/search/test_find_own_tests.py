"""`porter find` in a checkout of torch_npu."""

import re
import textwrap

import pytest

from porter.results.history import RunHistory
from porter.results.outcomes import Place, Result
from porter.search.own_tests import own_sources, search_own

OWN = """
    import torch
    import torch_npu
    from torch_npu.npu.memory import empty_cache as release
    from helpers import to_nz

    class TestOwn(TestCase):
        def test_cache_torch(self): torch.npu.empty_cache()
        def test_cache_package(self): torch_npu.npu.empty_cache()
        def test_cache_imported(self): release()
        def test_cache_module(self, device): torch.get_device_module(device).empty_cache()
        def test_cuda_as_it_is(self): torch.cuda.empty_cache()
        def test_cast_package(self): torch_npu.npu_format_cast(x, 29)
        def test_cast_operator(self): torch.ops.npu.npu_format_cast.default(x, 29)
        def test_cast_helper(self): to_nz(x)
        def test_graph(self): torch_npu.npu.NPUGraph().replay()
        def test_trace(self): torch.npu.mstx.range_start("a")
        def test_profile(self): torch_npu.profiler.profile()
        def test_torchs_profile(self): torch.profiler.profile()
"""
REDIRECTED = """
    import torch
    from torch_npu.contrib import transfer_to_npu

    def test_cache_redirected(): torch.cuda.empty_cache()
"""
UPSTREAM = "import torch\n\n\ndef test_up():\n    torch.cuda.empty_cache()\n"


def make_checkout(folder):
    files = {
        "setup.py": "",
        "torch_npu/__init__.py": "",
        "test/npu/test_own.py": OWN,
        "test/npu/helpers.py": "import torch_npu\ndef to_nz(x): torch_npu.npu_format_cast(x, 29)\n",
        "test/test a.py": REDIRECTED,
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))
    return folder


def rows(output):
    found = (re.split(r"  +", line) for line in output.splitlines() if "::" in line)
    return {row[0]: row[1:] for row in found}


@pytest.mark.parametrize(
    ("spellings", "start"),
    [
        ("torch.cuda.empty_cache torch.npu.empty_cache torch_npu.npu.empty_cache", "test_cache"),
        ("torch_npu.npu_format_cast torch.ops.npu.npu_format_cast npu_format_cast", "test_cast"),
        ("torch.cuda.CUDAGraph.replay NPUGraph.replay", "test_graph"),
        ("torch.cuda.nvtx.range_start", "test_trace"),
        ("torch_npu.profiler.profile", "test_profile"),
    ],
)
def test_every_spelling_finds_the_same_own_tests(tmp_path, spellings, start):
    sources = own_sources(make_checkout(tmp_path))
    expected = set(re.findall(rf"def ({start}\w*)", OWN + REDIRECTED))
    for spelling in spellings.split():
        files = search_own(tmp_path, sources, spelling).values()
        assert {test.rpartition("::")[2] for file in files for test in file.tests} == expected


def test_a_plain_checkout_needs_no_workspace(project):
    assert "no checkout of torch_npu" in project.porter("find", "NPUGraph", code=2)
    make_checkout(project.root)
    project.git("init", "-q")
    project.commit()
    assert "No own test" in project.porter("find", "torch.npu.nothing", code=1)
    assert project.git("status", "--porcelain") == ""

    failed = Result("test/npu/test_own.py", "TestOwn::test_graph", "failed", place=Place("sim"))
    RunHistory().save(project.root / ".porter", [failed], {})
    assert rows(project.porter("find", "NPUGraph", cwd=project.root / "test")) == {
        "npu/test_own.py::TestOwn::test_graph": ["own test", "failed (simulator)"]
    }
    ids = rows(project.porter("find", "--ids", "empty_cache"))
    assert ids["'test/test a.py::test_cache_redirected'"] == []


@pytest.mark.parametrize("place", ["named", "around", "same"])
def test_a_workspace_lists_both_kinds_and_gives_the_ids_of_one(project, place):
    folders = {"named": project.root.with_name("npu"), "around": project.root.parent}
    if place == "around":  # among the checkout's tests, which upstream's must not be taken for
        project.root = project.root.parent / "test" / "port"
        project.root.mkdir(parents=True)
    project.upstream({"test_up.py": UPSTREAM})
    make_checkout(folders.get(place, project.root))
    if place == "named":
        project.configure('checkout = "../npu"')

    ids = list(rows(project.porter("find", "--ids", "torch.npu.empty_cache")))
    assert ids == ["test_up.py::test_up"]
    project.porter("apply", *ids)
    states = [row[0] for row in rows(project.porter("find", "torch.npu.empty_cache")).values()]
    assert states == ["own test"] * 5 + ["ported"]
    (own,) = rows(project.porter("find", "--own", "--ids", "NPUGraph"))
    assert (project.root / own.partition("::")[0]).read_text() == textwrap.dedent(OWN)


def test_a_result_that_may_be_of_either_kind_is_not_shown(project):
    project.upstream({"npu/test_own.py": UPSTREAM})
    make_checkout(project.root)
    project.porter("apply", "--all")
    ran = Result("test/npu/test_own.py", "test_up", "passed")
    RunHistory().save(project.root / ".porter", [ran], {})
    found = rows(project.porter("find", "torch.npu.empty_cache"))
    assert found["npu/test_own.py::test_up"][1].startswith("unknown")
