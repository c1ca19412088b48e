"""Times porter's commands on an upstream tree, as whole processes, against their targets.

    python benchmarks/commands.py PYTORCH [--sample 0.1] [--only small,cuda]

PYTORCH is any folder that holds test/. Nothing in it is changed.
"""

import os
import platform
import random
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import click
from timing import Cost, Table, measure, porter

GROUPS = ("help", "small", "cuda", "tree", "scaling", "run")
BASELINE = Path(__file__).resolve().with_name("baseline.py")
CUDA = "test_cuda.py"
PATCH_LOOP = """cp -r "$1/test" . && find "$2" -name '*.diff' | LC_ALL=C sort |
while read -r diff; do patch -s -f -p1 --no-backup-if-mismatch < "$diff" || exit 2; done"""
MADE_UP_TEST = """
    @unittest.skipIf(not torch.cuda.is_available(), "needs CUDA")
    def test_{0}(self):
        x = torch.full((2,), {0}, device="cuda")
        self.assertEqual(x.sum().item(), 2 * {0})
"""


class Benchmark:
    def __init__(self, tree: Path, scratch: Path, sample: float):
        self.tree, self.scratch, self.sample = tree, scratch, sample
        self.files = sorted((tree / "test").rglob("*.py"))
        self.table = Table()
        self.notes: list[str] = []

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def workspace(self, tree: Path, like: Path | None = None) -> Path:
        """A synced workspace: a new one, or a fresh clone of another."""
        root = self.folder()
        if like:
            shutil.copy(like / "porter.toml", root)
            shutil.copytree(like / "patches", root / "patches")
        else:
            porter("init", "--upstream", tree, cwd=root)
        porter("sync", cwd=root)
        return root

    def baseline(self, files: list[Path]) -> Cost:
        names = "\n".join(map(str, files))
        return measure(sys.executable, BASELINE, cwd=self.scratch, stdin=names)

    def small_file(self) -> str:
        """The smallest top-level test file that uses torch.cuda."""
        tests = [
            f for f in (self.tree / "test").glob("test_*.py") if b"torch.cuda" in f.read_bytes()
        ]
        return min(tests, key=lambda file: (file.stat().st_size, file.name)).name

    def help(self) -> None:
        def fastest(*arguments: str) -> Cost:
            return min(measure(sys.executable, *arguments, cwd=self.scratch) for _ in range(5))

        bare = self.table.add("-", "bare Python start", fastest("-c", "pass"))
        cost = self.table.add("-", "`--help`", fastest("-m", "porter", "--help"))
        self.table.at_most("`--help`", cost.cpu / bare.cpu, 10, "times a bare Python start")
        command = [sys.executable, "-X", "importtime", "-m", "porter", "--help"]
        log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
        self.table.at_most(
            "`--help`", len(imported & {"libcst", "torch"}), 0, "of libcst and torch"
        )

    def commands(self, scope: str, root: Path, name: str | None) -> dict[str, Cost]:
        """Every command that needs no torch, on one file or, for None, on all."""
        costs = {}
        target, named = (name, [name]) if name else ("--all", [])

        def run(work: str, *arguments: str | Path, cwd: Path = root) -> None:
            costs[work] = self.table.add(scope, work, porter(*arguments, cwd=cwd))

        clone = partial(self.workspace, self.tree, like=root)
        run("`apply`, cold", "apply", target)
        run("`apply`, nothing changed", "apply", target)
        run("`status`", "status")
        run("`regen --check`", "regen", "patches/", "--check")
        run("`regen`, nothing changed", "regen", "patches/")
        run("`apply`, from stored diffs", "apply", target, cwd=clone())
        run("`check`, fresh clone", "check", *named, cwd=clone())
        with (root / "generated" / "test" / (name or CUDA)).open("a") as file:
            file.write("# A hand edit.\n")
        run("`save`, one edit", "save", "--reason", "To time it")
        run("`report`", "report")
        run("`find`, first time", "find", "torch.cuda.synchronize")
        run("`find`", "find", "torch.cuda.synchronize")
        exported = self.folder()
        run("`export`", "export", exported)
        run("`import` of that export", "import", exported, cwd=self.workspace(self.tree))
        return costs

    def one_file(self, name: str) -> float:
        """Returns what a cold apply costs, in baselines."""
        floor = self.table.add(name, "libcst baseline", self.baseline([self.tree / "test" / name]))
        return self.commands(name, self.workspace(self.tree), name)["`apply`, cold"].cpu / floor.cpu

    def small(self) -> None:
        self.one_file(self.small_file())

    def cuda(self) -> None:
        self.table.at_most(f"Cold `apply {CUDA}`", self.one_file(CUDA), 1, "times the baseline")

    def tree_baseline(self) -> Cost:
        if self.sample == 1:
            return self.table.add("tree", "libcst baseline", self.baseline(self.files))
        chosen = random.Random(0).sample(self.files, max(round(self.sample * len(self.files)), 1))
        size, chosen_size = (sum(f.stat().st_size for f in files) for files in (self.files, chosen))
        scale = size / max(chosen_size, 1)
        start, part = self.baseline([]), self.baseline(chosen)
        self.notes.append(
            f"The whole-tree baseline is an estimate: a seeded sample of {len(chosen)} files,"
            f" {1 / scale:.0%} of the bytes, scaled up."
        )
        cpu = start.cpu + max(part.cpu - start.cpu, 0) * scale
        wall = start.wall + max(part.wall - start.wall, 0) * scale
        return self.table.add("tree", "libcst baseline, estimated", Cost(cpu, wall, part.memory))

    def whole_tree(self) -> None:
        table, root = self.table, self.folder()
        floor = self.tree_baseline()
        table.add("tree", "`init`", porter("init", "--upstream", self.tree, cwd=root))
        table.add("tree", "`sync`", porter("sync", cwd=root))
        costs = self.commands("tree", root, None)
        loop = measure("sh", "-c", PATCH_LOOP, "-", self.tree, root / "patches", cwd=self.folder())
        table.add("tree", "a copy and a `patch -p1` loop", loop)

        faster = "times faster than the baseline"
        cold, stored = costs["`apply`, cold"], costs["`apply`, from stored diffs"]
        table.at_least("Cold `apply --all`", floor.cpu / cold.cpu, 12, faster)
        table.at_most("Cold `apply --all`", cold.wall / cold.cpu, 0.6, "wall seconds a CPU second")
        for work, target in (
            ("`regen --check`", 200),
            ("`status`", 100),
            ("`check`, fresh clone", 10),
        ):
            table.at_least(work, floor.cpu / costs[work].cpu, target, faster)
        work = "`apply --all` from stored diffs"
        table.at_most(work, stored.wall / loop.wall, 1, "times the wall time of the `patch` loop")
        table.at_most("Largest process", max(cost.memory for cost in costs.values()), 500, "MB")

    def made_up_tree(self, files: int, tests: int) -> Path:
        """No two statements are alike, so no cache helps a larger tree."""
        tree = self.folder()
        (tree / "test").mkdir()
        for n in range(files):
            body = "".join(MADE_UP_TEST.format(n * tests + k) for k in range(tests))
            head = "import unittest\n\nimport torch\n\n\nclass TestMany(unittest.TestCase):"
            (tree / "test" / f"test_{n}.py").write_text(head + body)
        return tree

    def made_up_patch(self, tree: Path) -> Path:
        """One hunk a test."""
        lines = (tree / "test" / "test_0.py").read_text().splitlines(keepends=True)
        hunks = (
            f"@@ -{n},2 +{n},2 @@\n {lines[n - 1]}-{line}+{line.replace('(2,)', '(1, 2)')}"
            for n, line in enumerate(lines)
            if "torch.full" in line
        )
        patches = self.folder()
        names = "--- a/test/test_0.py\n+++ b/test/test_0.py\n"
        (patches / "test_0.py.patch").write_text(names + "".join(hunks))
        return patches

    def scaling(self) -> None:
        # Large enough that starting a process does not hide how the work grows.
        tests = 5 * max((self.tree / "test" / CUDA).read_bytes().count(b"def test"), 1)
        cpu = {}
        for times in 1, 10:
            file = self.made_up_tree(1, tests * times)
            tree = self.made_up_tree(10 * times, tests // 10 + 1)
            for scope, upstream, arguments in (
                ("file", file, ("apply", "--all")),
                ("tree", tree, ("apply", "--all")),
                ("patch", file, ("import", self.made_up_patch(file))),
            ):
                cost = porter(*arguments, cwd=self.workspace(upstream))
                self.table.add(f"made-up {scope} x{times}", f"`{arguments[0]}`, cold", cost)
                cpu[scope, times] = cost.cpu
        for scope in "file", "tree", "patch":
            ratio = cpu[scope, 10] / cpu[scope, 1]
            self.table.at_most(f"A {scope} ten times the size", ratio, 12, "times the time")

    def run(self) -> None:
        """The commands that start torch. On a large file they would time its tests, not porter."""
        name, root = self.small_file(), self.workspace(self.tree)
        porter("apply", name, cwd=root)
        porter("doctor", cwd=root)  # the simulator is built on first use
        for arguments in ("doctor",), ("test", name), ("triage",):
            self.table.add(name, f"`{arguments[0]}`", porter(*arguments, cwd=root))


@click.command(help=__doc__)
@click.argument("pytorch", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--sample",
    type=click.FloatRange(0, 1, min_open=True),
    default=1.0,
    help="Estimate the whole-tree baseline from this share of the files.",
)
@click.option("--only", default=",".join(GROUPS), show_default=True, help="The rows to run.")
def main(pytorch: Path, sample: float, only: str) -> None:
    groups = [group.strip() for group in only.split(",")]
    if not set(groups) <= set(GROUPS):
        raise click.BadParameter(f"choose among {', '.join(GROUPS)}", param_hint="--only")
    if not (pytorch / "test" / CUDA).is_file():
        raise click.BadParameter(f"there is no test/{CUDA} in it", param_hint="PYTORCH")
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(pytorch.resolve(), Path(scratch), sample)
        for group in groups:
            getattr(benchmark, "whole_tree" if group == "tree" else group)()
        lines = sum(file.read_bytes().count(b"\n") for file in benchmark.files)
        print(
            f"{len(benchmark.files):,} Python files, {lines:,} lines;"
            f" Python {platform.python_version()}, {platform.machine()},"
            f" {len(os.sched_getaffinity(0))} cores."
            " Ratios are of CPU time unless they say otherwise.",
            *benchmark.notes,
        )
        print(f"\n{benchmark.table}", flush=True)  # now: the scratch folder is slow to delete


if __name__ == "__main__":
    main()
