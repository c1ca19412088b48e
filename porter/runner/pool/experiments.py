"""Runs chosen tests again under other conditions, for `porter triage` and `--base`."""

import os
from collections.abc import Iterable, Mapping, Sequence
from unittest import mock

from porter.results.outcomes import Place, Result
from porter.runner.pool.jobs import AT_EXIT, Job
from porter.runner.pool.progress import SILENT, Progress
from porter.runner.pool.scheduler import Pool
from porter.runner.session.run_context import choose_device
from porter.runner.stale_files import require_current
from porter.runner.suite import Suite
from porter.syntax.test_ids import cpu_variant, first_part, npu_spelling, split_first
from porter.workspace.layout import Workspace


def run_tests(
    workspace: Workspace,
    test_ids: Iterable[str],
    *,
    env: Mapping[str, str],
    alone: bool = False,
    unported: bool = False,
    plugin: str = "",
    timeout: float = 600,
) -> dict[str, Result]:
    """The result for each id. Nothing is printed or saved, and known failures do not apply.

    `alone` gives each test a process of its own. `unported` runs the test's CPU variant from the
    upstream file, without torch_npu. A test that does not exist has no result, and one whose file
    does not load has the file's.
    """
    suite = Suite.ported(workspace.root)
    if unported:
        suite = Suite(workspace.root, workspace.upstream, "upstream")
    running_ids = {
        given: cpu_variant(given) if unported else npu_spelling(given)
        for given in test_ids
        if (suite.tests / first_part(given)).is_file()
    }
    jobs: dict[tuple[str, bool], Job] = {}
    for test_id in running_ids.values():
        path, test = split_first(test_id)
        is_whole = test in ("", AT_EXIT)
        key = test_id if alone or is_whole else path, is_whole
        job = jobs.setdefault(key, Job(suite.tests, path))
        if not is_whole:
            job.wanted.append(test)
    if not unported:
        require_current(workspace, {job.path for job in jobs.values()})
    arguments = ["--noconftest"] if unported else []
    arguments += ["-p", plugin] if plugin else []
    found = run_jobs(suite, list(jobs.values()), arguments=arguments, env=env, timeout=timeout)
    results = {npu_spelling(result.id): result for result in found}
    return {
        given: result
        for given, test_id in running_ids.items()
        if (result := results.get(test_id) or results.get(first_part(test_id)))
    }


def run_jobs(
    suite: Suite,
    jobs: list[Job],
    *,
    arguments: Sequence[str],
    env: Mapping[str, str],
    timeout: float,
    workers: int | None = 1,
    part_of: Progress | None = None,
) -> list[Result]:
    """It stops when the run that it is `part_of` is interrupted."""
    progress = Progress(None, None, SILENT, 0, part_of)
    with mock.patch.dict(os.environ, env):
        place = Place(choose_device(suite))
        arguments = ["--porter-run-known", *arguments]
        Pool(suite, arguments, timeout, None, place, progress).run(jobs, workers)
    return progress.run.results
