"""The Markdown summary, and what it says a branch has changed."""

import os
import re
import shutil
from dataclasses import replace
from pathlib import Path

import review_branch
from markdown_it import MarkdownIt
from review_branch import GIT, commit

from porter.checks.findings import Finding
from porter.patching.edits import Edit
from porter.report import model
from porter.report.edit_changes import edit_changes
from porter.report.gather import gather
from porter.report.markdown import as_markdown
from porter.results.junit import to_xml
from porter.results.outcomes import Place, Result, Run
from porter.workspace.layout import Workspace
from porter.workspace.stored_diffs import StoredFile

SOURCE = """
    import torch


    def test_open():
        lane = torch.ones(2, device="cuda")
        assert lane.sum() == 2
"""


def summary(project, *arguments, **options):
    return project.porter("report", "--markdown", "-", *arguments, **options)


def sections(markdown):
    """The text under each heading."""
    return dict(part.split("\n", 1) for part in markdown.split("\n### ")[1:])


def test_a_branch_is_shown_as_its_own_changes(project):
    review_branch.build(project)
    said = summary(project, "--base", "main")
    assert said.startswith("## Ported tests: blocked by 2 findings and 3 failed tests")
    assert "in files that this branch changes:** 0 of 3" in said
    parts = sections(said)
    new, _, old = parts["2 new findings"].partition("1 finding from before this branch")
    assert re.search(r"lost-test.*test_close.*from the hand edit `` Tidied", new)
    assert "accepted: `Checked elsewhere`" in new and "test_old" in old
    assert 'test_wide` `@unittest.skip("Too wide")`' in parts["Tests newly skipped"]
    assert "`xfail | dtype | No doubles` to `skip | dtype | No doubles`" in parts["Known failures"]
    assert "test_merge" in parts["Resolved findings"]
    edits = parts["Hand edits: 3 added, 1 changed, 1 removed"]
    assert edits.count("-    def test_close(self):") == 1 and "test_old" not in edits
    assert re.search(r"\n-.*1e-4\)\n\+.*1e-2\)\n", edits)
    assert "\n+        self.assertEqual(lanes.sum(), 4)\n" in edits
    assert (
        "<details><summary><code>test/test_later.py</code>: newly" in parts["Rule output: 1 file"]
    )
    assert "owner: <code>torch_npu</code>" in parts["3 failed tests, with 2 causes"]

    commit(project)
    assert list(sections(summary(project, "--base", "HEAD"))) == ["3 failed tests, with 2 causes"]


def test_the_base_is_where_the_branch_left_it(project):
    project.upstream({f"test_{name}.py": SOURCE for name in ("new", "same", "later")})
    project.porter("apply", "test_same.py")
    assert "needs a git repository" in summary(project, "--base", "main", code=2)
    commit(project, project.root.parent)  # the workspace is a folder of the repository
    project.run(*GIT, "branch", "work")
    project.porter("apply", "test_later.py")
    commit(project, project.root.parent)
    project.run(*GIT, "checkout", "-q", "work")
    project.porter("apply", "test_new.py")

    output = sections(summary(project, "--base", "main"))["Rule output: 1 file"]
    assert "test/test_new.py</code>: newly ported" in output
    assert '\n+    lane = torch.ones(2, device="npu")\n' in output
    for ref in "mian", "--output=x":
        assert f"there is no commit `{ref}`" in summary(project, f"--base={ref}", code=2)


def test_skips_and_reasons_that_change(project):
    guarded = """
        '''A string of
        several
        lines.'''
        import unittest

        import torch
        from torch.testing._internal.common_cuda import TEST_CUDA


        class TestA(unittest.TestCase):
            @unittest.skipIf(not TEST_CUDA, "no CUDA")
            def test_guarded(self):
                torch.ones(1).cuda()

            def test_tuned(self):
                torch.cuda.tunable.enable()

            def test_inside(self):
                torch.ones(2)
    """
    project.upstream({"test_a.py": guarded, "test_b.py": guarded})
    project.porter("apply", "test_a.py")
    project.edit("test_a.py", "torch.ones(2)", "self.skipTest('Later')")
    project.porter("save", "--reason", "Not yet")
    commit(project)
    project.porter("apply", "test_b.py")
    project.edit("test_a.py", "self.skipTest('Later')", "torch.ones(2)")
    project.edit("test_a.py", "not npu_support.TEST_NPU", "True")
    project.porter("save", "--reason", "Never")

    parts = sections(summary(project, "--base", "HEAD"))
    skipped = re.findall(r"- `test/(\S+)` .* by `(.*)`", parts["Tests newly skipped"])
    # The guard that the rules reworded in test_b.py is no new skip.
    assert skipped == [
        ("test_a.py::TestA::test_guarded", "hand edit: Never"),
        ("test_b.py::TestA::test_tuned", "the rules"),
    ]
    assert re.findall(r"::(\w+)`", parts["Skips removed"]) == ["test_inside"]


