"""Turns the targets and options of `porter test` into jobs."""

import os
import statistics
from argparse import Namespace
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import partial

from porter.errors import PorterError
from porter.results.history import RunHistory
from porter.runner.pool.jobs import AT_EXIT, Job
from porter.runner.session.run_context import narrowing_options
from porter.runner.suite import Suite, path_in
from porter.syntax.test_ids import first_part, split_first, with_parents
from porter.workspace import targets
from porter.workspace.files import walk
from porter.workspace.layout import Workspace, is_test_file
from porter.workspace.selection import selected_tests
from porter.workspace.targets import Target
from porter.workspace.tracked_files import tracked

_BYTES_A_SECOND = 10_000  # a rough guess, for a file that has never run


def find_targets(
    workspace: Workspace | None, typed: list[str], *, with_unported: bool
) -> tuple[Suite, list[Target]]:
    """Ported files if the targets name those, or else files that run where they are."""
    paths = list(map(path_in, typed))
    if workspace:
        present = workspace.generated_files
        own = present | workspace.stored_files | (tracked(workspace) & workspace.upstream_files)
        ported = set(filter(is_test_file, own | workspace.upstream_files if with_unported else own))
        # A file that is ported only because selected tests import it runs only if it is named.
        ported = {path for path in ported if selected_tests(workspace, path) != ()}
        known = own | present | workspace.upstream_files
        managed = (workspace.upstream, workspace.generated, workspace.patches)
        are_elsewhere = bool(paths) and all(
            (path.is_dir() or (path.suffix == ".py" and path.exists()))
            and not workspace.root.is_relative_to(path)
            and not any(map(path.is_relative_to, managed))
            for path in paths
        )
        if not are_elsewhere:
            found = targets.resolve(workspace, typed, known, ported)
            return Suite.ported(workspace.root), found if typed else [*map(Target, sorted(ported))]
    elif not typed:
        raise PorterError(
            "there is no porter.toml here or in a folder above. Run `porter init`, or name the "
            "test files to run as they are."
        )
    suite, found = Suite.own(typed), []
    for text, path in zip(typed, paths, strict=True):
        if not path.exists():
            raise PorterError(f"there is no {first_part(text)}. Name a file or a folder.")
        files = [path / name for name, _ in walk(path) if is_test_file(name)]
        for file in sorted(files) if path.is_dir() else [path]:
            found.append(Target(file.relative_to(suite.tests).as_posix(), split_first(text)[1]))
    return suite, found


def plan_jobs(suite: Suite, chosen: list[Target], options: Namespace) -> dict[str, Job]:
    ignored = [os.path.abspath(path) for path in options.ignore or ()]
    patterns = [os.path.abspath(pattern) for pattern in options.ignore_glob or ()]
    whole = {target.path for target in chosen if not target.test}
    jobs: dict[str, Job] = {}
    for target in chosen:
        file = suite.tests / target.path
        if any(map(file.is_relative_to, ignored)):
            continue
        if any(fnmatchcase(str(file), pattern) for pattern in patterns):
            continue
        job = jobs.setdefault(target.path, Job(suite.tests, target.path))
        if target.path not in whole:
            job.wanted.append(target.test)
    return jobs


def require_present(jobs: dict[str, Job]) -> None:
    for job in jobs.values():
        name = job.path.removeprefix("test/")
        if not job.file.is_file():
            raise PorterError(f"{name} is not in generated/. Run `porter apply {name}`.")
        if job.file.suffix != ".py":
            raise PorterError(f"{name} is not a Python file. Name a test file or a folder.")


def keep_last_failed(jobs: dict[str, Job], history: RunHistory) -> dict[str, Job]:
    kept = {}
    for path, job in jobs.items():
        if failed := history.failed_in(path):
            kept[path] = job
            if not failed & {"", AT_EXIT}:
                job.filters.append(partial(_within, failed))
    return kept


def _within(names: set[str], tests: Iterable[str]) -> list[str]:
    # A name may be that of a class that did not load.
    return [test for test in tests if not names.isdisjoint(with_parents(test))]


def in_order(jobs: dict[str, Job], history: RunHistory, options: Namespace) -> list[Job]:
    """The longest first, so that no worker is left with a long file at the end."""
    timed = [job for job in jobs.values() if job.path in history.seconds]
    rates = [history.seconds[job.path] / (len(job.source) + _BYTES_A_SECOND) for job in timed]
    rate = statistics.median(rates) if rates else 1 / _BYTES_A_SECOND
    for job in jobs.values():
        guess = (len(job.source) + _BYTES_A_SECOND) * rate
        job.expected_seconds = history.seconds.get(job.path, guess)
        is_whole = job.is_whole_file and not narrowing_options(options)
        job.is_timed = is_whole and job.path in history.seconds
        job.first = history.failed_in(job.path) if options.failedfirst else set()
    return sorted(jobs.values(), key=lambda job: (not job.first, -job.expected_seconds, job.path))
