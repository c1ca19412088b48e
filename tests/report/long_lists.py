"""Pages whose lists are all longer than one screen, and the page of the next push."""

from dataclasses import replace

from porter.results.junit import to_xml
from porter.results.outcomes import Place, Result, Run

COUNT = 30
SOURCE = """
    import torch
    from torch.testing._internal.common_device_type import onlyCUDA


    class TestLane:
        @onlyCUDA
        def test_sum(self):
            lane = torch.ones({n}, device="cuda:{n}")
            print(lane, my_cuda_{n})
            assert lane.sum() == {n}
            assert lane.dim() == 1

        def test_last(self):
            assert torch.ones(1).all()
"""
DTYPES = "DT_FLOAT,DT_FLOAT16,DT_BFLOAT16,DT_UINT8," * 6
HARDWARE, SIMULATOR = Place("npu", "Ascend910B1"), Place("sim", "Ascend910B1")


def name(n):
    return f"{'nn/' * (n < 3)}test_{n:02}.py"


def build(project):
    """Writes long.html and long-branch.html, and pushed.html for a later state and another run."""
    sources = {name(n): SOURCE.format(n=n) for n in range(COUNT)}
    project.upstream(
        {**sources, "test_conflict.py": "x = 1\n", "ops/test_left.py": sources[name(0)]}
    )
    project.porter("apply", *sources, "test_conflict.py")
    project.git("init", "-qb", "main")
    project.commit()
    for n in range(COUNT):
        project.edit(name(n), f"        assert lane.sum() == {n}\n", "")
    project.edit(name(4), "def test_last", "def test_final")
    project.edit(name(5), "    def test_last(self):\n        assert torch.ones(1).all()\n", "")
    project.edit("test_conflict.py", "x = 1", "x = 2")
    project.porter("save", "--reason", "No sums")

    def page(file, results, *options, **facts):
        (project.root / "run.xml").write_bytes(to_xml(Run(results, facts)))
        project.porter("report", "--html", file, "--results", "run.xml", *options)

    page("long.html", _on_hardware(), **{"torch_npu-code": "a checkout", "not-tested": "its C++"})
    page("long-branch.html", _on_hardware(), "--base", "main")

    project.edit(name(28), "import torch\n", "import torch\nimport os\n")
    project.edit(
        name(27),
        "        assert lane.dim()",
        "        assert lane.sum() == 27\n        assert lane.dim()",
    )
    project.edit(name(26), "assert lane.dim() == 1", "assert 1 == lane.dim()")
    project.porter("save", "--reason", "Later")
    project.upstream({"test_conflict.py": "x = 3\n"})
    project.porter("regen", "test_conflict.py", code=1)
    (project.root / "known_failures.txt").write_text(
        f"test/{name(0)} | hardware | xfail | dtype | No doubles | fails with: aclnnOp0\n"
        f"test/{name(1)} | hardware | xfail | dtype | No doubles | fails with: another error\n"
    )
    simulated = [replace(each, place=SIMULATOR) for each in _on_hardware() if not each.message]
    page("pushed.html", _on_hardware() + simulated[:2], unfinished="interrupted")


def _on_hardware():
    def result(file, test, outcome, message="", **more):
        test = f"TestLaneNPU::{test}_npu"
        return Result(f"test/{file}", test, outcome, message, place=HARDWARE, **more)

    def failure(file, n):
        error = f"RuntimeError: aclnnOp{n} is not implemented for DT_DOUBLE, only for [{DTYPES}]"
        owner = "known-difference" if n % 2 else "runtime-patch streams"
        message = f"{error}\nThe workspace has {n + 700} bytes"
        return result(file, "test_sum", "failed", message, owner=owner, location=f"test/{file}:12")

    return [
        *(failure(name(n), n) for n in range(COUNT)),
        failure("ops/test_left.py", COUNT),
        *(result(name(n), "test_last", "passed", patches=("streams",) * (n < 2)) for n in range(4)),
        result(name(6), "test_last", "skipped", "Too slow"),
    ]
