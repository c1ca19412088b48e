"""For a patch to torch itself, import says which runtime patch replaces each hunk."""

import re
from pathlib import Path

from patch_kit import diff, tree

from porter.importing import torch_patches
from porter.runtime import patches

HARNESS = "testing/_internal/common_device_type.py"
TEXT = "def pick(only_for):\n    return only_for\n" + "\n" * 9 + "def other():\n    return 1\n"


def test_the_table_names_runtime_patches_that_exist():
    assert {row.by for row in torch_patches.RUNTIME_PATCHES} <= set(patches.names())
    assert torch_patches.OWN_FOLDER == patches.OWN_FOLDER


def test_each_runtime_patch_still_speaks_of_the_file_or_the_names_that_it_is_listed_for():
    def is_in_step(row):
        source = Path(patches.__file__).with_name(row.by.replace("-", "_") + ".py").read_text()
        return any(word in source for word in (Path(row.file).stem, *row.names.split()))

    assert [row for row in torch_patches.RUNTIME_PATCHES if not is_in_step(row)] == []


def test_each_hunk_is_accounted_for(project):
    project.upstream({"test_a.py": "x = 1\n"})
    known, unknown = ("return only_for", "return list(only_for)"), ("return 1", "return 2")
    files = {
        "all.patch": diff(HARNESS, TEXT, known, root="torch"),
        "some.patch": diff(HARNESS, TEXT, known, unknown, root="torch"),
        "none.patch": diff("nn/x.py", TEXT, known, root="torch"),
        "own.patch": diff("fx/__init__.py", TEXT, known, root="torch"),
        "streams.patch": diff(
            "testing/_internal/common_utils.py",
            TEXT,
            ("return 1", "enforceNonDefaultStream = None"),
            root="torch",
        ),
    }
    (project.root / "runtime_patches").mkdir()
    (project.root / "runtime_patches" / "my_fix.py").write_text('AFTER = "torch.fx"\n')
    output = project.porter("import", tree(project, files))
    for pattern in (
        r"all.patch: .* the runtime patch device-type-tests replaces it\n",
        r"some.patch: .* replaces 1 of its 2 hunks\n +line 10: not replaced",
        r"none.patch: .* no runtime patch replaces it\n.* write a runtime patch",
        r"own.patch: .*\n.* runtime_patches/my_fix.py",
        r"streams.patch: .* no runtime patch replaces it\n.* on its own device only",
    ):
        assert re.search(pattern, output), output
