import resource
import shutil
import subprocess
import sys

import pytest

TEST = """\
import torch


class TestA(TestCase):
    def test_one(self):
        x = torch.ones(1, device="cuda")
        y = x + 1
        self.assertEqual(y, 2)

    def test_two(self):
        x = torch.zeros(2, device="cuda")
        y = x - 1
        self.assertEqual(y, -1)
"""


@pytest.fixture
def edited(project):
    """A workspace with one saved hand edit."""
    project.upstream({"test_a.py": TEST, "test_b.py": TEST.replace("TestA", "TestB")})
    project.porter("apply", "--all")
    project.edit("test_a.py", "(y, 2)", "(y, 2, atol=1)")
    project.porter("save", "--reason", "coarse\nkernel")
    return project


def manual(project, name="test_a.py"):
    return project.root / f"patches/test/{name}.manual.diff"


def record(project, name="test_a.py"):
    return (project.root / f"patches/test/{name}.conflicts.json").read_text()


def headings(project, name="test_a.py"):
    lines = manual(project, name).read_text().splitlines()
    return [line.rpartition("@@ ")[2] for line in lines if line.startswith("@@")]


def text(project, name="test_a.py"):
    return project.generated(name).read_text()


def snapshot(project):
    return {path: path.read_bytes() for path in project.root.rglob("*") if path.is_file()}


def clone(project, tmp_path):
    other = type(project)(tmp_path / "clone")
    shutil.copy(project.root / "porter.toml", other.root)
    shutil.copytree(project.root / "patches", other.root / "patches")
    other.porter("sync")
    return other


def pull(project, other):
    shutil.rmtree(project.root / "patches")
    shutil.copytree(other.root / "patches", project.root / "patches")


def test_each_hunk_has_its_test_and_its_own_reason(edited):
    edited.edit("test_a.py", "zeros(2", "zeros(4")
    edited.edit("test_a.py", "ones(1", "ones(3")
    assert "edited     test/test_a.py" in edited.porter("status")
    edited.porter("save", "test_a.py", "--reason", "sizes")
    assert headings(edited) == [
        "TestA::test_one # sizes",
        "TestA::test_one # coarse kernel",
        "TestA::test_two # sizes",
    ]
    assert edited.porter("status") == "2 files current, 1 with hand edits.\n"


def test_taking_the_last_edit_back_removes_the_manual_diff(edited):
    edited.edit("test_a.py", ", atol=1", "")
    edited.porter("save", "--reason", "mended")
    assert not manual(edited).exists()


def test_an_editors_line_ends_and_byte_order_mark_are_no_edit(edited):
    wanted = text(edited).replace("x - 1", "x - 2")
    edited.generated("test_a.py").write_text(wanted, encoding="utf-8-sig", newline="\r\n")
    edited.porter("save", "--reason", "two")
    assert headings(edited) == ["TestA::test_one # coarse kernel", "TestA::test_two # two"]
    assert edited.generated("test_a.py").read_bytes() == wanted.encode()


@pytest.mark.parametrize("content", ["def test_npu():\n    assert npu\n", ""])
def test_a_new_file_is_listed_stored_and_never_pruned(edited, tmp_path, content):
    edited.generated("test_npu.py").write_text(content)
    edited.porter("regen", "--force")
    assert "new        test/test_npu.py" in edited.porter("status")
    edited.porter("save", "--reason", "NPU only")
    assert "new file mode" in manual(edited, "test_npu.py").read_text()
    other = clone(edited, tmp_path)
    other.porter("regen")
    assert text(other, "test_npu.py") == content


@pytest.mark.parametrize(
    "line, code, message", [("<<<<<<< ours", 1, "conflict markers"), ("y = (", 2, "not compile")]
)
def test_save_refuses_a_broken_file(edited, line, code, message):
    edited.edit("test_a.py", "        y = x - 1", line)
    before = snapshot(edited)
    assert message in edited.porter("save", "--reason", "oops", code=code)
    assert snapshot(edited) == before


def test_saving_after_a_pull_merges_and_never_reverts(edited, tmp_path):
    other = clone(edited, tmp_path)
    other.porter("apply", "--all")
    other.edit("test_a.py", "x - 1", "x - 5")
    other.porter("save", "--reason", "theirs")
    pull(edited, other)
    assert "older than its diffs" in edited.porter("test", code=2)
    assert edited.porter("save", "--reason", "none") == "There are no unsaved edits.\n"
    edited.edit("test_a.py", "ones(1", "ones(3")
    edited.porter("save", "--reason", "mine")
    assert "x - 5" in text(edited) and "ones(3" in text(edited)
    assert headings(edited)[::2] == ["TestA::test_one # mine", "TestA::test_two # theirs"]


