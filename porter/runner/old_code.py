"""Runs the tests that a branch changed on torch_npu's Python code as it was before the branch."""

import os
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from porter.errors import PorterError
from porter.plural import counted
from porter.results import summary
from porter.results.outcomes import FAILED, PASSES, Result
from porter.runner.pool.experiments import run_jobs
from porter.runner.pool.jobs import AT_EXIT, Job
from porter.runner.pool.scheduler import Pool
from porter.runner.reached_tests import ReachedTests
from porter.runtime import torch_npu_code
from porter.workspace.checkout import PACKAGE
from porter.workspace.files import write_atomic
from porter.workspace.git_history import History

_NATIVE = f"{PACKAGE}/csrc/"


def compare_with_old_code(pool: Pool, changed: ReachedTests, ref: str, workers: int | None) -> None:
    """Put each test's earlier outcome on its result, and the differences in the summary."""
    progress, checkout = pool.progress, torch_npu_code.choose(pool.suite.root)
    # `ref` is a commit of the tests' repository, which says nothing about another.
    if checkout is None or not pool.suite.root.resolve().is_relative_to(checkout):
        return
    history = History(checkout, "--base")
    commit = history.fork_point(ref)
    if not (edited := list(filter(_is_python_side, history.changed_since(commit)))):
        progress.remarks.append(f"torch_npu's Python code is the same as at {ref}.")
        return
    progress.remarks.append(
        f"The branch changes {counted(len(edited), 'file')} of torch_npu's Python code. "
        "That can also break tests that did not run."
    )
    ran = [each for each in progress.run.results if each.outcome in (*PASSES, FAILED)]
    if not (ran := [each for each in ran if each.test not in ("", AT_EXIT)]):
        return
    progress.say(f"Running {counted(len(ran), 'test')} on torch_npu's code at {ref}.")
    with TemporaryDirectory(prefix="porter-") as folder:
        _write_code(history, commit, Path(folder))
        try:
            found = _run(pool, ran, folder, workers)
        except PorterError as error:
            cause = str(error).replace(f"{os.path.realpath(folder)}/", "")
            progress.complaints.append(f"the tests could not run on the code at {ref}. {cause}")
            return
    # A file that does not load has one result for all its tests.
    before = {each.id: old for each in ran if (old := found.get(each.id) or found.get(each.file))}
    progress.run.facts["before"] = f"torch_npu's Python code at {commit[:9]}"
    progress.run.results[:] = [
        replace(each, before=before[each.id].outcome) if each.id in before else each
        for each in progress.run.results
    ]
    written = {
        (job.path, t) for job in progress.jobs for t in changed.edited(job.path, job.origins)
    }
    for result in ran:
        if words := _verdict(result, before.get(result.id), (result.file, result.test) in written):
            progress.remarks.append(words)
    fixed = sum(each.outcome in PASSES and each.before == FAILED for each in progress.run.results)
    progress.remarks.append(
        f"Fail before and pass after: {fixed:,} of {counted(len(ran), 'test')}."
    )


def _is_python_side(path: str) -> bool:
    return path.startswith(f"{PACKAGE}/") and not path.startswith(_NATIVE)


def _write_code(history: History, commit: str, folder: Path) -> None:
    files = history.files(commit, PACKAGE, "setup.py", "version.txt")
    files = {path: blob for path, blob in files.items() if not path.startswith(_NATIVE)}
    contents = history.blobs(files.values())
    for path, blob in files.items():
        write_atomic(folder / path, contents[blob])


def _run(pool: Pool, tests: list[Result], code: str, workers: int | None) -> dict[str, Result]:
    jobs: dict[str, Job] = {}
    for each in tests:
        jobs.setdefault(each.file, Job(pool.suite.tests, each.file)).wanted.append(each.test)
    results = run_jobs(
        pool.suite,
        list(jobs.values()),
        arguments=[*pool.arguments, torch_npu_code.OPTION, code],
        env={torch_npu_code.VARIABLE: code},
        timeout=pool.timeout,
        workers=workers,
        part_of=pool.progress,
    )
    return {result.id: result for result in results}


def _verdict(now: Result, old: Result | None, is_edited: bool) -> str:
    """Empty for a test that ran only because its file changed, and whose outcome is the same."""
    after = "passes" if now.outcome in PASSES else "fails"
    if old is None or old.outcome not in (*PASSES, FAILED):
        return f"no verdict before, {after} after: {now.id}{summary.reason(old) if old else ''}"
    before = "passes" if old.outcome in PASSES else "fails"
    if before == after:
        return f"{after} before and after: {now.id}" if is_edited else ""
    why = summary.reason(old) if before == "fails" else ""
    where = "" if old.test else " (its file does not load before)"
    return f"{before} before, {after} after: {now.id}{where}{why}"
