"""`porter import` and `porter export`, as a maintainer with a patch tree uses them."""

import re
import shutil
import subprocess
from pathlib import Path

from patch_kit import (
    CPU_ONLY,
    DEVICE,
    IMPORTS,
    SIZE,
    TOLERANCE,
    UPSTREAM,
    changed,
    contents,
    creation,
    diff,
    edited,
    manual,
    state,
    tree,
)

from porter.importing import boilerplate, redundant_edits


def test_each_patch_ends_as_boilerplate_a_rule_or_a_hand_edit(project):
    project.upstream(
        {"test_cpu.py": CPU_ONLY, "nn/test_rule.py": UPSTREAM, "test_hand.py": UPSTREAM}
    )
    folder = tree(
        project,
        {
            "test/test_cpu.py.patch": diff("test_cpu.py", CPU_ONLY, IMPORTS).replace("\n", "\r\n"),
            "test/nn/misnamed.diff": diff("nn/test_rule.py", UPSTREAM, IMPORTS, DEVICE),
            "test/test_hand.py.patch": diff("test_hand.py", UPSTREAM, IMPORTS, DEVICE, TOLERANCE),
            "test/test_npu.py.patch": creation("test_npu.py", "import torch_npu"),
            "torch/x.py.patch": diff("x.py", UPSTREAM, DEVICE, root="torch"),
            "readme.md": "- not a patch\n",
        },
    )
    output = project.porter("import", folder, "--lines")
    for line in (
        "test/test_cpu.py.patch: only boilerplate",
        "test/nn/misnamed.diff: covered by the rules",
        "test/test_hand.py.patch: 1 hand edit, in patches/test/test_hand.py.manual.diff",
        "torch/x.py.patch: not imported: torch/x.py is for torch itself",
        "8: boilerplate (import torch_npu.testing): +import torch_npu.testing",
        'rule (devices): +        x = torch.ones(2, device="npu")',
        "kept: -        self.assertEqual(y + y, 2 * y)",
        "5 patch files: 4 imported (2 with no manual diff, 2 with hand edits), 1 not imported.",
        "3 kept, 6 on the boilerplate list, 4 covered by a rule",
    ):
        assert line in output
    stored = manual(project, "test_hand.py")
    assert "@@ TestAdd::test_close # Imported from test/test_hand.py.patch" in stored
    assert changed(stored) == ["self.assertEqual(y + y, 2 * y, atol=1e-3, rtol=0)"]
    assert "import npu_support" in project.generated("test_cpu.py").read_text()
    assert "torch_npu.testing" not in project.generated("test_cpu.py").read_text()
    assert project.generated("test_npu.py").read_text() == "import torch_npu\n"

    once = state(project)
    assert "1 hand edit, already in" in project.porter("import", folder)
    assert state(project) == once
    project.porter("regen", "--check")


def test_a_refused_patch_leaves_no_trace_and_stops_no_other(project, tmp_path):
    names = ["test_good.py", "test_cut.py", "test_first.py"]
    project.upstream(dict.fromkeys([*names, "linked/test_x.py"], UPSTREAM))
    outside = tmp_path / "outside"
    outside.mkdir()
    (project.root / "generated" / "test").mkdir(parents=True)
    (project.root / "generated" / "test" / "linked").symlink_to(outside)
    cut = diff("test_cut.py", UPSTREAM, IMPORTS, SIZE)
    patches = {
        "good.patch": diff("test_good.py", UPSTREAM, SIZE),
        "cut.patch": cut[: cut.index("+        z")],
        "two.patch": diff("test_first.py", UPSTREAM, IMPORTS, SIZE)
        + cut[: cut.index("+        z")],
        "dots.patch": creation("../../../outside/x.py", "pass"),
        "link.patch": creation("linked/new.py", "pass"),
        "folder.patch": creation("test_good.py/new.py", "pass"),
    }
    output = project.porter("import", tree(project, patches), code=2)
    for refusal in (
        r"cut.patch:\d+: refused: .*cut short",
        r"two.patch:\d+: refused: .*cut short",
        r"dots.patch:2: refused: .*leaves the workspace",
        r"link.patch:1: refused: .*through a link",
        r"folder.patch:1: refused: .*cannot be a file",
    ):
        assert re.search(refusal, output), output
    assert {name.split(".")[0] for name in state(project)[0]} == {"test/test_good"}
    assert "test_first" not in state(project)[2]
    assert not list(outside.iterdir())


