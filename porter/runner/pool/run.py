"""A run of `porter test`, from the words that were typed to its exit code."""

import os
import shlex
import signal
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from porter.errors import PorterError
from porter.results import junit
from porter.results.history import RunHistory
from porter.results.known_failures import KnownFailures
from porter.results.outcomes import Place, Result
from porter.runner import tested_code
from porter.runner.blinded_tests import BlindedTests
from porter.runner.branch_changes import branch_changes
from porter.runner.changed_tests import ChangedTests
from porter.runner.checkout_changes import changed_own_tests
from porter.runner.old_code import compare_with_old_code
from porter.runner.pool import planning, shards
from porter.runner.pool.arguments import split
from porter.runner.pool.jobs import Job
from porter.runner.pool.progress import INTERRUPTED, Progress
from porter.runner.pool.scheduler import Pool
from porter.runner.pool.shards import Shard
from porter.runner.reached_tests import ReachedTests
from porter.runner.session.run_context import choose_device, narrowing_options
from porter.runner.stale_files import require_current, warn_of_other_torch
from porter.runner.suite import Suite
from porter.workspace.checkout import checkout_around
from porter.workspace.layout import Workspace, find_root, ignored_private_folder
from porter.workspace.selection import selected_tests
from porter.workspace.upstream import require_synced


@dataclass
class TestOptions:
    """The options of `porter test` that are not pytest's."""

    workers: int | None  # None for one on each device
    shard: Shard
    times: tuple[Path, ...]
    timeout: float
    base: str | None
    # The runner does not import the rules, so the command gives it these two.
    write_missing: Callable[[Workspace, Iterable[str]], None]  # does what `porter apply` does
    needing_a_port: Callable[[Workspace, Iterable[str]], set[str]]


def run(words: tuple[str, ...], own: TestOptions) -> int:
    with ExitStack() as stack:
        return _run(words, own, stack)


def _run(words: tuple[str, ...], own: TestOptions, stack: ExitStack) -> int:
    typed, arguments, options = split(words)
    xml = Path(options.xmlpath).expanduser() if options.xmlpath else None
    earlier = [result for path in own.times for result in junit.read(path)]  # one may be `xml`
    if xml and not options.collectonly:
        junit.mark_started(xml)  # this also finds a path that cannot be written
    root = find_root(Path.cwd())
    workspace = Workspace(root) if root else None
    if own.base is not None and not (typed or workspace):
        typed = _own_tests()
    suite, targets = planning.find_targets(workspace, typed, with_unported=own.base is not None)
    jobs = planning.plan_jobs(suite, targets, options)
    if not jobs and not own.base:
        raise PorterError(_nothing_to_run(suite, typed))
    private = suite.root / ".porter"
    history = RunHistory.load(private)
    progress = Progress(private / junit.NAME, xml, options.verbose, options.maxfail)

    changed = None
    if own.base is not None:
        changed = stack.enter_context(_changed_tests(suite, own.base, own))
        jobs = _keep_changed(jobs, changed, own)
    jobs = _narrow(jobs, suite, own, options, history, progress)
    if own.shard.count > 1:
        jobs = _keep_shard(jobs, own.shard, earlier, progress)
    known = None if options.porter_run_known else KnownFailures(suite.root)
    place = Place(choose_device(suite, options))
    progress.tested_code = tested_code.facts(suite.root)
    if suite.kind == "own":
        ignored_private_folder(suite.root)
    progress.jobs = planning.in_order(jobs, history, options)

    pool = Pool(suite, arguments, own.timeout, known, place, progress, options.collectonly)
    with _stopping_on_signals(progress), nullcontext() if pool.collect_only else progress.running():
        pool.run(progress.jobs, own.workers)
        if changed and not (progress.stopped or pool.collect_only):
            compare_with_old_code(pool, changed, own.base or "", own.workers)
        if isinstance(changed, ChangedTests) and not progress.stopped:
            blinded = BlindedTests(changed, progress, arguments, own.timeout, own.workers)
            blinded.check(place.device, shlex.join(["--base", own.base or ""]))
    return _finish(progress, suite, history, own, options)


@contextmanager
def _stopping_on_signals(progress: Progress) -> Iterator[None]:
    """An error after a signal is only its effect. Any other leaves the results so far on disk."""
    # A flag, not an exception: the pool must not be left half way through a step.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, lambda *_: progress.stop(INTERRUPTED))
    try:
        yield
    except BaseException as error:
        if not progress.stopped:
            if progress.run.results:
                progress.save(f"it ended on an error: {error}")
            raise


