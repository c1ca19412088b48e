"""A hunk that does not fit stays on record, in every clone, until someone deals with it."""

import json
import re
import shutil

from patch_kit import IMPORTS, SIZE, TOLERANCE, UPSTREAM, changed, diff, edited, manual, state, tree

TAIL = "\n\n\nclass TestMore(TestCase):\n" + "".join(
    f"    def test_{name}(self):\n        {name} = make_{name}()\n        first_{name}()\n"
    f"        second_{name}()\n        self.check({name})\n\n"
    for name in ("one", "gap", "two")
)
OLD = UPSTREAM.replace("\n\n\nif __name__", TAIL + "\nif __name__")
NEW = edited(OLD, ("make_one()", "build_one(1)"), ("check(two)", "verify(two)"))
ONE, TWO = ("make_one()", "make_one().npu()"), ("check(two)", "check(two, atol=1)")
BLOCK = r"(?ms)^<{7} [^\n]*%s.*?^={7}\n(.*?)^>{7}[^\n]*\n"


def record(project, name):
    path = project.root / "patches" / "test" / f"{name}.conflicts.json"
    return json.loads(path.read_text())["conflicts"]


def clone(project, folder):
    other = type(project)(folder)
    shutil.copy(project.root / "porter.toml", other.root)
    shutil.copytree(project.root / "patches", other.root / "patches")
    other.porter("sync")
    return other


def test_the_hunks_that_fit_go_in_and_the_others_stay_until_resolved(project, tmp_path):
    project.upstream({"test_a.py": NEW})
    folder = tree(project, {"test/test_a.py.patch": diff("test_a.py", OLD, TOLERANCE, ONE, TWO)})
    patch = folder / "test" / "test_a.py.patch"
    output = project.porter("import", patch, code=1)
    assert (
        "test/test_a.py.patch: 1 hand edit, in patches/test/test_a.py.manual.diff; 2 conf" in output
    )
    assert "conflict near TestMore::test_one" in output
    assert "conflict near TestMore::test_two" in output
    assert len(changed(manual(project, "test_a.py"))) == 1
    once = state(project)
    project.porter("import", folder, code=1)
    assert state(project) == once

    other = clone(project, tmp_path / "clone")
    assert other.porter("status", code=1).count("was not imported") == 2
    assert other.porter("check", code=1).count("was not imported") == 2
    assert "nothing was exported" in other.porter("export", tmp_path / "out", code=2)
    other.porter("apply", "--force", "test_a.py")
    other.porter("regen")
    marked = other.generated("test_a.py").read_text()
    assert marked == project.generated("test_a.py").read_text()
    assert re.search(BLOCK % "test_one", marked)[1] == "        one = build_one(1)\n"

    # One conflict is resolved by hand, and the markers of the other one stay.
    resolved = re.sub(BLOCK % "test_one", "        one = build_one(1).npu()\n", marked)
    other.generated("test_a.py").write_text(resolved)
    assert "closed 1 conflict" in other.porter("save", "--reason", "Renamed upstream")
    assert other.generated("test_a.py").read_text() == resolved
    assert "<<<<" not in manual(other, "test_a.py")
    assert "TestMore::test_one # Renamed upstream" in manual(other, "test_a.py")
    assert other.porter("status", code=1).count("was not imported") == 1

    # An edit between the markers is not thrown away.
    other.edit("test_a.py", "atol=1)", "atol=2)")
    assert "conflict markers" in other.porter("save", "--reason", "Half done", code=1)

    other.generated("test_a.py").write_text(re.sub(BLOCK % "test_two", r"\1", resolved))
    other.porter("save", "--reason", "Not needed")
    assert [each["closed"] for each in record(other, "test_a.py")] == [
        "Renamed upstream",
        "Not needed",
    ]
    assert "+        self.check(two, atol=1)" in record(other, "test_a.py")[1]["hunk"]
    assert "closed earlier: Not needed" in other.porter("import", folder)
    assert "closed earlier" in other.porter("import", folder / "test")  # under another name
    other.porter("status")

    # A teammate who pulls this gets rid of the markers with `apply`.
    shutil.copytree(other.root / "patches", project.root / "patches", dirs_exist_ok=True)
    assert "unwritten" in project.porter("status")
    project.porter("apply", "test_a.py")
    assert state(project)[1] == state(other)[1]


def test_a_missing_file_and_a_hunk_that_breaks_the_file_are_on_record(project):
    project.upstream({"test_a.py": OLD})
    patches = {
        "a.patch": diff("test_a.py", OLD, TOLERANCE, ("make_two()", "make_two(")),
        "gone.patch": diff("test_gone.py", UPSTREAM, SIZE),
    }
    folder = tree(project, patches)
    project.porter("import", folder, code=1)
    assert len(changed(manual(project, "test_a.py"))) == 1
    output = project.porter("status", code=1)
    assert "does not compile" in output
    assert "upstream has no test/test_gone.py" in output

    # With the right upstream and a fixed patch, importing again clears both.
    project.upstream({"test_gone.py": UPSTREAM})
    (folder / "a.patch").write_text(diff("test_a.py", OLD, TOLERANCE, TWO))
    project.porter("import", folder)
    project.porter("status")
    assert not list(project.root.glob("patches/**/*.json"))
    assert "<<<<" not in project.generated("test_a.py").read_text()


def test_a_hunk_that_does_not_fit_is_no_conflict_if_nothing_of_it_is_needed(project):
    moved = edited(OLD, ("import unittest\n\nimport torch\n", "import sys\n"), ONE)
    project.upstream({"test_a.py": moved})
    folder = tree(project, {"a.patch": diff("test_a.py", OLD, IMPORTS, ONE)})
    assert "upstream has this change already" in project.porter("import", folder)
    assert "import npu_support" in project.generated("test_a.py").read_text()


def test_a_damaged_record_is_reported(project):
    project.upstream({"test_a.py": NEW})
    project.porter("import", tree(project, {"a.patch": diff("test_a.py", OLD, ONE)}), code=1)
    (project.root / "patches" / "test" / "test_a.py.conflicts.json").write_text("{")
    assert "conflicts.json is damaged" in project.porter("status", code=1)


def test_whatever_git_writes_for_renames_copies_and_binary_files_is_taken(project):
    data = bytes(range(256))
    project.upstream({"test_a.py": OLD, "data.bin": data, "test_gone.py": "gone = 1\n"})

    def git(*arguments):
        identity = "-c", "user.name=t", "-c", "user.email=t@example.com"
        return project.run("git", *identity, *arguments, cwd=copy)

    copy = shutil.copytree(project.origin, project.root.parent / "copy")
    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "Upstream")
    git("mv", "test/test_a.py", "test/test_b.py")
    git("rm", "-q", "test/test_gone.py")
    (copy / "test" / "test_b.py").write_text(edited(OLD, SIZE))
    (copy / "test" / "data.bin").write_bytes(data[::-1])
    git("commit", "-qam", "Port it\n\n- a point\n+ another")
    folder = tree(project, {"0001.patch": git("format-patch", "-1", "-M", "--stdout")})
    project.porter("import", folder, code=1)
    assert project.generated("data.bin").read_bytes() == data[::-1]
    ported = project.generated("test_b.py").read_text()
    assert SIZE[1] in ported
    assert 'device="npu"' in ported
    deleted = re.findall(r"it deletes (\S+);", project.porter("status", code=1))
    assert deleted == ["test/test_a.py", "test/test_gone.py"]