def test_hand_edits_and_unsaved_edits_are_never_overwritten(project):
    names = "test_beside.py", "test_same.py", "test_unsaved.py"
    project.upstream(dict.fromkeys(names, UPSTREAM))
    project.porter("apply", "--all")
    project.edit("test_beside.py", *SIZE)
    project.edit("test_same.py", "2 * y)", "y * 2)")
    project.generated("test_new.py").write_text("import os\n")
    project.porter("save", "--reason", "Mine")
    project.edit("test_unsaved.py", *SIZE)
    before = state(project)

    folder = tree(project, {f"{name}.patch": diff(name, UPSTREAM, TOLERANCE) for name in names})
    (folder / "new.patch").write_text(creation("test_new.py", "import sys"))
    output = project.porter("import", folder, code=1)
    assert "test/test_new.py, which exists with other content" in output
    assert "clashes with a hand edit that is already stored" in output
    assert "generated/test/test_unsaved.py has unsaved edits" in output
    patches, generated = state(project)[:2]
    assert all(patches[name] == old for name, old in before[0].items() if "beside" not in name)
    assert generated["test/test_unsaved.py"] == before[1]["test/test_unsaved.py"]
    assert b"y * 2)" in generated["test/test_same.py"]
    assert re.findall(r"@@ (Test.*)", manual(project, "test_beside.py")) == [
        "TestAdd::test_close # Imported from test_beside.py.patch",
        "TestAdd::test_empty # Mine",
    ]


def test_a_later_patch_builds_on_an_earlier_one(project):
    project.upstream({"test_a.py": UPSTREAM})
    first = diff("test_a.py", UPSTREAM, IMPORTS, TOLERANCE, SIZE)
    second = diff("test_a.py", edited(UPSTREAM, IMPORTS, TOLERANCE, SIZE), ("1e-3", "1e-2"))
    new = creation("test_new.py", "x = 1"), diff("test_new.py", "x = 1\n", ("1", "2"))
    folder = tree(project, {"1.patch": first + new[0], "2.patch": second + new[1]})
    project.porter("import", folder)
    once = state(project)
    assert changed(manual(project, "test_a.py")) == [
        "self.assertEqual(y + y, 2 * y, atol=1e-2, rtol=0)",
        "z = torch.empty(0, 4)",
    ]
    assert project.generated("test_new.py").read_text() == "x = 2\n"
    project.porter("import", folder)
    assert state(project) == once


def test_edits_carry_to_another_release_with_their_reasons(project, tmp_path):
    project.upstream({"test_a.py": UPSTREAM, "test_b.py": UPSTREAM, "test_c.py": UPSTREAM})
    project.porter("apply", "--all")
    for name in "test_a.py", "test_b.py":
        project.edit(name, *TOLERANCE)
        project.edit(name, *SIZE)
    project.porter("save", "--reason", "Lower precision")

    other = type(project)(tmp_path / "other")
    newer = edited(UPSTREAM, ("rand(3)", "rand(30)"), ("import unittest\n", "import os\n\n"))
    clash = edited(UPSTREAM, ("2 * y", "y.mul(2)"))
    other.upstream({"test_a.py": newer, "test_b.py": clash, "test_c.py": newer})
    output = other.porter("import", project.root / "patches", code=1)
    assert "test/test_c.py.diff: dropped: a generated diff" in output
    assert "1 with hand edits), 1 with conflicts, 3 dropped as generated." in output
    assert re.findall(r"@@ (Test.*)", manual(other, "test_a.py")) == [
        "TestAdd::test_close # Lower precision",
        "TestAdd::test_empty # Lower precision",
    ]
    assert "rand(30)" in other.generated("test_a.py").read_text()

    assert "test_b.py.manual.diff; 1 conflict in test/test_b.py" in output
    assert changed(manual(other, "test_b.py")) == ["z = torch.empty(0, 4)"]
    marked = other.generated("test_b.py").read_text()
    resolved = "        self.assertEqual(y + y, y.mul(2), atol=1e-3, rtol=0)\n"
    other.generated("test_b.py").write_text(re.sub(r"(?s)<{7}.*>{7}[^\n]*\n", resolved, marked))
    other.porter("save", "--reason", "Merged")
    assert "TestAdd::test_empty # Lower precision\n" in manual(other, "test_b.py")

    # With only patches/ to go by, the context must be exact; a damaged diff is refused.
    bare = tmp_path / "bare"
    shutil.copytree(project.root / "patches", bare)
    damaged = bare / "test" / "test_b.py.manual.diff"
    damaged.write_bytes(damaged.read_bytes()[:-40])
    third = type(project)(tmp_path / "third")
    third.upstream({"test_a.py": "import os\n" + UPSTREAM, "test_b.py": UPSTREAM})
    assert "refused: it is damaged" in third.porter("import", bare, code=2)
    assert changed(manual(third, "test_a.py")) == changed(manual(project, "test_a.py"))


