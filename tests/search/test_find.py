"""`porter find`: which tests use an API, and what it says of each."""

import os
import re
import sys

import pytest

from porter.results.history import RunHistory
from porter.results.junit import to_xml
from porter.results.outcomes import Place, Result, Run
from porter.search.query import parse
from porter.search.tree_search import TreeSearch
from porter.workspace.layout import Workspace

FUNCTIONS = '''
    """torch.cuda.empty_cache is what this file is about."""
    import torch
    import torch.cuda as accelerator
    from torch import cuda
    from torch.cuda import (
        empty_cache as release,  # empty_cache
        synchronize,
    )
    from torch.cuda.memory import *

    module = torch.cuda
    clear = torch.cuda.empty_cache


    def test_yes_plain(): torch.cuda.empty_cache()
    def test_yes_submodule(): torch.cuda.memory.empty_cache()
    def test_yes_module_alias(): accelerator.empty_cache()
    def test_yes_from_import(): cuda.empty_cache()
    def test_yes_renamed(): release()
    def test_yes_star(): empty_cache()
    def test_yes_assigned_module(): module.empty_cache()
    def test_yes_assigned_function(): clear()
    def test_yes_getattr(): getattr(torch.cuda, "empty_cache")()
    def test_yes_device_module(device): torch.get_device_module(device).empty_cache()
    def test_yes_script(): run("import torch; torch.cuda.empty_cache()")

    def test_yes_wrapped():
        (torch.cuda
            .empty_cache())

    def test_yes_local_import():
        from torch.cuda import empty_cache as drop
        drop()

    def test_yes_local_alias(name):
        backend = getattr(torch, name)
        backend.empty_cache()

    def test_no_other_local_import():
        from gc import collect as drop
        drop()

    def test_no_shadowed():
        clear = print
        clear()

    def test_no_comment():
        """Unlike torch.cuda.empty_cache."""
        synchronize()  # torch.cuda.empty_cache()

    def test_no_other_device(): torch.xpu.empty_cache()
    def test_no_longer_name(): torch.cuda.empty_cache_stats()
    def test_no_keyword(): run(empty_cache=True, name="empty_cache")
'''
METHODS = """
    import torch
    from torch.cuda import Stream


    class Lane(torch.cuda.Stream):
        def is_idle(self):
            return self.query()


    class TestValues(TestCase):
        def prepare(self):
            self.lane = Stream()
            self.mark = torch.cuda.Event()

        def test_yes_unbound(self, lane): Stream.query(lane)
        def test_yes_chained(self): torch.cuda.Stream(priority=(0)).query()
        def test_yes_returned(self): torch.cuda.current_stream().query()
        def test_yes_attribute(self): self.lane.query()
        def test_yes_annotated(self, lane: torch.cuda.Stream): lane.query()
        def test_yes_subclass(self): Lane().is_idle()
        def test_maybe_unknown(self, things): things[0].query()

        def test_yes_variable(self):
            lane = torch.cuda.Stream()
            lane.query()

        def test_yes_with(self):
            with torch.cuda.Stream() as lane:
                lane.query()

        def test_no_event(self):
            lane, mark = None, None
            mark = torch.cuda.Stream().record_event()
            mark.query()

        def test_no_event_attribute(self): self.mark.query()
        def test_no_own_method(self): self.query()
        def test_no_only_the_class(self): torch.cuda.Stream()
"""
SHARED = """
    import torch


    def seed_all():
        torch.cuda.manual_seed(0)


    def unrelated():
        pass


    class SeededCase(TestCase):
        def setUp(self):
            seed_all()


    class Tools(TestCase):
        def reseed(self):
            seed_all()
"""
HELPERS = """
    import torch
    from lib import shared
    from lib.shared import SeededCase, Tools, seed_all as seed, unrelated


    def outer(): inner()
    def inner(): torch.cuda.manual_seed(1); outer()


    class Model(torch.nn.Module):
        def forward(self):
            inner()


    class Mixin:
        def test_yes_inherited(self): self.helper()
        def test_no_inherited(self): pass


    class TestA(Mixin, TestCase):
        def helper(self): outer()
        def test_yes_model(self): Model()(1)
        def test_yes_other_file(self): seed()
        def test_yes_other_module(self): shared.seed_all()
        def test_yes_calls_a_test(self): self.test_yes_model()
        def test_no_other_file(self): unrelated()

        @parametrize("make", [outer])
        def test_yes_decorated(self, make): pass


    class TestB(TestCase):
        def helper(self): pass
        def test_no_same_name(self): self.helper()


    class TestC(SeededCase):
        def test_yes_fixture(self): pass


    class TestD(Tools):
        def test_yes_base_helper(self): self.reseed()
        def test_no_base_helper(self): pass
"""


@pytest.mark.parametrize(
    ("source", "spellings"),
    [
        (
            FUNCTIONS,
            ["torch.cuda.empty_cache", "torch_npu.npu.memory.empty_cache()", "npu.empty_cache"],
        ),
        (METHODS, ["torch.cuda.Stream.query", "torch.npu.streams.Stream.query", "Stream.query"]),
        (HELPERS, ["torch.cuda.manual_seed", "torch.npu.manual_seed"]),
    ],
    ids=["functions", "methods", "helpers"],
)
def test_the_tests_that_are_found(project, source, spellings):
    project.upstream({"test_a.py": source, "lib/shared.py": SHARED, "test_empty.py": b""})
    for spelling in spellings:  # all but the first come from the cache
        files = TreeSearch.of_upstream(Workspace(project.root)).run(parse(spelling))
        found = {
            name.rpartition("::")[2]: use
            for name, (_, use) in files["test/test_a.py"].tests.items()
        }
        assert set(found) == set(re.findall(r"def (test_(?:yes|maybe)\w+)", source)), spelling
        doubted = {name for name, use in found.items() if use.doubt}
        assert doubted == {"test_maybe_unknown", "test_yes_getattr", "test_yes_script"} & set(found)


