"""The workspaces that earlier releases stored must still open whole.

Each folder in `released_workspaces/` is as that release wrote it, from the made-up upstream in its
`pytorch/`: 0.1.0 is commit fd38dc4, and 0.2.0 is commit e83e688. Never write one again.
"""

import json
import os
import shutil
from pathlib import Path

import pytest

from porter.results.known_failures import KnownFailures
from porter.workspace import settings

RELEASED = Path(__file__).with_name("released_workspaces") / "0.1.0"
WITH_CONFLICTS = RELEASED.with_name("0.2.0")
# The file, the reason in its manual diff, and a part of the edited text.
EDITS = [
    ("test_streams.py", "test_half # The sum accumulates in float16", "0.8, atol=0.01"),
    ("test_streams.py", "test_sizes # Frees the large tensor", "size)\n            del x"),
    ("test_streams.py", "test_sum # Hangs on the simulator", 'kernel")\n    def test_sum'),
    ("test_streams.py", "test_range # The runner chooses the device", "npu)\n\n"),
    ("test_crlf.py", "test_message # Compares floats", "x.item() == 1.0"),
    ("test_utils.py", "test_second # A file with only the preamble", "sum().item()"),
    ("test_npu_only.py", "# Only for the NPU", "def test_format"),
]


@pytest.fixture(params=["fresh clone", "upgraded in place"])
def released(request, project):
    left_out = ("generated", ".porter") if request.param == "fresh clone" else ()
    ignore = shutil.ignore_patterns(*left_out)
    shutil.copytree(RELEASED, project.root, ignore=ignore, dirs_exist_ok=True)
    # With this author and date, the commit is the one that porter.toml pins.
    identity = {"NAME": "test", "EMAIL": "test@example.invalid", "DATE": "2026-01-01T00:00:00Z"}
    env = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    env |= {f"GIT_{who}_{k}": v for who in ("AUTHOR", "COMMITTER") for k, v in identity.items()}
    for arguments in ("init", "-qb", "release"), ("add", "."), ("commit", "-qm", "tests"):
        project.run("git", *arguments, cwd=project.root / "pytorch", env=env)
    project.porter("sync")
    return project


def files(folder):
    return {
        path.relative_to(folder): path.read_bytes()
        for path in folder.rglob("*.*")
        if path.is_file()
    }


def assert_has_every_edit(project):
    for name, heading, text in EDITS:
        assert heading in (project.root / f"patches/test/{name}.manual.diff").read_text()
        assert text in project.generated(name).read_text()


def test_it_gives_the_same_files_and_regen_carries_every_edit(released):
    released.porter("apply", "--all")
    assert files(released.root / "generated") == files(RELEASED / "generated")
    assert files(released.root / "patches") == files(RELEASED / "patches")
    assert (released.root / "porter.toml").read_bytes() == (RELEASED / "porter.toml").read_bytes()

    assert "dropped" not in released.porter("regen")
    assert_has_every_edit(released)
    assert released.porter("status") == "8 files current, 4 with hand edits.\n"
    assert "no findings, 1 accepted" in released.porter("check")

    # Whatever today's rules do, this changes the header of a block that has an edit in it.
    toml = released.root / "porter.toml"
    toml.write_text(toml.read_text().replace("[rules_off]", '[rules_off]\n"*" = ["guards"]'))
    before = released.generated("test_streams.py").read_text()
    assert "dropped" not in released.porter("regen")
    assert "if TEST_CUDNN:" in released.generated("test_streams.py").read_text() != before
    assert_has_every_edit(released)


