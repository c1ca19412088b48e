"""Times `porter test` with one worker against a slower way, and compares outcomes.

    python benchmarks/isolation.py WORKSPACE TARGET...
    python benchmarks/isolation.py WORKSPACE --distributed SEED --older CLONE ITS_WORKSPACE

Each TARGET is a ported file under test/, with `::Class` if only that class is to run. The slower
way is one pytest process for each, or the `porter test` of an older clone of porter.
"""

import os
import random
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import click
from timing import Cost, Table, measure

from porter.results import junit
from porter.runner.pool.experiments import run_jobs
from porter.runner.pool.jobs import Job
from porter.runner.suite import Suite
from porter.syntax.outline import outline
from porter.syntax.running_names import RunningNames

FILES, TESTS_OF_EACH = 10, 4
FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
# The harness's test bases that start processes.
_WITH_RANKS = re.compile(
    r"\w*MultiProc\w+|FSDPTest(Continuous)?|(DTensor(Continuous)?|ShardedTensor|Distributed)TestBase"
)


class Run(NamedTuple):
    cost: Cost
    outcomes: dict[str, str]
    seconds_in_tests: float


def run(workspace: Path, *words: str) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        xml = Path(folder, "results.xml")
        options = ["--tb=no", "--show-capture=no", f"--junitxml={xml}"]
        cost = measure(sys.executable, "-m", *words, *options, cwd=workspace, runs_tests=True)
        results = junit.read(xml)
    return Run(cost, {r.id: r.outcome for r in results}, sum(r.seconds for r in results))


def draw_distributed(workspace: Path, seed: int) -> Iterator[str]:
    """Random tests that start ranks, from random files that have enough of them."""
    suite, chance = Suite.ported(workspace), random.Random(seed)
    files = sorted(suite.tests.glob("test/distributed/**/test_*.py"))
    chance.shuffle(files)
    drawn = 0
    for file in files:
        tree = outline(file.read_bytes())
        bases = {each.name: each.bases for same in tree.classes.values() for each in same}
        with_ranks = {name for name in bases if any(map(_WITH_RANKS.fullmatch, bases[name]))}
        if not with_ranks:
            continue
        job = Job(suite.tests, file.relative_to(suite.tests).as_posix(), filters=[lambda _: ()])
        run_jobs(suite, [job], arguments=[], env={}, timeout=60)
        lineage = RunningNames(tree).lineage
        tests = sorted(test for test in job.origins if with_ranks.intersection(lineage(test)))
        if len(tests) >= TESTS_OF_EACH:
            name = job.path.removeprefix("test/")
            yield from (f"{name}::{test}" for test in chance.sample(tests, TESTS_OF_EACH))
            if (drawn := drawn + 1) == FILES:
                return


def against_pytest(workspace: Path, paths: list[str]) -> tuple[Run, Run]:
    run(workspace, "pytest", "-q", paths[0])  # builds the simulator, if it has to be built
    half = len(paths) // 2
    # porter runs in the middle, so that a drift in the machine's load falls on both.
    separate = [run(workspace, "pytest", "-q", path) for path in paths[:half]]
    ours = run(workspace, "porter", "test", *paths)
    separate += [run(workspace, "pytest", "-q", path) for path in paths[half:]]
    cpu, wall, memory = zip(*(each.cost for each in separate), strict=True)
    outcomes = {test: outcome for each in separate for test, outcome in each.outcomes.items()}
    return ours, Run(Cost(sum(cpu), sum(wall), max(memory)), outcomes, 0)


def from_the_start(workspace: Path, paths: list[str]) -> Run:
    """With the simulator built and the files' bytecode written, but with no compiled kernel."""
    collect = (sys.executable, "-m", "porter", "test", "--collect-only", *paths)
    measure(*collect, cwd=workspace, runs_tests=True)
    with (
        tempfile.TemporaryDirectory() as cache,
        mock.patch.dict(os.environ, TORCHINDUCTOR_CACHE_DIR=cache),
    ):
        return run(workspace, "porter", "test", *paths)


@click.command(help=__doc__)
@click.argument("workspace", type=FOLDER)
@click.argument("targets", nargs=-1)
@click.option("--distributed", type=int, metavar="SEED", help="Draw 40 tests that start ranks.")
@click.option("--older", type=(FOLDER, FOLDER), help="A clone, and a workspace that it has ported.")
def main(
    workspace: Path,
    targets: tuple[str, ...],
    distributed: int | None,
    older: tuple[Path, Path] | None,
) -> None:
    # Without bytecode an import costs several times as much, which would flatter porter.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    if distributed is not None:
        targets += tuple(draw_distributed(workspace, distributed))
        print(*targets, sep="\n", flush=True)
    if not (paths := [f"generated/test/{target}" for target in targets]):
        raise click.UsageError("Name a TARGET, or port test/distributed/ and use --distributed.")
    if older:
        ours = from_the_start(workspace, paths)
        with mock.patch.dict(os.environ, PYTHONPATH=str(older[0])):
            theirs = from_the_start(older[1], paths)
    else:
        ours, theirs = against_pytest(workspace, paths)

    other = "the older porter" if older else "one pytest for each file"
    differing = [
        f"{test}: {theirs.outcomes.get(test)} with {other}, {ours.outcomes.get(test)} with porter"
        for test in sorted(ours.outcomes.keys() | theirs.outcomes.keys())
        if ours.outcomes.get(test) != theirs.outcomes.get(test)
    ]
    table = Table()
    files = {test.partition("::")[0] for test in ours.outcomes}
    scope = (
        f"{len(files)} files, {len(ours.outcomes):,} tests that take {ours.seconds_in_tests:.0f} s"
    )
    table.add(scope, other, theirs.cost)
    table.add(scope, "porter test", ours.cost)
    table.at_least("porter test, wall time", theirs.cost.wall / ours.cost.wall, 5, "times as fast")
    table.at_least("porter test, CPU time", theirs.cost.cpu / ours.cost.cpu, 5, "times as fast")
    table.at_most("Outcomes that differ", len(differing), 0, "tests")
    print(table, *differing, sep="\n")


if __name__ == "__main__":
    main()
