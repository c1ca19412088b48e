"""Scores the simulator's predictions against the results of Ascend's CI on A3 machines.

    python benchmarks/refusals.py WORKSPACE CONFIG [FILE...]

WORKSPACE has the ported files. CONFIG is the folder .github/config of Ascend/pytorch's branch
ci-test. The operator table may learn from the default FILEs, but not from the quarter of their
tests that is kept aside. Only that quarter is scored. Of any other FILE, all tests are. Every test
that failed in the gate for pull requests is run, and a share of the others.

Upstream has renamed classes, so tests are matched by file and name.
"""

import json
import os
import random
import tempfile
import zlib
from collections import Counter
from pathlib import Path

import click
import pytest
from timing import Table

from porter.results import junit, outcomes

LEARNED = ("test_ops.py", "test_binary_ufuncs.py", "test_modules.py", "nn/test_convolution.py")
REFUSED, FAILED, PASSED = "refused", "failed for another cause", "passed"
IN_GATE = "failed in the gate"  # for any cause
# What hardware says when it refuses. torch_npu's own checks, which run here too, have a code.
_REFUSAL_WORDS = ("Predicted by porter", "ERR01007")


def is_kept_aside(name: str) -> bool:
    return zlib.crc32(name.encode()) % 4 == 0


def file_and_name(node_id: str) -> tuple[str, str]:
    return node_id.partition("::")[0].removeprefix("test/"), node_id.rpartition("::")[2]


class HardwareResults:
    def __init__(self, config: Path) -> None:
        def listed(name: str) -> set[tuple[str, str]]:
            return set(map(file_and_name, json.loads((config / name).read_text())))

        _meta, *failures = (config / "pr_skip_list.jsonl").read_text().splitlines()
        self.refused = listed("disabled_testcases.json")
        self.failed = {file_and_name(json.loads(line)["nodeid"]) for line in failures}
        self.not_passed = listed("running_skiped_testcases.json") | self.failed
        # Only the gate for pull requests lists all its failures, so only there is a pass known.
        # A file without one entry, not even a skip, shows no sign of having run on an NPU.
        gate = (config / "pr_test_whitelist.yml").read_text().split()
        listed_files = {file for file, _ in self.refused | self.not_passed}
        self.complete = {file for file in listed_files if f"test/{file}" in gate}

    def of(self, file: str, name: str) -> str | None:
        if (file, name) in self.refused:
            return REFUSED
        if (file, name) in self.failed:
            return FAILED
        return PASSED if file in self.complete and (file, name) not in self.not_passed else None


class Sampler:
    """A pytest plugin. It removes the other tests before pytest spends time on collecting them."""

    def __init__(self, root: Path, hardware: HardwareResults, shares: dict[str, float]) -> None:
        self.root, self.hardware, self.shares = root, hardware, shares

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(
        self, collector: pytest.Collector, name: str, obj: object
    ) -> list[pytest.Item] | None:
        if not isinstance(obj, type) or not name.endswith("NPU"):
            return []
        file = collector.path.relative_to(self.root).as_posix()
        for test in dir(obj):
            if test.startswith("test") and not self.is_chosen(file, test):
                setattr(obj, test, None)
        return None

    def is_chosen(self, file: str, name: str) -> bool:
        is_fair = file not in LEARNED or is_kept_aside(name)
        there = self.hardware.of(file, name) if is_fair else None
        if there is None:
            return False
        return (file, name) in self.hardware.failed or (
            random.Random(name).random() < self.shares[there]
        )


def run(workspace: Path, files: tuple[str, ...], sampler: Sampler) -> list[outcomes.Result]:
    # Ascend's CI gives each operator the CPU's dtypes, which the patch `opinfo` would change.
    os.environ.update(PORTER_DEVICE="sim", PORTER_SIM_CHIP="A3", PORTER_PATCHES_OFF="opinfo")
    os.environ["PYTORCH_TESTING_DEVICE_ONLY_FOR"] = "npu"
    os.chdir(workspace)
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "results.xml")
        options = ["-q", "--tb=no", "-rN", "--disable-warnings", "--porter-run-known"]
        paths = [str(sampler.root / file) for file in files]
        code = pytest.main([*options, f"--junitxml={report}", *paths], plugins=[sampler])
        if code not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
            raise click.ClickException("pytest could not run the files.")
        return list(junit.read(report))


SHARE = click.FloatRange(0, 1)
FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


@click.command(help=__doc__)
@click.argument("workspace", type=FOLDER)
@click.argument("config", type=FOLDER)
@click.argument("files", nargs=-1)
@click.option("--refused", type=SHARE, default=1.0, help="The share of the other refused tests.")
@click.option("--passed", type=SHARE, default=1.0, help="The share of passed tests to run.")
def main(workspace: Path, config: Path, files: tuple[str, ...], **shares: float) -> None:
    hardware = HardwareResults(config)
    sampler = Sampler(workspace / "generated" / "test", hardware, shares)
    counts: Counter[tuple[str, str | None, str]] = Counter()
    for result in run(workspace, files or LEARNED, sampler):
        file, name = file_and_name(result.id)
        there = hardware.of(file, name)
        kinds = ["all"]
        if result.outcome == outcomes.FAILED:
            is_refusal = any(words in result.message + result.traceback for words in _REFUSAL_WORDS)
            kinds += ["failed", "refusal"] if is_refusal else ["failed"]
        elif there == PASSED and result.outcome not in outcomes.PASSES:
            continue  # a test that does not run here cannot raise a false alarm
        counts.update((scope, there, kind) for scope in (file, "All") for kind in kinds)
        if (file, name) in hardware.failed:
            counts.update(("All", IN_GATE, kind) for kind in kinds)

    print("\n| File | Hardware | Tests | Fail here | Of those, with a refusal |")
    print("|---|---|--:|--:|--:|")
    for scope in (*(files or LEARNED), "All"):
        for there in (REFUSED, FAILED, IN_GATE, PASSED):
            row = [counts[scope, there, kind] for kind in ("all", "failed", "refusal")]
            if row[0]:
                print(f"| {scope} | {there} | {row[0]} | {row[1]} | {row[2]} |")
    table = Table()
    for there, add, target in ((REFUSED, table.at_least, 85), (PASSED, table.at_most, 1)):
        if total := counts["All", there, "all"]:
            failed = 100 * counts["All", there, "failed"] / total
            add(f"Tests that hardware {there}, and that fail here", failed, target, "%")
    print(f"\n{table}")


if __name__ == "__main__":
    main()
