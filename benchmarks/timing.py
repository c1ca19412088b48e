"""Runs whole processes, and keeps what they cost as rows of a Markdown table."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from porter.runner import processes


class Cost(NamedTuple):
    cpu: float  # seconds, with all its descendants
    wall: float
    memory: float  # MB, of the largest process


def measure(*command: str | Path, cwd: Path, stdin: str = "", runs_tests: bool = False) -> Cost:
    with tempfile.TemporaryFile("w+") as given, tempfile.TemporaryFile("w+") as output:
        given.write(stdin)
        given.seek(0)
        processes.adopt_orphans(runs_tests)
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=cwd, stdin=given, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        cpu = usage.ru_utime + usage.ru_stime
        with contextlib.suppress(ChildProcessError):
            while runs_tests:  # count also the processes that it did not wait for
                cpu += sum(os.wait3(0)[2][:2])
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        printed = output.read()
    # 1 is findings. A command that gave up early would look fast.
    crashed = "Traceback" in printed and not runs_tests  # failing tests print tracebacks too
    if process.returncode not in (0, 1) or (process.returncode and crashed):
        sys.exit(f"{' '.join(map(str, command))} exited {process.returncode}:\n{printed[-2000:]}")
    return Cost(cpu, wall, usage.ru_maxrss / 1024)


def porter(*arguments: str | Path, cwd: Path) -> Cost:
    return measure(sys.executable, "-m", "porter", *arguments, cwd=cwd)


class Table:
    def __init__(self) -> None:
        self.costs: list[tuple[str, str, Cost]] = []
        self.targets: list[tuple[str, str, str, bool]] = []

    def add(self, scope: str, work: str, cost: Cost) -> Cost:
        print(f"{scope}: {work}: {cost.cpu:.2f} s", file=sys.stderr)
        self.costs.append((scope, work, cost))
        return cost

    def at_least(self, work: str, value: float, target: float, unit: str) -> None:
        self.targets.append((work, f"at least {target} {unit}", f"{value:.2f}", value >= target))

    def at_most(self, work: str, value: float, target: float, unit: str) -> None:
        self.targets.append((work, f"at most {target} {unit}", f"{value:.2f}", value <= target))

    def __str__(self) -> str:
        lines = ["| Work | Target | Measured | |", "|---|---|--:|---|"]
        for work, target, value, met in self.targets:
            lines.append(f"| {work} | {target} | {value} | {'met' if met else '**missed**'} |")
        lines += ["", "| On | Work | CPU s | Wall s | Peak MB |", "|---|---|--:|--:|--:|"]
        for scope, work, (cpu, wall, memory) in self.costs:
            lines.append(f"| {scope} | {work} | {cpu:.2f} | {wall:.2f} | {memory:.0f} |")
        return "\n".join(lines)
