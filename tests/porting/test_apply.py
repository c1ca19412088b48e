import os
import shutil
import sys

import pytest

TEST = """\
import torch
from torch.testing._internal.common_utils import TestCase


class TestA(TestCase):
    def test_one(self):
        self.assertTrue(torch.ones(1, device="cuda"))

    def test_two(self):
        self.assertTrue(torch.ones(2, device="cuda"))
"""


def files(folder):
    return sorted(str(p.relative_to(folder)) for p in folder.rglob("*") if p.is_file())


@pytest.mark.parametrize("tool", [("git", "apply"), ("patch", "-p1", "-F0", "-i")])
def test_the_stored_diffs_turn_upstream_into_the_generated_file(project, tool):
    project.upstream({"nn/tést a.py": TEST})
    project.porter("apply", "tést a.py")
    project.edit("nn/tést a.py", "ones(2", "ones(3")
    project.porter("save", "--reason", "three")
    for name in files(project.root / "patches"):
        project.run(*tool, project.root / "patches" / name, cwd=project.origin)
    ported = (project.origin / "test/nn/tést a.py").read_text()
    assert ported == project.generated("nn/tést a.py").read_text()
    assert 'ones(3, device="npu")' in ported


def test_what_a_file_needs_comes_with_it_and_nothing_else(project):
    needy = TEST + (
        "\nfrom helpers.shapes import SHAPES\nimport beside\n"
        'HERE = os.path.dirname(__file__)\nos.path.join(HERE, "data", "table.json")\nkind = "jit"\n'
    )
    needed = {
        "nn/test_a.py": needy,
        "nn/beside.py": "from . import deeper\n",
        "nn/deeper.py": TEST,
        "nn/data/table.json": "{}",
        "nn/expect/TestA.test_one.expect": "1\n",
        "helpers/__init__.py": "",
        "helpers/shapes.py": "SHAPES = []\n",
    }
    others = ["conftest.py", "jit/test_j.py", "nn/expect/TestB.test_x.expect", "nn/test_b.py"]
    project.upstream(needed | dict.fromkeys(others, "x = 1\n"))
    project.porter("apply", "test_a.py")
    assert files(project.root / "generated/test") == sorted(needed)
    assert files(project.root / "patches/test") == ["nn/deeper.py.diff", "nn/test_a.py.diff"]


def test_every_way_to_name_a_target(project):
    project.upstream({"nn/test_a.py": TEST, "nn/test_b.py": "", "fx/test_b.py": ""})
    for typed in (
        "nn/test_a.py",
        "test_a",
        "./generated/test/nn/test_a.py",
        "patches/test/nn/test_a.py.diff",
        project.root / "upstream_tests/test/nn/test_a.py",
    ):
        assert project.porter("apply", typed).startswith("1 file:")
    assert project.porter("apply", ".", cwd=project.generated("nn")).startswith("2 files:")
    assert "fx/test_b.py, nn/test_b.py" in project.porter("apply", "test_b.py", code=2)
    assert "Did you mean: nn/test_a.py" in project.porter("apply", "tset_a.py", code=2)
    assert "outside the workspace" in project.porter("apply", "../pytorch/test/nn", code=2)


def test_one_test_alone_is_remembered(project):
    project.upstream({"test_a.py": TEST})
    assert "mean TestA::test_two" in project.porter("apply", "test_a.py::TestA::test_tw", code=2)
    assert "only" not in (project.root / "porter.toml").read_text().replace(str(project.origin), "")
    project.porter("apply", "test_a.py::TestA::test_two")
    project.porter("regen")
    ported = project.generated("test_a.py").read_text()
    assert 'ones(1, device="cuda")' in ported and 'ones(2, device="npu")' in ported
    project.porter("apply", "test_a.py::TestAPRIVATEUSE1::test_one_npu_float32")
    assert '"cuda"' not in project.generated("test_a.py").read_text()


def test_one_bad_file_does_not_stop_the_others(project):
    project.upstream({"test_a.py": TEST, "test_bad.py": "x = (torch.cuda\n"})
    assert "test_bad.py" in project.porter("apply", "--all", code=2)
    assert files(project.root / "generated/test") == ["test_a.py"]


def test_all_heeds_include_and_exclude_and_takes_on_what_upstream_adds(project):
    project.upstream(dict.fromkeys(["nn/test_a.py", "nn/test_b.py", "test_c.py"], TEST))
    project.configure('include = ["nn/"]\nexclude = ["**/*_b.py", "typo.py"]')
    assert "no file matches exclude: typo.py" in project.porter("apply", "--all")
    project.upstream({"nn/test_new.py": TEST})
    assert "nn/test_new.py: unported" in project.porter("regen", "--check", code=1)
    project.porter("regen", "patches/")
    assert files(project.root / "generated/test") == ["nn/test_a.py", "nn/test_new.py"]


def test_a_tree_full_of_data_is_copied_whole_and_follows_upstream(project):
    data = {f"data/{n % 7}/{n}": b"x" * (n % 3) for n in range(1100)}
    project.upstream({"test_a.py": TEST, **data})
    assert "1 ported, 0 from stored diffs, 1,100 copied" in project.porter("apply", "--all")
    assert {name: project.generated(name).read_bytes() for name in data} == data
    project.upstream({"data/1/1": b"new"})
    project.porter("apply", "--all")
    assert project.generated("data/1/1").read_bytes() == b"new"


