"""Counts how many of upstream's GPU tests get a verdict on the simulator.

    python benchmarks/verdicts.py WORKSPACE --seed 1
    python benchmarks/verdicts.py WORKSPACE --imports

WORKSPACE has the whole tree ported. A GPU test is a test function that names CUDA, a GPU, NCCL or
Triton in its body or its decorators. The first form runs a few variants of each test in a random
sample. The second only imports every file that has a GPU test. The results stay in the workspace,
so `porter triage` reads them. After Ctrl-C, the files that were finished are counted.
"""

import os
import random
import re
import resource
import signal
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import click

from porter.errors import PorterError
from porter.results import junit, outcomes, owners, summary
from porter.results.outcomes import Place, Result
from porter.runner.pool.experiments import run_jobs
from porter.runner.pool.jobs import Job
from porter.runner.pool.progress import INTERRUPTED, Progress
from porter.runner.pool.scheduler import Pool
from porter.runner.session import too_few_devices
from porter.runner.session.run_context import choose_device
from porter.runner.stale_files import require_current
from porter.runner.suite import Suite
from porter.syntax.outline import outline
from porter.syntax.running_names import RunningNames
from porter.syntax.test_ids import join_id, leaf
from porter.workspace.layout import Workspace, is_test_file

FAILURE, REFUSAL = "Another failure", "Predicted refusal"
PASS, OFF_DEVICE = "Pass", "Pass off the device"
NO_VERDICT, SKIP = "No verdict", "Right skip"
IMPORTS, FILE_SKIPPED = "File imports", "File is skipped"
LEFT_OUT = "Does not import unported"
# A test counts as the first of these that one of its variants has.
_RANK = (FAILURE, REFUSAL, PASS, OFF_DEVICE, NO_VERDICT, SKIP)

_GPU = re.compile(rb"cuda|gpu|nccl|triton", re.IGNORECASE)
_OFF_THE_NPU = re.compile(r"(CPU|META)::|Cpu|_(cpu|meta)(_|$)")
# A better equipped machine would have run the test.
_LACKS_SOFTWARE = re.compile("not installed|no module named|no torchvision", re.IGNORECASE)


@dataclass
class GpuTest:
    file: str
    name: str  # as the source has it
    variants: list[str] = field(default_factory=list)  # those that were chosen to run

    @property
    def folder(self) -> str:
        folder = self.file.split("/")[1]
        if folder.endswith(".py"):
            return "Top level"
        return (
            f"`{folder}/`" if folder in ("distributed", "dynamo", "inductor") else "Other folders"
        )


def gpu_tests(workspace: Workspace) -> list[GpuTest]:
    found = []
    for file in sorted(filter(is_test_file, workspace.upstream_files)):
        if _GPU.search(source := (workspace.upstream / file).read_bytes()):
            tree = outline(source)
            names = (t.name for t in tree.tests if _GPU.search(b"".join(tree.text(t.name))))
            # A second definition of a name replaces the first.
            defined = dict.fromkeys(re.sub(r"#\d+", "", name) for name in names)
            found += [GpuTest(file, name) for name in defined]
    return found


def choose_variants(
    job: Job, tests: list[GpuTest], count: int, seed: int, collected: Mapping[str, str]
) -> list[str]:
    """Variants for the CPU are chosen only for a test that has no others."""
    names = RunningNames(outline(job.source))
    for test in tests if count else ():
        method = leaf(test.name)
        variants = names.select(test.name, [each for each in collected if method in each])
        on_npu = [each for each in variants if not _OFF_THE_NPU.search(each.replace(method, ""))]
        variants = sorted(on_npu or variants)
        chance = random.Random(f"{seed} {test.file} {test.name}")
        test.variants = chance.sample(variants, min(count, len(variants)))
    return [variant for test in tests for variant in test.variants]


def run(suite: Suite, jobs: list[Job], timeout: float, workers: int) -> dict[str, Result]:
    progress = Progress(suite.root / ".porter" / junit.NAME, None, 0, 0)
    progress.jobs = jobs
    progress.run.facts["partial"] = "a sample"
    signal.signal(signal.SIGINT, lambda *_: progress.stop(INTERRUPTED))
    place = Place(choose_device(suite))
    Pool(suite, ["--porter-run-known"], timeout, None, place, progress).run(jobs, workers)
    progress.save(progress.stopped)
    return {result.id: result for result in progress.run.results}


def failing_unported(workspace: Workspace, results: Iterable[Result], timeout: float) -> set[str]:
    """The files whose import fails in the same way without the port and without torch_npu."""
    failures = {
        result.file: result
        for result in results
        if result.outcome == outcomes.FAILED and not result.test
        # Without a GPU, upstream's file has no test either. That does not excuse the port.
        if not result.message.startswith(outcomes.NO_TESTS)
    }
    suite = Suite(workspace.root, workspace.upstream, "upstream")
    jobs = [Job(suite.tests, file, filters=[lambda _: ()]) for file in failures]
    unported = run_jobs(suite, jobs, arguments=["--noconftest"], env={}, timeout=timeout)
    return {
        result.file
        for result in unported
        if not result.test and owners.same_failure(failures[result.file], result)
    }