def test_a_clash_after_a_pull_is_shown_and_can_be_saved_once_resolved(edited, tmp_path):
    other = clone(edited, tmp_path)
    other.porter("apply", "--all")
    other.edit("test_a.py", "x - 1", "x - 5")
    other.porter("save", "--reason", "theirs")
    pull(edited, other)
    edited.edit("test_a.py", "x - 1", "x - 6")
    edited.porter("save", "--reason", "mine", code=1)
    assert manual(edited).read_bytes() == manual(other).read_bytes()
    assert "x - 5" in text(edited) and "x - 6" in text(edited)
    assert "conflict" in edited.porter("status", code=1)
    edited.generated("test_a.py").write_text(text(other).replace("x - 5", "x - 11"))
    edited.porter("save", "--reason", "both")
    assert "+        y = x - 11" in manual(edited).read_text()


def repository(project):
    """Commit the workspace on `main`, and return a function that runs git in it."""

    project.git("init", "-qb", "main")
    project.commit()
    return project.git


@pytest.mark.parametrize(
    "into, change",
    [
        ("removed", "another edit"),
        ("changed", "new upstream"),
        ("removed", "resolved conflict"),
        ("changed", "resolved conflict"),
    ],
)
def test_an_edit_that_one_branch_removed_stays_removed(edited, into, change):
    git = repository(edited)
    git("checkout", "-qb", "removed")
    edited.edit("test_a.py", ", atol=1", "")
    edited.porter("save", "--reason", "fixed")
    git("commit", "-qam", "removed")
    git("checkout", "-qb", "changed", "main")
    edited.porter("apply", "--all")
    if change == "another edit":
        edited.edit("test_a.py", "x - 1", "x - 5")
        edited.porter("save", "--reason", "five")
    else:
        is_clean = change == "new upstream"
        new = TEST.replace("x - 1", "x - 5")
        edited.upstream({"test_a.py": new if is_clean else new.replace("(y, 2)", "(y, 3)")})
        edited.porter("regen", code=int(not is_clean))
        edited.porter("resolve", "--all", "--mine", "--reason", "ours")
    git("add", ".")
    git("commit", "-qm", "changed")
    git("checkout", "-q", into)
    git("merge", "changed" if into == "removed" else "removed", code=1)
    assert "porter regen test_a.py" in edited.porter("status", code=1)
    edited.porter("regen")
    assert "atol" not in text(edited) and "x - 5" in text(edited)
    assert edited.porter("status").startswith("2 files current")
    assert "atol" not in (manual(edited).read_text() if manual(edited).exists() else "")


@pytest.mark.parametrize("clash", [False, True])
def test_two_branches_that_edited_one_file_are_merged_by_regen(edited, clash):
    git = repository(edited)
    mine = ("x - 1", "x - 6") if clash else ("ones(1", "ones(3")
    for branch, edits in ("theirs", [("x - 1", "x - 5"), (", atol=1", "")]), ("mine", [mine]):
        git("checkout", "-qb", branch, "main")
        edited.porter("apply", "--all")
        for old, new in edits:
            edited.edit("test_a.py", old, new)
        edited.porter("save", "--reason", branch)
        git("commit", "-qam", branch)
    git("merge", "theirs", code=1)
    assert "porter regen test_a.py" in edited.porter("status", code=1)
    edited.porter("regen", code=int(clash))
    assert mine[1] in text(edited) and "x - 5" in text(edited) and "atol" not in text(edited)
    if clash:
        assert "conflict   test/test_a.py" in edited.porter("status", code=1)
    else:
        assert headings(edited) == ["TestA::test_one # mine", "TestA::test_two # theirs"]


def test_unsaved_edits_are_overwritten_only_by_force_and_then_kept(edited):
    edited.edit("test_a.py", "x - 1", "x - 9")
    assert "porter save" in edited.porter("apply", "--all", code=1)
    edited.porter("regen")
    edited.upstream({"test_a.py": TEST + "# more\n"})
    edited.porter("regen", code=1)
    assert "x - 9" in text(edited)
    copy = edited.porter("regen", "--force").partition(" kept in ")[2].split()[0]
    assert "x - 9" in (edited.root / copy).read_text() and "x - 9" not in text(edited)


def test_edits_made_before_a_sync_can_be_saved_after_it(edited):
    edited.edit("test_a.py", "x - 1", "x - 9")
    edited.edit("test_b.py", "x - 1", "x - 8")
    more = TEST + "# more\n"
    edited.upstream({"test_a.py": more, "test_b.py": more.replace("TestA", "TestB")})
    edited.porter("save", "--reason", "late")
    edited.porter("regen")
    assert "x - 9" in text(edited) and "x - 8" in text(edited, "test_b.py")
    assert text(edited).endswith("# more\n") and text(edited, "test_b.py").endswith("# more\n")