@pytest.mark.parametrize(
    ("typed", "upstream"),
    [
        ("torch.npu.NPUGraph.replay", "torch.cuda.CUDAGraph.replay"),
        ("torch.npu.mstx.annotate", "torch.cuda.nvtx.range"),
        ("torch.npu.conv.allow_hf32", "torch.backends.cudnn.allow_tf32"),
        ("torch_npu._C._npu_setStream", "torch._C._cuda_setStream"),
        ("torch.distributed.is_hccl_available", "torch.distributed.is_nccl_available"),
        ("torch.Tensor.is_npu", "torch.Tensor.is_cuda"),
        ("torch.nn.modules.linear.Linear", "torch.nn.Linear"),
    ],
)
def test_spellings(typed, upstream):
    assert tuple(upstream.split(".")) in parse(typed).names


GRAPHS = """
    import torch


    class TestGraph(TestCase):
        def capture(self):
            return torch.cuda.CUDAGraph()

        def test_one(self, device):
            torch.cuda.CUDAGraph()

        def test_one_more(self, device):
            self.capture()

        def test_tuned(self):
            torch.cuda.tunable.enable(torch.cuda.CUDAGraph())
"""


def test_variables_that_are_made_from_each_other(project):
    tangle = "".join(f"        self.lane = self.lane.step{n}()\n" for n in range(200))
    body = f"{tangle}        self.lane = torch.cuda.Stream()\n"
    source = f"class TestA(TestCase):\n    def make(self):\n{body}\n"
    project.upstream({"test_a.py": f"{source}    def test_a(self):\n        self.lane.query()\n"})
    assert "test_a.py::TestA::test_a" in project.porter("find", "torch.cuda.Stream.query")


def test_the_command(project):
    project.upstream({f"{name}.py": GRAPHS for name in ("test_a", "test_b", "nn/test_c")})
    project.upstream({"script.py": "import torch\ntorch.cuda.CUDAGraph()\n"})
    project.porter("apply", "test_a.py", "test_b.py::TestGraph::test_one")
    project.edit("test_a.py", "def test_one_more", "def one_more")
    project.porter("save", "--reason", "Gone")

    def result(file, test, outcome):
        return Result(f"test/{file}", f"TestGraphNPU::{test}", outcome, place=Place("sim"))

    private = project.root / ".porter"
    RunHistory().save(private, [result("test_b.py", "test_one_npu", "failed")], {})
    last_run = [
        result("test_a.py", "test_one_npu_float32", "passed"),
        result("test_a.py", "test_one_npu_float16", "passed"),
        result("test_a.py", "test_one_npu_float64", "failed"),
        result("test_a.py", "test_one_more_npu", "skipped"),
    ]
    (private / "results.xml").write_bytes(to_xml(Run(last_run)))
    os.utime(private / "test_history.json", (0, 0))

    *lines, total, others = project.porter("find", "torch.npu.NPUGraph").splitlines()
    rows = {row[0]: row[1:] for row in (re.split(r"  +", line) for line in lines)}
    variants = "2 passed on the device, 1 failed (simulator)"
    assert rows["test_a.py::TestGraph::test_one"] == ["ported", variants]
    assert rows["test_a.py::TestGraph::test_one_more"][::2] == [
        "removed by a hand edit",
        "through capture",
    ]
    assert rows["test_a.py::TestGraph::test_tuned"][0].startswith("skipped: torch_npu lacks")
    assert rows["test_b.py::TestGraph::test_one"] == ["ported", "failed (simulator)"]
    assert rows["test_b.py::TestGraph::test_one_more"][:2] == ["not ported", "not run"]
    assert total == "Found 9 tests in 3 files: 2 ported."
    assert others == "Code that is not a test uses it in: script.py."

    ids = project.porter("find", "torch.cuda.CUDAGraph", "--ids").splitlines()[:-2]
    assert ids == list(rows)
    project.porter("apply", *ids)
    assert "not ported" not in project.porter("find", "CUDAGraph")

    assert "No upstream test uses torch.cuda.Graph" in project.porter(
        "find", "torch.cuda.Graph", code=1
    )
    assert "is not a dotted Python name" in project.porter("find", "torch cuda", code=2)


def test_a_changed_file_and_a_damaged_cache_and_no_torch(project):
    source = b"\xef\xbb\xbffrom torch.cuda import init\r\n\r\ndef test_a():\r\n    init()\r\n"
    project.upstream({"test_a.py": source, "test_broken.py": b"def test_x(:\n\xff init '''"})
    assert "test_a.py::test_a" in project.porter("find", "torch.cuda.init")
    project.upstream({"test_a.py": source.replace(b"test_a", b"test_b")})
    assert "test_a.py::test_b" in project.porter("find", "torch.cuda.init")
    (project.root / ".porter/find.index").write_bytes(b"\x81 not an index")
    said = project.run(
        sys.executable, "-X", "importtime", "-m", "porter", "find", "torch.cuda.init"
    )
    assert "test_a.py::test_b" in said and not re.search(r"\| +(torch|libcst)\b", said)
