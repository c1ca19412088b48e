"""A run of `porter test`, from the words that were typed to its exit code."""

import os
import signal
from argparse import Namespace
from fnmatch import fnmatchcase
from pathlib import Path

from porter.errors import PorterError
from porter.results.junit import NAME as RESULTS
from porter.results.known_failures import KnownFailures
from porter.results.outcomes import Place
from porter.runner.pool.arguments import split
from porter.runner.pool.jobs import Shard, plan_jobs
from porter.runner.pool.progress import INTERRUPTED, Progress
from porter.runner.pool.scheduler import Pool
from porter.runner.rerun import RerunCommand
from porter.runner.session.run_context import choose_device
from porter.runner.stale_files import require_current
from porter.workspace import targets
from porter.workspace.layout import Workspace


def run(
    workspace: Workspace, words: tuple[str, ...], workers: int, shard: Shard, timeout: float
) -> int:
    os.environ["PORTER_WORKSPACE"] = str(workspace.root)
    typed, arguments, parsed = split(words)
    jobs = plan_jobs(workspace.generated, _files(workspace, typed, parsed), shard)
    known = None if parsed.porter_run_known else KnownFailures(workspace.root)
    place = Place(choose_device(parsed))
    junit = Path(parsed.xmlpath).expanduser() if parsed.xmlpath else None
    if junit:  # now, so that a path that cannot be written does not cost a whole run
        junit.parent.mkdir(parents=True, exist_ok=True)
        junit.open("a").close()
    progress = Progress(workspace.private / RESULTS, junit, parsed.verbose, parsed.maxfail)
    if shard.count > 1:
        progress.run.facts["shard"] = f"{shard.number}/{shard.count}"

    # A flag, not an exception: the pool must not be left half way through a step.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, lambda *_: setattr(progress, "stopped", INTERRUPTED))
    arguments.append(f"--rootdir={workspace.root}")
    pool = Pool(
        workspace.generated,
        arguments,
        timeout,
        known,
        place,
        progress,
        parsed.collectonly,
        RerunCommand(place.device, parsed),
    )
    try:
        pool.run(jobs, workers)
    except BaseException as error:
        if not progress.stopped:
            if progress.run.results:
                progress.save(f"it ended on an error: {error}")
            raise
    # A mistyped name must not cost the last run's results.
    ran = progress.run.results or progress.stopped or (shard.count > 1 and not progress.complaints)
    if ran and not parsed.collectonly:
        progress.close(tracebacks=parsed.tbstyle != "no")
    if progress.stopped == INTERRUPTED:
        return 130
    if progress.complaints:
        raise PorterError("\n".join(dict.fromkeys(progress.complaints)))
    if not (ran or progress.listed):
        raise PorterError("no test was selected. Run `porter test --collect-only` to list them.")
    return 1 if progress.failures else 0


def _files(workspace: Workspace, typed: list[str], parsed: Namespace) -> dict[str, list[str]]:
    """Each file to run, with the tests that are wanted of it, or none for all."""
    present = workspace.generated_files
    ported = {path for path in present | workspace.stored_files if _is_test_file(path)}
    if typed:
        chosen = targets.resolve(
            workspace, typed, ported | present | workspace.upstream_files, ported
        )
    else:
        chosen = [targets.Target(path) for path in sorted(ported)]
    ignored = [os.path.abspath(path) for path in parsed.ignore or ()]
    patterns = [os.path.abspath(pattern) for pattern in parsed.ignore_glob or ()]
    whole = {target.path for target in chosen if not target.test}
    files: dict[str, list[str]] = {}
    for target in chosen:
        name = target.path.removeprefix("test/")
        file = workspace.generated / target.path
        if any(map(file.is_relative_to, ignored)) or any(
            fnmatchcase(str(file), p) for p in patterns
        ):
            continue
        if target.path not in present:
            raise PorterError(f"{name} is not in generated/. Run `porter apply {name}`.")
        if file.suffix != ".py":
            raise PorterError(f"{name} is not a Python file. Name a test file or a folder.")
        files.setdefault(target.path, []).extend([] if target.path in whole else [target.test])
    if not files:
        wanted = " ".join(typed) or "--all"
        raise PorterError(f"there is no ported test file to run. Run `porter apply {wanted}`.")
    require_current(workspace, files)
    return files


def _is_test_file(path: str) -> bool:
    name = path.rpartition("/")[2]
    return name.endswith("_test.py") or (name.startswith("test_") and name.endswith(".py"))
