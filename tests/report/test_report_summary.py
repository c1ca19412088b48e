"""The Markdown summary, and what it says a branch has changed."""

import os
import shutil

from markdown_it import MarkdownIt

from porter.checks.findings import Finding
from porter.report.markdown import as_markdown
from porter.report.model import File, Folder, Group, Hunk, Report

SOURCE = """
    import torch


    def test_open():
        lane = torch.ones(2, device="cuda")
        assert lane.sum() == 2
"""
GIT = ("git", "-c", "user.name=t", "-c", "user.email=t@example.com")


def commit(project, folder):
    for words in ("init", "-qb", "main"), ("add", "."), ("commit", "-qm", "Work"):
        project.run(*GIT, *words, cwd=folder)


def summary(project, *arguments, **options):
    return project.porter("report", "--markdown", "-", *arguments, **options)


def report_of(*files):
    return Report({}, [], "", False, Folder("all"), [], list(files))


def test_a_branch_is_shown_as_changes_to_the_tests(project):
    project.upstream({f"test_{name}.py": SOURCE for name in ("edited", "new", "same", "later")})
    project.porter("apply", "test_edited.py", "test_same.py")
    assert "needs a git repository" in summary(project, "--base", "main", code=2)
    commit(project, project.root.parent)  # the workspace is a folder of the repository
    project.run(*GIT, "checkout", "-qb", "work")
    # What lands on main after the branch has left it is not the branch's doing.
    project.run(*GIT, "checkout", "-q", "main")
    project.porter("apply", "test_later.py")
    commit(project, project.root.parent)
    project.run(*GIT, "checkout", "-q", "work")

    project.porter("apply", "test_new.py")
    project.edit("test_edited.py", "== 2", "== 2.0")
    project.porter("save", "test_edited.py", "--reason", "Sums are floats")
    changes = summary(project, "--base", "main").partition(
        "### 2 ported files changed since `main`"
    )[2]
    edited, new = changes.split("</details>")[:2]
    assert "test/test_edited.py</code>: changed, +1 -1" in edited
    assert "Hand edit: `Sums are floats`" in edited
    assert "@@ test_open @@" in edited
    assert "\n-    assert lane.sum() == 2\n+    assert lane.sum() == 2.0\n" in edited
    assert "test/test_new.py</code>: newly ported" in new
    assert '\n+    lane = torch.ones(2, device="npu")\n' in new

    for ref in "mian", "--output=x":
        assert f"there is no commit `{ref}`" in summary(project, f"--base={ref}", code=2)


def test_a_new_upstream_is_compared_with_the_old_pin(project):
    file = project.origin / "test" / "test_a.py"
    file.write_text('import torch\nx = torch.ones(2, device="cuda")\n')
    commit(project, project.origin)
    project.porter("init", "--upstream", project.origin.as_uri(), "--ref", "main")
    project.porter("sync")
    project.porter("apply", "--all")
    commit(project, project.root)
    file.write_text(file.read_text().replace("2", "3"))
    commit(project, project.origin)
    project.porter("sync", "--ref", "main")
    project.porter("regen")
    shutil.rmtree(project.root / ".porter")

    changed = '\n-x = torch.ones(2, device="npu")\n+x = torch.ones(3, device="npu")\n'
    assert changed in summary(project, "--base", "HEAD")
    shutil.rmtree(project.origin)
    assert "`test/test_a.py` cannot be compared" in summary(project, "--base", "HEAD")


def test_results_of_shards_are_merged_and_a_bad_file_is_named(project):
    project.upstream({"test_a.py": "x = 1\n"})
    for shard, inside in ("one", ""), ("two", '<failure message="Off by one"/>'):
        case = f'<testcase classname="test.test_a.TestA" name="test_{shard}">{inside}</testcase>'
        (project.root / f"{shard}.xml").write_text(f"<testsuite>{case}</testsuite>")
    said = summary(project, "--results", "one.xml", "--results", "two.xml")
    assert "1 passed" in said and "`test/test_a.py::TestA::test_two` `Off by one`" in said
    (project.root / "two.xml").write_text("<testsuite>\n<oops")
    assert "two.xml:2" in summary(project, "--results", "two.xml", code=2)


def test_results_from_before_an_edit_are_called_old(project):
    project.upstream({"test_a.py": SOURCE})
    project.porter("apply", "--all")
    results = project.root / ".porter" / "results.xml"
    results.write_text(
        '<testsuite><testcase classname="test.test_a" name="test_open"/></testsuite>'
    )
    assert "changed after these results" not in summary(project)
    os.utime(results, (0, 0))
    assert "1 diff changed after these results" in summary(project)


def test_users_text_stays_text():
    hostile = "`` ` ``` </details><img src=x> [a](http://example.com) **b** | \\\r\n# c\n```"
    file = File(
        f"test/{hostile}.py",
        hand_edits=[Hunk([("+", 1, hostile), (" ", 2, "````")], hostile, hostile)],
        findings=[Finding(hostile, 1, "lost-test", hostile, "")],
        results=[Group("failed", hostile, [hostile])],
    )
    harmless = File(
        "test/a.py",
        hand_edits=[Hunk([("+", 1, "a"), (" ", 2, "a")], "a", "a")],
        findings=[Finding("a", 1, "lost-test", "a", "")],
        results=[Group("failed", "a", ["a"])],
    )

    def tags(file):
        html = MarkdownIt("commonmark").render(as_markdown(report_of(file)).decode())
        return [piece.partition(">")[0] for piece in html.split("<")]

    assert tags(file) == tags(harmless)


def test_it_fits_in_a_comment_and_says_what_was_left_out():
    edit = Hunk([("+", 1, "x" * 900)], "test_a", "Why")
    text = as_markdown(report_of(*(File(f"test/{n}.py", [edit]) for n in range(500)))).decode()
    shown = text.count("</details>")
    assert len(text) < 65_536 and shown == text.count("<details") > 30
    assert f"{500 - shown} more sections did not fit" in text
