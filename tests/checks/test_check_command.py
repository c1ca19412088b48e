"""`porter check` on a workspace: each fault planted, the formats, and accepted findings."""

import json
import os
import shutil
import sys
from collections import Counter

SOURCE = """
    import unittest

    import torch
    from torch.testing._internal.common_cuda import TEST_CUDA


    class TestLanes(unittest.TestCase):
        @unittest.skipIf(not TEST_CUDA, "needs a device")
        def test_open(self):
            lane = torch.ones(2, device="cuda")
            self.assertTrue(lane.all())
"""
ASSERTION = "self.assertTrue(lane.all())"
HIDDEN = """
    from torch.testing._internal.common_cuda import SM90OrLater
    from torch.testing._internal.common_utils import run_tests

    if SM90OrLater:
        run_tests()
"""
WITHOUT_TORCH = (
    "import sys; sys.modules.update(torch=None, torch_npu=None, pytest=None); "
    "from porter.cli import main; main()"
)


def checked(project, *arguments, code=1):
    return json.loads(project.porter("check", "--format", "json", *arguments, code=code))


def diff_of(project, name, suffix=".diff"):
    return project.root / "patches" / "test" / (name + suffix)


def test_each_fault_on_a_fresh_clone_without_torch(project):
    by_hand = {
        "syntax-error": ("def test_open(self):", "def test_open(self)"),
        "undefined-name": ("torch.ones", "ones"),
        "missing-api": ("lane = ", "torch.npu.CUDAGraph(); lane = "),
        "lost-test": ("def test_open", "def open"),
        "lost-assertion": (ASSERTION, "pass"),
        "leftover-guard": ("npu_support.TEST_NPU", "TEST_CUDA"),
    }
    others = ["stale-diff", "damaged-diff", "orphaned-diff", "conflict-marker", "healthy"]
    project.upstream({f"{name}.py": SOURCE for name in [*by_hand, *others]})
    project.porter("apply", "--all")
    assert project.porter("check") == "11 files checked: no findings.\n"

    # `save` refuses what does not compile, so these diffs are written as another tool might.
    from porter.patching.diffs import diff

    for name, (old, new) in by_hand.items():
        ruled = project.generated(f"{name}.py").read_bytes()
        manual = diff(f"test/{name}.py", ruled, ruled.replace(old.encode(), new.encode()))
        diff_of(project, f"{name}.py", ".manual.diff").write_bytes(manual)
    damaged = diff_of(project, "damaged-diff.py")
    damaged.write_text(damaged.read_text().replace('device="npu"', 'device="cpu"'))
    merged = diff_of(project, "conflict-marker.py")
    merged.write_text(f"<<<<<<< ours\n{merged.read_text()}=======\n>>>>>>> theirs\n")
    project.upstream(
        {
            "stale-diff.py": SOURCE.replace("ones(2", "ones(3"),
            "orphaned-diff.py": None,
            "not-ported.py": SOURCE,
            "cannot-port.py": "torch.cuda.init(",
        }
    )
    for folder in ("generated", "upstream_tests", ".porter"):
        shutil.rmtree(project.root / folder)
    assert "Run `porter sync`" in project.porter("check", code=2)
    project.porter("sync")

    said = project.run(sys.executable, "-c", WITHOUT_TORCH, "check", "--format=json", code=1)
    found = json.loads(said)["findings"]
    assert Counter(each["finding"] for each in found) == Counter(
        [*by_hand, *others[:-1], "not-ported", "cannot-port"]
    )
    for each in found:
        assert each["file"] == f"test/{each['finding']}.py"
        assert each["cause"] and each["mend"]
    assert not (project.root / "generated").exists()
    assert project.porter("check", "healthy") == "1 file checked: no findings.\n"


def test_what_is_only_in_generated(project):
    project.upstream({"test_a.py": SOURCE, "test_b.py": SOURCE})
    project.porter("apply", "--all")
    project.edit("test_a.py", ASSERTION, "pass")
    project.edit("test_b.py", "class Test", "<<<<<<< a\n=======\n>>>>>>> b\nclass Test")
    found = [(each["file"], each["finding"]) for each in checked(project)["findings"]]
    assert found == [
        ("test/test_a.py", "unsaved-edit"),
        ("test/test_a.py", "lost-assertion"),
        ("test/test_b.py", "conflict-marker"),
    ]


