"""Times the simulator's warm start and, given results, its tests against their CPU variants.

    python benchmarks/simulator.py [RESULTS.xml...]

Each RESULTS.xml is from `porter test` on device-generic files, with the CPU variants left in.
"""

import statistics
import sys
from pathlib import Path

import click
from timing import Table, measure

from porter.results import junit, outcomes
from porter.simulator import build

IMPORTS = "import torch, torch_npu; from torch_npu.contrib import transfer_to_npu"
ROUNDS = 5


def time_start(table: Table) -> None:
    libraries = [str(build.ensure_built() / "lib" / name) for name in build.LIBRARIES]
    programs = {
        # torch_npu cannot be imported without libraries of these names.
        "imports alone": f"from ctypes import *; runtime, *_ = map(CDLL, {libraries});"
        f"runtime.porter_configure(2, b'Ascend910B1', c_size_t(1 << 30)); {IMPORTS}",
        "with the simulator": f"from porter.simulator.start import start; start(); {IMPORTS}",
    }
    rounds = [
        [
            table.add("start", name, measure(sys.executable, "-c", code, cwd=Path.cwd())).cpu
            for name, code in programs.items()
        ]
        for _ in range(ROUNDS)
    ]
    added = statistics.median(started - bare for bare, started in rounds)
    table.at_most("What a warm start adds", added, 0.5, "CPU s")


def compare_variants(table: Table, files: tuple[Path, ...]) -> None:
    seconds = {
        result.id: result.seconds
        for file in files
        for result in junit.read(file)
        if result.outcome in outcomes.PASSES
    }
    pairs = [
        (time, seconds[twin])
        for test, time in seconds.items()
        if "NPU::" in test
        and (twin := test.replace("NPU::", "CPU::").replace("_npu", "_cpu")) in seconds
    ]
    if not pairs:
        raise click.ClickException("No test passed in both its NPU and its CPU variant.")
    on_npu, on_cpu = map(sum, zip(*pairs, strict=True))
    table.at_most(f"{len(pairs)} tests against their CPU variants", on_npu / on_cpu, 1.5, "times")


@click.command(help=__doc__)
@click.argument("files", nargs=-1, type=click.Path(exists=True, path_type=Path))
def main(files: tuple[Path, ...]) -> None:
    table = Table()
    time_start(table)
    if files:
        compare_variants(table, files)
    print(table)


if __name__ == "__main__":
    main()