def test_its_settings_are_read_whole():
    loaded = settings.load(RELEASED / "porter.toml")
    assert loaded.whole_tree and (loaded.upstream.source, loaded.upstream.ref) == (
        "pytorch",
        "release",
    )
    assert loaded.selects("test/nn/test_plain.py")
    assert not any(map(loaded.selects, ["test/test_excluded.py", "test/legacy/test_old.py"]))
    assert loaded.options("test/test_utils.py").preamble
    assert loaded.options("test/test_partial.py").only == ("TestPartial::test_first",)
    assert loaded.options("test/nn/test_plain.py").move_to_npu == ("TestPlain::test_second",)
    assert loaded.options("test/test_crlf.py").rules_off == ("messages", "prose")
    assert loaded.renames == {"torch.cuda.nvtx.range_push": "torch.npu.mstx.range_start"}
    assert [(each.finding, each.match) for each in loaded.accept] == [
        ("lost-assertion", "test_range")
    ]


def test_each_of_its_known_failures_holds():
    tests = [
        "test_streams.py::TestStreams::test_x[a|b*]",
        "nn/test_plain.py::TestPlain::test_first",
        "test_partial.py::TestPartial::test_first",
        "test_streams.py::TestStreams::test_half",
        "test_streams.py::TestStreams::test_sizes",
        "test_streams.py::TestStreams::test_range",
    ]
    known = KnownFailures(RELEASED)
    entries = [entry for test in tests for entry in known.matching(f"test/{test}")]
    lines = (RELEASED / "known_failures.txt").read_text().splitlines()
    assert [line for entry in entries for line in (*entry.comments, str(entry))] == lines[1:]
    assert [entry.action for entry in entries] == ["skip", "skip", *["xfail"] * 3, "skip"]


@pytest.fixture(params=["fresh clone", "upgraded in place"])
def with_conflicts(request, project):
    """It has a conflict from `import`, one that `regen` met, and one that is closed."""
    left_out = ("generated", ".porter") if request.param == "fresh clone" else ()
    ignore = shutil.ignore_patterns(*left_out)
    shutil.copytree(WITH_CONFLICTS, project.root, ignore=ignore, dirs_exist_ok=True)
    (plain := project.root / "pytorch/test/plain").mkdir()
    for number in range(100):  # unchanged.txt is written only for so many files
        (plain / f"number_{number}.py").write_text(f"NUMBER = {number}\n")
    project.porter("sync")
    return project


def test_open_conflicts_and_the_list_of_unchanged_files_are_read_whole(with_conflicts):
    project, lanes = with_conflicts, Path("generated/test/test_lanes.py")
    assert "100 copied" in project.porter("apply", "plain")
    assert not (project.root / ".porter/rules.cache").exists()  # the list spared the rules
    project.porter("apply", "test_lanes.py")
    assert (project.root / lanes).read_bytes() == (WITH_CONFLICTS / lanes).read_bytes()
    assert files(project.root / "patches") == files(WITH_CONFLICTS / "patches")
    for name in "porter.toml", ".gitattributes":
        assert (project.root / name).read_bytes() == (WITH_CONFLICTS / name).read_bytes()
    said = project.porter("status", code=1)
    assert "test_lanes.py.patch:6 was not imported" in said and "merge=union" in said

    assert "conflict: the edit in TestGates::test_open" in project.porter("regen", code=1)
    assert "known_failures" not in (project.root / ".gitattributes").read_text()
    assert (
        "gate.mean(), 1.0" in (project.root / "patches/test/test_gates.py.manual.diff").read_text()
    )
    project.porter("resolve", "--all", "--upstream", "--reason", "too old")
    project.porter("check")
    record = Path("patches/test/test_lanes.py.conflicts.json")
    old, new = (json.loads((r / record).read_text()) for r in (WITH_CONFLICTS, project.root))
    closed = {"closed": "too old", "dropped": "hand edit"}
    assert new["conflicts"] == [old["conflicts"][0], old["conflicts"][1] | closed]
    assert "atol=0.01" in (project.root / "patches/test/test_gates.py.conflicts.json").read_text()
    for name in "patches/unchanged.txt", "known_failures.txt":
        assert (project.root / name).read_bytes() == (WITH_CONFLICTS / name).read_bytes()
    entries = KnownFailures(project.root).matching("test/test_gates.py::TestGates::test_bar")
    assert [entry.fails_with for entry in entries] == [("DT_BOOL",), ("OutOfMemoryError",)]