def apply_in_a_loop(project, folder):
    """What the patches make of upstream, by an unquoted shell loop such as Ascend's."""
    checkout = project.root.parent / "checkout"
    shutil.rmtree(checkout, ignore_errors=True)
    shutil.copytree(project.origin, checkout)
    loop = 'for p in $(find "$1/test" -type f -name "*.patch" -o -name "*.diff" | sort); do '
    loop += 'patch -p1 --no-backup-if-mismatch -f < "$p" || exit 1; done'
    subprocess.run(["sh", "-c", loop, "-", folder], cwd=checkout, check=True)
    return contents(checkout)


def test_export_gives_generated_byte_for_byte(project, tmp_path):
    project.upstream(
        {
            "test_a.py": UPSTREAM,
            "nn/test café [1].py": UPSTREAM,
            "test_crlf.py": UPSTREAM.replace("\n", "\r\n").encode(),
            "test_open.py": b"# coding: gbk\nimport torch\nx = torch.ones(1).cuda()  # \xd6\xd0",
            "test_cpu.py": CPU_ONLY,
        }
    )
    project.porter("apply", "--all")
    project.edit("test_a.py", '"npu"', '"cuda"')  # undoes a rule, on purpose
    project.edit("test_cpu.py", *SIZE)
    project.generated("test_new.py").write_text("import torch_npu\n")
    project.generated("empty.py").touch()
    theirs = diff("x.py", UPSTREAM, SIZE, root="torch")
    folder = tree(project, {"torch/x.py.patch": theirs, "test/mine.patch": "hand-made"})
    assert "porter save" in project.porter("export", folder, code=2)
    project.porter("save", "--reason", "Needed")
    assert "mine.patch" in project.porter("export", folder, code=2)
    project.porter("export", folder, "--force")
    assert [p.read_text() for p in project.root.glob(".porter/**/mine.patch")] == ["hand-made"]
    assert (folder / "torch" / "x.py.patch").exists()
    assert apply_in_a_loop(project, folder) == contents(project.root / "generated")

    other = type(project)(tmp_path / "other")
    other.porter("init", "--upstream", project.origin)
    other.porter("sync")
    other.porter("import", folder)
    assert contents(other.root / "generated") == contents(project.root / "generated")

    project.edit("test_cpu.py", *reversed(SIZE))
    project.porter("save", "--reason", "Undone")
    assert "removed" in project.porter("export", folder)
    assert apply_in_a_loop(project, folder) == contents(project.root / "generated")
    assert "another folder" in project.porter("export", "patches", code=2)


def test_the_docs_publish_the_lists():
    page = (Path(__file__).parents[2] / "docs/reference/import.md").read_text()
    listed = re.search(r"```text\n(.*?)```", page, re.S)[1].splitlines()
    assert listed == [*boilerplate.STATEMENTS, boilerplate.BLANK]
    assert dict(re.findall(r"^\| `(\S+)` \| `(\S+)` \|$", page, re.M)) == redundant_edits.SPELLINGS