def test_check_writes_nothing_and_regen_carries_the_edit(edited):
    edited.upstream({"test_a.py": TEST.replace("x + 1", "1 + x")})
    before = snapshot(edited)
    assert "test_a.py: stale" in edited.porter("regen", "patches/", "--check", code=1)
    assert snapshot(edited) == before
    assert "porter regen" in edited.porter("apply", "test_a.py", code=1)
    edited.porter("regen", "patches/")
    assert "1 + x\n        self.assertEqual(y, 2, atol=1)" in text(edited)
    assert headings(edited) == ["TestA::test_one # coarse kernel"]
    edited.porter("regen", "--check")


def test_a_conflict_is_on_record_until_save_resolves_it(edited):
    new = TEST.replace("(y, 2)", "(y, 3)")
    edited.upstream({"test_a.py": new, "test_b.py": new})
    for _ in range(2):
        assert "conflict: the edit in TestA::test_one" in edited.porter("regen", code=1)
    assert record(edited).count("atol=1") == 1 and "(y, 3)" in text(edited, "test_b.py")
    assert "conflict   test/test_a.py" in edited.porter("status", code=1)
    resolved = text(edited, "test_b.py").replace("(y, 3)", "(y, 3, atol=1)")
    edited.generated("test_a.py").write_text(resolved)
    edited.porter("regen", code=1)
    edited.porter("save", "--reason", "now three")
    assert headings(edited) == ["TestA::test_one # coarse kernel; now three"]
    edited.porter("regen", "--check")
    assert text(edited) == resolved


def test_an_edit_that_a_rule_now_makes_is_dropped_and_named(edited):
    edited.edit("test_b.py", "torch.zeros", "torch.empty")
    edited.porter("save", "--reason", "empty")
    edited.configure('[renames]\n"torch.zeros" = "torch.empty"')
    assert "dropped the edit in TestB::test_two (empty)" in edited.porter("regen")
    assert not manual(edited, "test_b.py").exists()


@pytest.mark.parametrize("fresh", [False, True])
def test_edits_follow_a_renamed_file(edited, tmp_path, fresh):
    edited.upstream({"test_a.py": None, "nn/test_moved.py": "# moved\n" + TEST})
    project = clone(edited, tmp_path) if fresh else edited
    assert "test/test_a.py is now test/nn/test_moved.py" in project.porter("regen")
    assert "atol=1" in text(project, "nn/test_moved.py")
    assert not manual(project).exists() and not project.generated("test_a.py").exists()
    project.porter("regen", "--check")


def test_a_conflict_in_a_renamed_file_is_resolved_under_the_new_name(edited):
    edited.upstream({"test_a.py": None, "test_moved.py": TEST.replace("(y, 2)", "(y, 3)")})
    edited.porter("regen", code=1)
    resolved = text(edited, "test_b.py").replace("TestB", "TestA").replace("y, 2", "y, 3, atol=1")
    edited.generated("test_moved.py").write_text(resolved)
    edited.porter("save", "--reason", "three")
    assert "atol=1" in manual(edited, "test_moved.py").read_text() and not manual(edited).exists()
    edited.porter("status")


def test_many_files_that_look_alike_are_renamed_at_once(project):
    files = {f"test_{n}.py": TEST + f"\n\nNUMBER = {n}\n" for n in range(60)}
    project.upstream(files)
    project.porter("apply", "--all")
    for name in files:
        project.edit(name, "(y, 2)", f"(y, 2, msg='{name}')")
    project.porter("save", "--reason", "named")
    moved = {f"new/test_of_{name}": content for name, content in files.items()}
    project.upstream(dict.fromkeys(files) | moved)
    project.porter("regen")
    assert all(f"'{name}'" in text(project, f"new/test_of_{name}") for name in files)


@pytest.mark.parametrize(
    "name",
    [
        "upstream_tests/test/test_a.py",
        "patches/test/test_a.py.manual.diff",
        "generated/test/test_a.py",
    ],
)
def test_a_file_that_cannot_be_read_does_not_stop_the_others(edited, name):
    edited.edit("test_b.py", "x - 1", "x - 9")
    edited.porter("save", "--reason", "nine")
    more = TEST + "# more\n"
    edited.upstream({"test_a.py": more, "test_b.py": more.replace("TestA", "TestB")})
    file = edited.root / name
    content = file.read_bytes()
    file.unlink()
    file.symlink_to(file.name)  # unlike permissions, a link to itself stops root too
    assert f"{name} cannot be read" in edited.porter("regen", code=2)
    assert "x - 9" in text(edited, "test_b.py") and "# more" in text(edited, "test_b.py")
    file.unlink()
    file.write_bytes(content)
    edited.porter("regen")
    assert "atol=1" in text(edited) and "# more" in text(edited)