def test_a_skip_that_a_deleted_test_leaves_behind(project):
    guard = '@unittest.skipIf(SLOW, "slow")\n'
    tests = [f"def test_{n}():\n    assert f({n})\n\n\n" for n in range(4)]
    source = f"import unittest\n\n{guard}{tests[0]}{guard}{tests[1]}{guard}{tests[2]}{tests[3]}"
    project.upstream({"test_a.py": source})
    project.porter("apply", "--all")
    commit(project)
    for gone in tests[0], tests[2]:
        project.edit("test_a.py", gone, "")
    project.porter("save", "--reason", "Deleted")
    skipped = sections(summary(project, "--base", "HEAD"))["Tests newly skipped"]
    assert re.findall(r"::(\w+)` .* by `(.*)`", skipped) == [("test_3", "hand edit: Deleted")]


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
    shutil.rmtree(project.root / ".porter")  # it has kept the old pin
    assert "cannot be compared\n\n- `test/test_a.py`" in summary(project, "--base", "HEAD")


def test_results_of_shards_are_merged_and_a_bad_file_is_named(project):
    project.upstream({"test_a.py": "x = 1\n"})
    for shard, inside in ("one", ""), ("two", '<failure message="Off by one"/>'):
        case = f'<testcase classname="test.test_a.TestA" name="test_{shard}">{inside}</testcase>'
        (project.root / f"{shard}.xml").write_text(f"<testsuite>{case}</testsuite>")
    said = summary(project, "--results", "one.xml", "--results", "two.xml")
    assert "1 passed" in said and "1 test: <code>Off by one</code>" in said
    assert "```sh\nporter test test/test_a.py::TestA::test_two\n```" in said
    (project.root / "two.xml").write_text("<testsuite>\n<oops")
    assert "two.xml:2" in summary(project, "--results", "two.xml", code=2)


def test_a_run_that_lacks_a_shard_is_not_green(project):
    project.upstream({"test_a.py": "x = 1\n"})
    for shard in 1, 2:
        run = Run([Result("test/test_a.py", f"test_{shard}", "passed")], {"shard": f"{shard}/2"})
        (project.root / f"{shard}.xml").write_bytes(to_xml(run))
    said = summary(project, "--results", "1.xml")
    assert "blocked by an unfinished test run" in said and "shards are missing: 2/2" in said
    assert "nothing blocks" in summary(project, "--results", "1.xml", "--results", "2.xml")


def test_a_finding_in_a_file_that_the_branch_leaves_is_new_only_if_its_setting_changed(project):
    project.upstream({"test_a.py": SOURCE, "test_b.py": SOURCE})
    project.porter("apply", "--all")
    project.edit("test_a.py", "assert lane.sum() == 2", "pass")
    project.porter("save", "--reason", "Later")
    commit(project)
    project.configure('[rules_off]\n"test_b.py" = ["devices"]')
    new, _, old = summary(project, "--base", "HEAD").partition("1 finding from before")
    assert "1 new finding\n\n- **stale-diff**" in new and "**lost-assertion**" in old
    assert "Added: `rules_off.test_b.py`" in old


