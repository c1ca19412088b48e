"""A workspace on a branch that holds one change of each kind, for the page and the summary."""

from porter.results.junit import to_xml
from porter.results.outcomes import Place, Result, Run

HOSTILE = (
    """</script><!--<script><img src=x onerror="document.title='taken'">$script &amp; `**b**"""
)
ODD_NAME = 'nn/<b>odd & "name" #1%.py'
GIT = ("git", "-c", "user.name=t", "-c", "user.email=t@example.com")
LANES = """
    import unittest

    import torch


    class TestLanes(unittest.TestCase):
        def test_open(self):
            lane = torch.ones(2, device="cuda")
            torch.cuda.synchronize()
            self.assertTrue(lane.all())
            self.assertEqual(lane.numel(), 2)

        def test_close(self):
            lane = torch.zeros(2, device="cuda")
            self.assertFalse(lane.any())

        def test_tolerance(self):
            self.assertAlmostEqual(torch.ones(1).cuda().item(), 1, delta=1e-6)

        def test_merge(self):
            lanes = torch.ones(4)
            self.assertEqual(lanes.sum(), 4)
            self.assertEqual(lanes.dim(), 1)

        def test_wide(self):
            self.assertEqual(torch.ones(9).numel(), 9)

        def test_tuned(self):
            torch.cuda.tunable.enable()

        def test_old(self):
            self.assertEqual(torch.ones(3).max(), 1)
            self.assertEqual(torch.ones(3).min(), 1)
"""
MANY = "import torch\n" + "".join(
    f"\n\ndef test_{n}():\n    torch.cuda.synchronize({n})\n" for n in range(80)
)
TRACEBACK = "Traceback (most recent call last):\n" + '  File "a.py", line 1\n    f()\n' * 40


def commit(project, folder=None):
    for words in ("init", "-qb", "main"), ("add", "."), ("commit", "-qm", "Work"):
        project.run(*GIT, *words, cwd=folder or project.root)


def build(project):
    project.upstream(
        {
            "test_lanes.py": LANES,
            "test_many.py": MANY,
            ODD_NAME: f"import torch\nx = torch.ones(1).cuda(), '''{HOSTILE}\u202e'''\n",
            "test_later.py": 'import torch\nx = torch.ones(1, device="cuda")\n',
            "test_plain.py": "x = 1\n",
        }
    )
    project.porter("apply", "test_lanes.py", "test_many.py", ODD_NAME, "test_plain.py")
    merged = "        self.assertEqual(lanes.sum(), 4)\n"
    project.edit("test_lanes.py", merged, "")
    project.edit("test_lanes.py", "        self.assertEqual(torch.ones(3).min(), 1)\n", "")
    project.edit("test_lanes.py", "1e-6", "1e-4")
    project.porter("save", "--reason", "From the first port")
    known = project.root / "known_failures.txt"
    known.write_text("test/test_many.py::test_1 | everywhere | xfail | dtype | No doubles\n")
    commit(project)

    project.run(*GIT, "checkout", "-qb", "work")
    project.edit("test_lanes.py", "lanes = torch.ones(4)\n", f"lanes = torch.ones(4)\n{merged}")
    project.edit("test_lanes.py", "1e-4", "1e-2")
    skip = '    @unittest.skip("Too wide")\n'
    project.edit("test_lanes.py", "    def test_wide", f"{skip}    def test_wide")
    closing = (
        '        lane = torch.zeros(2, device="npu")\n        self.assertFalse(lane.any())\n\n'
    )
    project.edit("test_lanes.py", f"    def test_close(self):\n{closing}", "")
    project.edit("test_lanes.py", "        self.assertTrue(lane.all())\n", "")
    project.porter("save", "--reason", f"Tidied {HOSTILE}")
    project.porter("apply", "test_later.py")
    known.write_text(
        "test/test_many.py::test_1 | everywhere | skip | dtype | No doubles\n"
        f"test/test_many.py::test_2 | simulator | skip | crash | {HOSTILE}\n"
    )
    project.configure(
        """
        [[accept]]
        file = "test_lanes.py"
        finding = "lost-assertion"
        match = "lane.all()"
        reason = "Checked elsewhere"
        """
    )
    (project.root / ".porter/results.xml").write_bytes(to_xml(Run(_results(), {"device": HOSTILE})))


def _results():
    simulated = Place("sim")

    def failure(file, test, message, **more):
        detail = f"{TRACEBACK}{message} (the last line)"
        rerun = f"porter test {file}::{test} --porter-device sim"
        return Result(file, test, "failed", message, detail, place=simulated, rerun=rerun, **more)

    no_doubles = "RuntimeError: add is not implemented for DT_DOUBLE"
    return [
        Result("test/test_lanes.py", "TestLanes::test_open", "passed", place=simulated),
        Result(
            "test/test_lanes.py", "TestLanes::test_wide", "skipped", "Too wide", place=simulated
        ),
        failure("test/test_many.py", "test_3", no_doubles),
        failure("test/test_many.py", "test_4", no_doubles, owner="torch_npu", evidence=HOSTILE),
        failure(f"test/{ODD_NAME}", f"test_x[{HOSTILE}]", HOSTILE),
    ]