@pytest.mark.parametrize("keep", [False, True])
def test_the_edits_of_a_deleted_file_wait_for_a_decision(edited, keep):
    edited.upstream({"test_a.py": None})  # test_b.py is all but the same, and is not its new name
    assert "upstream no longer has this file" in edited.porter("regen", code=1)
    assert "atol=1" in text(edited) and "atol=1" in record(edited)
    if keep:
        edited.generated("test_a.py").write_text("kept = True\n")
    else:
        edited.generated("test_a.py").unlink()
    edited.porter("save", "--reason", "decided")
    edited.porter("status")
    assert manual(edited).exists() == keep
    assert not (edited.root / "patches/test/test_a.py.diff").exists()


def test_a_fresh_clone_without_the_old_upstream_needs_exact_context(edited, tmp_path):
    edited.upstream({"test_a.py": "# new\n" + TEST})
    other = clone(edited, tmp_path / "shifted")
    other.porter("regen")
    assert "atol=1" in text(other)
    edited.upstream({"test_a.py": TEST.replace("x + 1", "1 + x")})
    other = clone(edited, tmp_path / "changed")
    assert "the old upstream is not here" in other.porter("regen", code=1)


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_clone_that_moves_the_pin_at_once_still_gets_the_old_upstream(edited, by_hand):
    def commit(tag):
        identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
        for arguments in ("init", "-q"), ("add", "."), ("commit", "-qm", tag), ("tag", tag):
            edited.run("git", *identity, *arguments, cwd=edited.origin)

    commit("v1")
    edited.porter("sync", "--ref", "v1")
    (edited.origin / "test/test_a.py").write_text(TEST.replace("x + 1", "1 + x"))
    commit("v2")
    edited.run("rm", "-r", "generated", "upstream_tests", ".porter")
    toml = edited.root / "porter.toml"
    if by_hand:
        toml.write_text(toml.read_text().replace('ref = "v1"', 'ref = "v2"'))
    edited.porter("sync", *([] if by_hand else ["--ref", "v2"]))
    edited.porter("regen")
    assert "1 + x\n        self.assertEqual(y, 2, atol=1)" in text(edited)


@pytest.mark.parametrize("name", ["test_a.py.diff", "test_a.py.manual.diff"])
def test_a_damaged_diff_is_refused_by_every_command(edited, name):
    diff = edited.root / "patches/test" / name
    diff.write_bytes(diff.read_bytes().replace(b"\n+        ", b"\n+        not "))
    damaged = diff.read_bytes()
    for command, code in (["apply", "--all"], 2), (["regen"], 2), (["status"], 1):
        assert f"{name} is damaged" in edited.porter(*command, code=code)
    assert diff.read_bytes() == damaged and "atol=1" in text(edited)


def test_a_workspace_checked_out_with_crlf_works(edited):
    wanted = text(edited)
    for path in snapshot(edited):
        if ".porter" not in path.parts:
            path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert edited.porter("status") == "2 files current, 1 with hand edits.\n"
    edited.porter("regen", "--check")
    edited.porter("apply", "--all")
    assert edited.generated("test_a.py").read_bytes() == wanted.encode()


def test_a_full_disk_loses_nothing(edited):
    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))

    edited.edit("test_a.py", "x - 1", "x - 9")
    assert "too large" in edited.porter("save", "--reason", "nine", code=2, preexec_fn=fill_disk)
    edited.porter("save", "--reason", "nine")
    edited.upstream({"test_a.py": TEST + "# more\n"})
    edited.porter("regen", code=2, preexec_fn=fill_disk)
    edited.porter("regen")
    assert headings(edited) == ["TestA::test_one # coarse kernel", "TestA::test_two # nine"]


def test_commands_started_at_once_take_turns(edited):
    edited.edit("test_a.py", "x - 1", "x - 9")
    edited.upstream({"test_a.py": TEST + "# more\n"})
    commands = [["save", "--reason", "nine"], ["regen"], ["apply", "--all"]] * 2
    running = [
        subprocess.Popen([sys.executable, "-m", "porter", *command], cwd=edited.root)
        for command in commands
    ]
    assert {process.wait() for process in running} <= {0, 1}
    edited.porter("regen")
    assert headings(edited) == ["TestA::test_one # coarse kernel", "TestA::test_two # nine"]