def test_what_only_looks_changed_or_resolved_is_not_listed(project):
    project.upstream({"test_a.py": SOURCE, "test_b.py": SOURCE})
    project.porter("apply", "--all")
    project.edit("test_a.py", "assert lane.sum() == 2", "pass")
    project.porter("save", "--reason", "Later")
    commit(project)
    project.edit("test_a.py", "pass", "pass (")
    said = summary(project, "--base", "HEAD")
    assert "**syntax-error**" in said and "Resolved" not in said

    ruled, final = b"def test_a():\n    a\n    b\n", b"def test_a():\n    c\n    d\n"
    whole = [Edit(1, 3, (b"    c\n", b"    d\n"), "test_a", "Why")]
    halves = [
        Edit(at, at + 1, (line,), "test_a", "Why") for at, line in enumerate(whole[0].lines, 1)
    ]
    base, branch = (StoredFile(ruled, ruled, final, edits) for edits in (halves, whole))
    assert list(edit_changes("test/test_a.py", base, branch)) == []

    # Among equal lines, the diff of the two files is not where the edit is.
    ruled = b"a\n" * 9
    base, branch = (
        StoredFile(ruled, ruled, ruled),
        StoredFile(ruled, ruled, ruled[2:], [Edit(3, 4, ())]),
    )
    assert [change.status for change in edit_changes("test/a.py", base, branch)] == ["added"]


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


def test_only_a_failure_that_the_next_run_would_excuse_stops_blocking(project):
    project.upstream({"test_a.py": "x = 1\n"})
    cases = {
        "skipped": ("skip", "ValueError: bad", ""),
        "expected": ("xfail", "ValueError: bad", ""),
        "crashed": ("xfail", "The process crashed", ""),
        "passes": ("xfail", "A known failure now passes", ""),
        "asked": ("skip", "ValueError: bad", "porter test --porter-run-known"),
    }
    results = [Result("test/test_a.py", "test_ok", "passed", place=Place("npu"), patches=("rng",))]
    with open(project.root / "known_failures.txt", "w") as known:
        for name, (action, message, rerun) in cases.items():
            print(f"test/test_a.py::test_{name} | simulator | {action} | other | Why", file=known)
            failure = Result("test/test_a.py", f"test_{name}", "failed", message, rerun=rerun)
            results.append(replace(failure, place=Place("sim")))
    (project.root / "run.xml").write_bytes(to_xml(Run(results)))
    said = summary(project, "--results", "run.xml")
    assert set(re.findall(r"- `test/test_a.py::test_(\w+)", said)) == {"crashed", "passes", "asked"}
    assert "which now covers 2 failed tests" in said
    assert "**Test results on hardware:** 1 passed on the device\n" in said
    assert "not on hardware:** 2 skipped or failed as a known failure, 3 failed\n" in said
    assert "**Ran through a patch to torch_npu:** `rng` (1 test)" in said


def report_with(text):
    """A report of a branch with this text wherever users' text can be."""
    spans = [model.Span(1, 1, [text], None), model.Span(2, 2, [text], [text, "````"])]
    edit = model.ShownEdit(text, 1, text, text, spans)
    finding = Finding(text, 1, "lost-test", text, text, text, 1, text)
    origin = model.Origin("hand edit", text, 1)
    located = model.LocatedFinding(finding, text, origins=[origin], is_new=True)
    row, detail = model.ResultRow(text, text, text), model.ResultDetail(*[text] * 8)
    entry = model.ListChange("changed", text, text, text, text)
    branch = model.BranchChanges(
        base=text,
        commit="0",
        resolved=[located],
        edits=[model.EditChange("changed", edit, text)],
        skips=[model.SkipChange("added", text, 1, text, text, text)],
        known_failures=[entry],
        rule_output=[model.FileChange(text, "Newly ported", [], 1, 1, spans, 0)],
        not_compared={text: text},
    )
    results = [model.ResultGroup("0", "failed", "other", text, text, [row], [detail])]
    return model.Report({text: text}, [text], [located], results, branch)


def test_users_text_stays_text(monkeypatch):
    for name in "GITHUB_SERVER_URL", "GITHUB_REPOSITORY", "GITHUB_SHA":
        monkeypatch.setenv(name, "https://example.com")
    hostile = "`` ` ``` </details><img src=x> [a](http://example.com) **b** | \\\r\n\n# c\n```"

    def tags(text):
        markdown = as_markdown(report_with(text), Path.cwd()).decode()
        return re.findall(r"<(/?\w+)", MarkdownIt("commonmark").render(markdown))

    assert tags(hostile) == tags("a")


