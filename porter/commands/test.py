"""porter test"""

from collections.abc import Iterable
from pathlib import Path

import click

from porter.errors import PorterError
from porter.workspace.layout import Workspace

MOST_WORKERS = 1024


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("words", nargs=-1, type=click.UNPROCESSED, metavar="[TARGET]... [PYTEST OPTION]...")
@click.option(
    "-n",
    "--numprocesses",
    "workers",
    default="1",
    metavar="N|auto",
    help="Worker processes. `auto` is one for each NPU, or for each CPU on the simulator.",
)
@click.option("--base", metavar="REF", help="Run only the tests that changed since this git ref.")
@click.option("--shard", default="1/1", metavar="I/N", help="Run the Ith of N parts.")
@click.option(
    "--times",
    multiple=True,
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="JUNIT_FILE",
    help="Balance the shards by the times of this earlier run.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=600,
    show_default=True,
    metavar="S",
    help="Seconds that one test may take.",
)
def command(
    words: tuple[str, ...],
    workers: str,
    base: str | None,
    shard: str,
    times: tuple[Path, ...],
    timeout: float,
) -> None:
    """Run tests, isolated from crashes, hangs and a poisoned device.

    With no target, this runs every test file in generated/. Files outside the workspace, such as
    torch_npu's own tests, run as they are. pytest's options work too: -k, -x, -v, --lf, --ff,
    --junitxml, --porter-device. The results are kept in .porter/results.xml.
    """
    from importlib.util import find_spec

    if missing := [name for name in ("pytest", "psutil") if find_spec(name) is None]:
        raise PorterError(f"{missing[0]} is not installed. Run `pip install 'porter[npu]'`.")

    from porter.runner.pool.run import TestOptions, run
    from porter.runner.pool.shards import Shard

    own = TestOptions(
        _worker_count(workers), Shard.parse(shard), times, timeout, base, _apply, _needing_a_port
    )
    raise SystemExit(run(words, own))


def _worker_count(text: str) -> int | None:
    if text.strip().lower() == "auto":
        return None
    if not (text.strip().isdecimal() and len(text) < 9 and 1 <= int(text) <= MOST_WORKERS):
        raise PorterError(f"-n is {text!r}. Give a number from 1 to {MOST_WORKERS}, or `auto`.")
    return int(text)


def _apply(workspace: Workspace, paths: Iterable[str]) -> None:
    from porter.porting.updater import updating
    from porter.workspace.dependencies import with_dependencies

    if not (missing := set(paths) - workspace.generated_files):
        return
    with updating(workspace, migrate=False) as updater:
        written = updater.apply(with_dependencies(workspace, missing) - workspace.generated_files)
    # A test that needs one of these files is refused, or fails.
    for note in (note for each in written if each.code for note in each.notes):
        click.echo(note, err=True)


def _needing_a_port(workspace: Workspace, paths: Iterable[str]) -> set[str]:
    from porter.porting.rule_cache import run_rules

    results = run_rules(workspace, paths).items()
    return {path for path, ruled in results if isinstance(ruled, PorterError) or ruled.diff}
