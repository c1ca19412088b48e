"""Times `porter test` with one worker against one pytest process a file, and compares outcomes.

    python benchmarks/isolation.py WORKSPACE TARGET...

Each TARGET is a ported file under test/, with `::Class` if only that class is to run.
"""

import sys
import tempfile
from pathlib import Path

import click
from timing import Cost, Table, measure

from porter.results import junit


@click.command()
@click.argument("workspace", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("targets", nargs=-1, required=True)
def main(workspace: Path, targets: tuple[str, ...]) -> None:
    def run(*words: str) -> tuple[Cost, dict[str, str], float]:
        with tempfile.TemporaryDirectory() as folder:
            xml = Path(folder, "results.xml")
            options = ["--tb=no", "--show-capture=no", f"--junitxml={xml}"]
            cost = measure(sys.executable, "-m", *words, *options, cwd=workspace, runs_tests=True)
            results = junit.read(xml)
        return cost, {r.id: r.outcome for r in results}, sum(r.seconds for r in results)

    paths = [f"generated/test/{target}" for target in targets]
    run("pytest", "-q", paths[0])  # builds the simulator, if it has to be built
    half = len(paths) // 2
    # porter runs in the middle, so that a drift in the machine's load falls on both.
    separate = [run("pytest", "-q", path) for path in paths[:half]]
    ours, our_outcomes, in_tests = run("porter", "test", *paths)
    separate += [run("pytest", "-q", path) for path in paths[half:]]

    cpu, wall, memory = zip(*(cost for cost, _, _ in separate), strict=True)
    theirs = Cost(sum(cpu), sum(wall), max(memory))
    their_outcomes = {test: outcome for _, found, _ in separate for test, outcome in found.items()}
    differing = [
        f"{test}: {their_outcomes.get(test)} with pytest, {our_outcomes.get(test)} with porter"
        for test in sorted(our_outcomes.keys() | their_outcomes.keys())
        if our_outcomes.get(test) != their_outcomes.get(test)
    ]
    table = Table()
    scope = f"{len(targets)} files, {len(our_outcomes):,} tests that take {in_tests:.0f} s"
    table.add(scope, "one pytest for each file", theirs)
    table.add(scope, "porter test", ours)
    table.at_least("porter test, wall time", theirs.wall / ours.wall, 5, "times as fast")
    table.at_least("porter test, CPU time", theirs.cpu / ours.cpu, 5, "times as fast")
    table.at_most("Outcomes that differ", len(differing), 0, "tests")
    print(table, *differing, sep="\n")


if __name__ == "__main__":
    main()