def test_it_fits_in_a_comment_and_says_what_was_left_out():
    spans = [model.Span(1, 1, [], ["\N{SNOWMAN}" * 300])]
    edits = [model.ShownEdit(f"test/{n}.py", 1, "test_a", "Why", spans) for n in range(500)]
    text = as_markdown(model.Report(edits=edits), Path.cwd())
    shown = text.count(b"</details>")
    assert len(text) < 65_536 and shown == text.count(b"<details") > 30
    assert f"{500 - shown} more sections did not fit".encode() in text


def test_each_finding_shows_its_own_lines_and_cause(project, tmp_path):
    guarded = "from torch.testing._internal.common_cuda import SM90OrLater\n\nif SM90OrLater:\n"
    project.upstream(
        {
            "test_guard.py": guarded + "\n    def test_a():\n        pass\n",
            "test_name.py": "import os\n" + "\n" * 40 + "\ndef test_a(x):\n    x.cuda(os)\n",
            **{f"test_{name}.py": SOURCE for name in ("unsaved", "stale", "damaged", "imported")},
        }
    )
    project.porter("apply", "--all")
    project.edit("test_name.py", "import os\n", "")
    project.porter("save", "--reason", "Unused")
    hunk = "@@ -5,2 +5,2 @@\n     other = 1\n-    assert other == 1\n+    assert other == 2\n"
    patch = tmp_path / "old.patch"
    patch.write_text(f"--- a/test/test_imported.py\n+++ b/test/test_imported.py\n{hunk}")
    project.porter("import", patch, code=1)
    project.edit("test_unsaved.py", "assert lane.sum() == 2", "pass")
    project.configure('[rules_off]\n"test_stale.py" = ["devices"]')
    diff = project.root / "patches/test/test_damaged.py.diff"
    diff.write_text(diff.read_text() + "a stray line\n")

    shown = {}
    for each in gather(Workspace(project.root), Run(), None).findings:
        lines = [line.strip() for span in each.spans for line in span.before + (span.after or [])]
        origins = [(origin.kind, origin.name, origin.certain) for origin in each.origins or ()]
        shown[each.finding.file, each.finding.finding] = lines, origins

    def check(file, kind, line, origins):
        lines, found = shown[f"test/test_{file}.py", kind]
        assert line in lines and found == origins

    check("guard", "leftover-guard", "if SM90OrLater:", [("rule", "hidden-code", True)])
    check("name", "undefined-name", "import os", [("hand edit", "Unused", False)])
    check("unsaved", "lost-assertion", "assert lane.sum() == 2", [("unsaved edit", "", True)])
    check("stale", "stale-diff", 'lane = torch.ones(2, device="cuda")', [])
    check("damaged", "damaged-diff", "a stray line", [])
    check("imported", "conflict-marker", "assert other == 2", [])


def test_the_markers_of_a_conflict_do_not_move_the_lines_of_another_finding(project):
    source = "def test_a():\n    first = 1\n\n\ndef test_b():\n    f()\n    assert f() == 1\n"
    project.upstream({"test_a.py": source})
    project.porter("apply", "--all")
    project.edit("test_a.py", "first = 1", "first = 2")
    project.edit("test_a.py", "assert f() == 1", "pass")
    project.porter("save", "--reason", "Both")
    project.upstream({"test_a.py": source.replace("first = 1", "first = 3")})
    project.porter("regen", code=1)
    _conflict, lost = gather(Workspace(project.root), Run(), None).findings
    changed = [span for span in lost.spans if span.after is not None]
    assert changed == [model.Span(7, 7, ["    assert f() == 1"], ["    pass"])]


def test_two_conflicts_with_the_same_description_each_show_their_own_lines(project):
    source = "def test_a():\n    first = 1\n" + "    pass\n" * 9 + "    second = 1\n"
    project.upstream({"test_a.py": source})
    project.porter("apply", "--all")
    project.edit("test_a.py", "first = 1", "first = 2")
    project.edit("test_a.py", "second = 1", "second = 2")
    project.porter("save", "--reason", "Both")
    project.upstream({"test_a.py": source.replace("= 1", "= 3")})
    project.porter("regen", code=1)
    one, other = gather(Workspace(project.root), Run(), None).findings
    assert one.finding.cause == other.finding.cause
    added = [[line for span in each.spans for line in span.after or ()] for each in (one, other)]
    assert added == [["    first = 2"], ["    second = 2"]]