def test_guards_that_the_rules_leave(project):
    project.upstream({"test_hidden.py": HIDDEN, "test_off.py": SOURCE})
    project.configure('[rules_off]\n"test_off.py" = ["guards"]')
    project.porter("apply", "--all")
    found = checked(project)["findings"]
    assert [each["finding"] for each in found] == ["leftover-guard"] * 2
    for each, guard in zip(found, ["if SM90OrLater:", "not TEST_CUDA"], strict=True):
        lines = (project.root / "generated" / each["file"]).read_text().splitlines()
        assert guard in lines[each["line"] - 1]


def test_formats_and_accepting(project):
    name = "odd, 100%: name.py"
    project.upstream(
        {name: SOURCE.replace(ASSERTION, f"{ASSERTION}\n            assert '%0A' * 0")}
    )
    project.porter("apply", "--all")
    project.edit(name, ASSERTION, "pass")
    project.edit(name, "assert '%0A' * 0", "pass")
    project.porter("save", "--reason", "No such check on the NPU")

    first, second, summary = project.porter("check", code=1).splitlines()
    line = project.generated(name).read_text().splitlines().index("        pass") + 1
    assert first.startswith(f"generated/test/{name}:{line}: lost-assertion: TestLanes::test_open ")
    assert "'%0A'" in second and summary == "1 file checked: 2 findings."

    environment = {**os.environ, "GITHUB_WORKSPACE": str(project.root.parent)}
    first, second, _ = project.porter(
        "check", "--format=github", code=1, env=environment
    ).splitlines()
    line = (
        diff_of(project, name, ".manual.diff").read_text().splitlines().index("+        pass") + 1
    )
    file = "workspace/patches/test/odd%2C 100%25%3A name.py.manual.diff"
    assert first.startswith(f"::error file={file},line={line},title=lost-assertion::generated/")
    assert "'%250A'" in second

    entry = '[[accept]]\nfile = "{}"\nfinding = "{}"\nmatch = "{}"\nreason = "{}"'
    project.configure(entry.format("odd*", "lost-assertion", "assertTrue", "Not on the NPU"))
    project.configure(entry.format(name, "lost-test", "", "Long gone"))
    verdict = checked(project)
    assert [each["accepted"] for each in verdict["findings"] + verdict["accepted"]] == [
        "",
        "Not on the NPU",
    ]
    [note] = verdict["notes"]
    assert "lost-test" in note and "matches no finding" in note

    project.configure(entry.format(f"test/{name}", "lost-assertion", "", "Neither"))
    assert project.porter("check").endswith("1 file checked: no findings, 2 accepted.\n")
    project.configure(entry.format(name, "lost-tests", "", "Mistyped"))
    assert "Did you mean `lost-test`?" in project.porter("check", code=2)


def test_a_decorator_from_another_test_file_is_read_there(project):
    helpers = """
        import unittest

        def needs_toll(test):
            return unittest.skip("no toll here")(test)

        def never(test):
            return lambda *args: None
    """
    project.upstream({"lane_helpers.py": helpers, "roads/test_a.py": SOURCE})
    project.porter("apply", "--all")
    project.edit("roads/test_a.py", "import unittest\n", "import unittest\nimport lane_helpers\n")
    decorators = "@lane_helpers.needs_toll\n    @lane_helpers.never\n    def test_open"
    project.edit("roads/test_a.py", "def test_open", decorators)
    project.porter("save", "--reason", "Two decorators")
    [finding] = checked(project)["findings"]
    assert finding["finding"] == "bypassed-test" and "lane_helpers.never" in finding["cause"]


def test_a_known_failure_that_matches_every_test_is_a_finding(project):
    project.upstream({"test_a.py": SOURCE, "nn/test_b.py": SOURCE.replace("Lanes", "Gates")})
    project.porter("apply", "--all")
    project.git("init", "-qb", "main")
    project.commit()
    every = ["*", "test/*", "test/*.py", "*::test_*", "*::*::*", "*NPU*", "test/*test_?.py::Test*"]
    some = ["test/test_a.py", "test/test_a.py::*", "test/nn/*", "*::TestLanes", "*_float64"]
    lines = [f"{test} | everywhere | skip | other | why\n" for test in every + some]
    (project.root / "known_failures.txt").write_text("".join(lines))
    found = checked(project)["findings"]
    assert {each["finding"] for each in found} == {"hides-every-test"}
    assert sorted(each["diff_line"] for each in found) == list(range(1, len(every) + 1))
    assert "matches every test" in project.porter("report", "--base", "main", "--markdown", "-")
    project.configure(
        '[[accept]]\nfile = "known_failures.txt"\nfinding = "hides-every-test"\nreason = "x"'
    )
    project.porter("check")
