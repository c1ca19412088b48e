"""Times `porter test` against plain pytest run file by file.

    python benchmarks/isolation.py WORKSPACE FILE...

Each FILE is a ported file under test/, with no failure that is not a known one.
"""

import sys
from pathlib import Path

import click
from timing import Cost, Table, measure, porter


@click.command()
@click.argument("workspace", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("files", nargs=-1, required=True)
def main(workspace: Path, files: tuple[str, ...]) -> None:
    def plain() -> Cost:
        command = [sys.executable, "-m", "pytest", "-q"]
        costs = [measure(*command, f"generated/test/{file}", cwd=workspace) for file in files]
        cpu, wall, memory = zip(*costs, strict=True)
        return Cost(sum(cpu), sum(wall), max(memory))

    def isolated() -> Cost:
        return porter("test", *files, cwd=workspace)

    table = Table()
    costs: dict[object, list[Cost]] = {plain: [], isolated: []}
    for run in (plain, isolated, isolated, plain):  # so that a drift in the load falls on both
        costs[run].append(table.add(f"{len(files)} files", run.__name__, run()))
    for clock in ("cpu", "wall"):
        ours, theirs = (sum(getattr(c, clock) for c in costs[run]) for run in (isolated, plain))
        table.at_most(f"porter test, {clock} time", ours / theirs, 1.1, "times plain pytest")
    print(table)


if __name__ == "__main__":
    main()