def kind_of(result: Result) -> str:
    if result.outcome in outcomes.PASSES:
        return OFF_DEVICE if result.outcome == outcomes.OFF_DEVICE else PASS
    if result.outcome == outcomes.NOT_SIMULATED:
        return NO_VERDICT
    if result.outcome != outcomes.FAILED:
        too_few = too_few_devices.by_skip(result.message, given=1)
        is_lacking = result.outcome == outcomes.MISSING_API
        needs_more = too_few or _LACKS_SOFTWARE.search(result.message)
        return NO_VERDICT if needs_more and not is_lacking else SKIP
    if not result.test or result.message.startswith(outcomes.TIMED_OUT):
        return NO_VERDICT
    return REFUSAL if owners.prediction(result) else FAILURE


def judge(test: GpuTest, results: Mapping[str, Result]) -> tuple[str, Result]:
    """What the test counts as, and the result that decides it."""
    ids = [join_id(test.file, variant) for variant in test.variants] or [test.file]
    lost = Result(test.file, test.name, outcomes.NOT_SIMULATED, "no variant of it has a result")
    result = min((results.get(each, lost) for each in ids), key=lambda r: _RANK.index(kind_of(r)))
    return kind_of(result), result


def judge_import(test: GpuTest, results: Mapping[str, Result]) -> tuple[str, Result]:
    if (result := results.get(test.file)) is None:
        return IMPORTS, Result(test.file, "", outcomes.PASSED)
    return FILE_SKIPPED if kind_of(result) == SKIP else NO_VERDICT, result


def table(counts: Mapping[str, Counter[str]], kinds: tuple[str, ...]) -> str:
    total = sum(counts.values(), Counter[str]())
    lines = [f"| Folder | Tests | {' | '.join(kinds)} |", "|---|--:|" + "--:|" * len(kinds)]
    for folder, row in [*sorted(counts.items()), ("All", total)]:
        cells = [row.total(), *(row[kind] for kind in kinds)]
        lines.append(f"| {folder} | {' | '.join(f'{cell:,}' for cell in cells)} |")
    counted = total.total() - total[LEFT_OUT]
    share = total[NO_VERDICT] / max(counted, 1)
    return "\n".join([*lines, "", f"No verdict: {total[NO_VERDICT]} of {counted:,}, {share:.1%}."])


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("root", metavar="WORKSPACE", type=click.Path(exists=True, path_type=Path))
@click.option("--seed", default=0, help="Chooses the tests and their variants.")
@click.option("--size", type=click.IntRange(1), default=200, help="Tests in the sample.")
@click.option("--variants", type=click.IntRange(1), default=2, help="Variants of each, at most.")
@click.option("--imports", is_flag=True, help="Take every GPU test, and only import its file.")
@click.option("--files", default="", metavar="REGEX", help="Draw only from files that match.")
@click.option("--timeout", type=click.FloatRange(1), default=300, help="Seconds for one variant.")
@click.option("-n", "workers", type=click.IntRange(1), default=1, help="Worker processes.")
def main(
    root: Path,
    seed: int,
    size: int,
    variants: int,
    imports: bool,
    files: str,
    timeout: float,
    workers: int,
) -> None:
    # Otherwise each of inductor's files starts several interpreters, to try the CPU's instructions.
    os.environ.setdefault("TORCHINDUCTOR_VEC_ISA_OK", "1")
    # pytest's readline sets these in each worker, whose ranks would then not be forked.
    os.environ.update(COLUMNS="80", LINES="24")
    workspace = Workspace(root.resolve())
    population = [test for test in gpu_tests(workspace) if re.search(files, test.file)]
    size = len(population) if imports else min(size, len(population))
    by_file = defaultdict(list)
    # The files run in the order of the draw, so an interrupted run favours no folder.
    for test in random.Random(seed).sample(population, size):
        by_file[test.file].append(test)
    if not by_file or not workspace.generated_files.issuperset(by_file):
        raise PorterError("no GPU test is ported, or not all are. Run `porter apply --all`.")
    require_current(workspace, by_file)
    suite = Suite.ported(workspace.root)
    jobs = [Job(suite.tests, file) for file in by_file]
    for job in jobs:
        count = 0 if imports else variants
        job.filters.append(partial(choose_variants, job, by_file[job.path], count, seed))
    results = run(suite, jobs, timeout, workers)
    left_out = failing_unported(workspace, results.values(), timeout)

    counts: dict[str, Counter[str]] = defaultdict(Counter)
    details: Counter[str] = Counter()
    for test in (test for job in jobs if job.done for test in by_file[job.path]):
        kind, result = (judge_import if imports else judge)(test, results)
        kind = LEFT_OUT if test.file in left_out else kind
        counts[test.folder][kind] += 1
        if kind not in (PASS, IMPORTS):
            details[f"{kind}: {result.id} - {summary.headline(result)}"] += 1
    print("", *(f"{count:4} {line}" for line, count in sorted(details.items())), "", sep="\n")
    kinds = (IMPORTS, FILE_SKIPPED) if imports else (PASS, OFF_DEVICE, REFUSAL, FAILURE, SKIP)
    print(table(counts, (*kinds, NO_VERDICT, LEFT_OUT)))
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(
        f"Drawn from {len(population):,} GPU tests. {sum(job.done for job in jobs)} of {len(jobs)} "
        f"files were finished, in {used.ru_utime + used.ru_stime:.0f} CPU s."
    )


if __name__ == "__main__":
    try:
        main()
    except PorterError as error:
        raise SystemExit(f"Error: {error}") from None