def _finish(
    progress: Progress, suite: Suite, history: RunHistory, own: TestOptions, options: Namespace
) -> int:
    """Show and keep the results, and return the exit code."""
    may_be_empty = (own.shard.count > 1 or own.base is not None) and not progress.complaints
    ran = progress.run.results or progress.stopped or may_be_empty
    if ran and not options.collectonly:
        progress.close(tracebacks=options.tbstyle != "no", suite=suite)
        whole = [] if narrowing_options(options) else [j for j in progress.jobs if j.is_whole_file]
        seconds = {job.path: job.import_seconds + job.test_seconds for job in whole if job.done}
        history.save(suite.root / ".porter", progress.run.results, seconds)
    if progress.stopped == INTERRUPTED:
        return 130
    if progress.complaints:
        raise PorterError("\n".join(dict.fromkeys(progress.complaints)))
    if not (ran or progress.listed):
        raise PorterError("no test was selected. Run `porter test --collect-only` to list them.")
    return 1 if progress.failures else 0


def _nothing_to_run(suite: Suite, typed: list[str]) -> str:
    if suite.kind == "own":
        return f"there is no test file in {' '.join(typed)}. Their names start with test_."
    wanted = " ".join(typed) or "--all"
    return f"there is no ported test file to run. Run `porter apply {wanted}`."


def _narrow(
    jobs: dict[str, Job],
    suite: Suite,
    own: TestOptions,
    options: Namespace,
    history: RunHistory,
    progress: Progress,
) -> dict[str, Job]:
    """Apply `only` and --lf, and note in the results that tests are left out."""
    reasons = narrowing_options(options)
    if own.base is not None:
        reasons.append("--base")
        if not jobs:
            progress.say(f"No test has changed since {own.base}.", -9)
    planning.require_present(jobs)
    if suite.kind == "ported":
        workspace = Workspace(suite.root)
        require_current(workspace, jobs)
        warn_of_other_torch(workspace)
        for job in jobs.values():
            job.only = selected_tests(workspace, job.path) or ()
    if options.lf:
        if own.shard.count > 1:
            raise PorterError("--lf differs from machine to machine, so it cannot have --shard.")
        if failed := planning.keep_last_failed(jobs, history):
            jobs = failed
        else:
            progress.say("None of these tests failed last time, so all of them run.")
            reasons.remove("--lf")
    if any(job.wanted for job in jobs.values()):
        reasons.append("single tests were named")
    if any(job.only for job in jobs.values()):
        reasons.append("`only` in porter.toml")
    if reasons:
        progress.run.facts["partial"] = ", ".join(reasons)
    return jobs


def _keep_shard(
    jobs: dict[str, Job], shard: Shard, earlier: list[Result], progress: Progress
) -> dict[str, Job]:
    mine, digest = shards.split({path: job.source for path, job in jobs.items()}, shard, earlier)
    for path, part in mine.items():
        jobs[path].shard = part
    progress.run.facts["shard"] = f"{shard.number}/{shard.count}"
    progress.run.facts["shard-plan"] = digest
    return {path: job for path, job in jobs.items() if path in mine}


def _own_tests() -> list[str]:
    """What `--base` looks at in a checkout of torch_npu, if no target is named."""
    checkout = checkout_around(Path.cwd())
    return [os.path.relpath(checkout / "test")] if checkout else []


@contextmanager
def _changed_tests(suite: Suite, base: str, own: TestOptions) -> Iterator[ReachedTests]:
    if suite.kind == "own":
        yield changed_own_tests(suite.root, base)
        return
    workspace = Workspace(suite.root)
    require_synced(workspace)
    with branch_changes(workspace, base) as changes:
        yield ChangedTests(changes, partial(own.needing_a_port, workspace))


def _keep_changed(jobs: dict[str, Job], changed: ReachedTests, own: TestOptions) -> dict[str, Job]:
    paths = changed.files(jobs)
    for path in paths:
        jobs[path].filters.append(partial(changed.tests, path))
        jobs[path].is_unchanged = not (changed.has_changed(path) or changed.is_named(path))
    if paths and isinstance(changed, ChangedTests):  # a fresh clone has no generated/
        needed = changed.changes.ported | paths | changed.helpers(paths)
        own.write_missing(Workspace(changed.changes.new.root), needed)
    return {path: job for path, job in jobs.items() if path in paths}