def test_the_same_bytes_on_one_core_as_on_all(project):
    project.upstream({f"test_{n}.py": TEST.replace("ones(1", f"ones({n}") for n in range(12)})
    runs = []
    for cores in (os.sched_getaffinity(0), {min(os.sched_getaffinity(0))}):
        project.porter("apply", "--all", preexec_fn=lambda c=cores: os.sched_setaffinity(0, c))
        runs.append({p.name: p.read_bytes() for p in (project.root / "patches").rglob("*.diff")})
        project.run("rm", "-r", "patches", "generated", ".porter")
    assert runs[0] == runs[1] and len(runs[0]) == 12


@pytest.mark.parametrize("folder", ["generated", "patches"])
def test_a_link_out_of_the_workspace_is_refused(project, tmp_path, folder):
    project.upstream({"nn/test_a.py": TEST})
    (tmp_path / "outside").mkdir()
    (project.root / folder / "test").mkdir(parents=True)
    os.symlink(tmp_path / "outside", project.root / folder / "test/nn")
    assert "through a link" in project.porter("apply", "--all", code=2)
    assert files(tmp_path / "outside") == []


@pytest.mark.parametrize(
    "toml, message",
    [
        ('exlude = ["a"]', "unknown key `exlude`. Did you mean `exclude`?"),
        ('[rules_off]\n"a.py" = ["no-such"]', "unknown rule `no-such`"),
        ('[[accept]]\nfile = "a"\nfinding = "b"', "missing required field `reason`"),
        ('[[accept]]\nfile = "a"\nfinding = "b"\nreason = " "', "empty - at `accept[0].reason`"),
        ('[renames]\n"a.b" = "os.system(1)"', "not a dotted Python name"),
        ('include = "nn"', "Expected `array`, got `str` - at `include`"),
        ("include = [", "line"),
    ],
)
def test_bad_settings_are_named(project, toml, message):
    project.upstream({"test_a.py": TEST})
    project.configure(toml)
    assert message in project.porter("status", code=2)


def test_another_release_is_named_as_the_cause_of_drift(project):
    project.upstream({"test_a.py": TEST})
    project.porter("apply", "--all")
    settings = project.root / "porter.toml"
    settings.write_text(settings.read_text().replace('porter = "', 'porter = "9'))
    project.configure('[renames]\n"torch.ones" = "torch.zeros"')
    assert "wrote the diffs and this is porter" in project.porter("regen", "--check", code=1)
    settings.write_text(settings.read_text().replace("format = 1", "format = 2"))
    assert "Upgrade porter" in project.porter("status", code=2)


def test_the_cache_follows_the_file_the_settings_and_the_rules(project, tmp_path):
    import porter

    project.upstream({"test_a.py": TEST})
    project.porter("apply", "--all")
    source = project.root / "upstream_tests/test/test_a.py"
    stamp = source.stat().st_mtime_ns
    source.write_text(TEST.replace("ones(1", "ones(7"))
    os.utime(source, ns=(stamp, stamp))
    project.porter("regen")
    assert "ones(7" in project.generated("test_a.py").read_text()
    project.configure('only = ["test_a.py::TestA::test_two"]')
    project.porter("regen")
    assert 'ones(7, device="cuda")' in project.generated("test_a.py").read_text()
    shutil.copytree(porter.__path__[0], tmp_path / "other/porter")
    with (tmp_path / "other/porter/rewrite/engine.py").open("a") as engine:
        engine.write("\ndef port(source, path, options):\n    return Port(source + b'# new\\n')\n")
    project.porter("regen", env={**os.environ, "PYTHONPATH": str(tmp_path / "other")})
    assert project.generated("test_a.py").read_text().endswith("# new\n")


def test_help_and_a_stored_apply_import_neither_libcst_nor_torch(project):
    project.upstream({"test_a.py": TEST})
    project.porter("apply", "--all")
    project.run("rm", "-r", "generated", ".porter")
    for arguments in (["--help"], ["apply", "--all"]):
        imported = project.run(sys.executable, "-X", "importtime", "-m", "porter", *arguments)
        modules = {line.rpartition("|")[2].strip() for line in imported.splitlines()}
        assert modules & {"click", "libcst", "torch"} == {"click"}


def test_a_fresh_clone_skips_the_rules_only_for_files_that_they_left_alone(project):
    project.upstream(
        {f"test_{n}.py": f"x = {n}\n" for n in range(120)} | {"test_gpu.py": "x.cuda()"}
    )
    project.porter("apply", "--all")
    listed = (project.root / "patches/unchanged.txt").read_text()
    assert "test/test_7.py " in listed and "test_gpu" not in listed

    project.run("rm", "-r", "generated", ".porter/rules.cache")
    for _ in range(2):
        project.porter("apply", "--all")
        assert not (project.root / ".porter/rules.cache").exists()
    assert project.generated("test_7.py").read_text() == "x = 7\n"

    # A new file, a changed file, a deleted diff and a changed setting all reach the rules.
    project.upstream({"test_new.py": "y.cuda()\n", "test_7.py": "z.cuda()\n"})
    project.configure('preamble = ["test_8.py"]')
    project.run("rm", "-r", "generated", "patches/test/test_gpu.py.diff")
    assert "4 ported" in project.porter("apply", "--all")
    for name in "test_new.py", "test_7.py", "test_8.py", "test_gpu.py":
        assert "npu" in project.generated(name).read_text()
    project.porter("regen")
    assert "test/test_7.py " not in (project.root / "patches/unchanged.txt").read_text()
