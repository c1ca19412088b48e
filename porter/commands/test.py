"""porter test"""

import click

from porter.errors import PorterError


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("words", nargs=-1, type=click.UNPROCESSED, metavar="[TARGET]... [PYTEST OPTION]...")
@click.option(
    "-n",
    "--numprocesses",
    "workers",
    type=click.IntRange(1, 1024),
    default=1,
    metavar="N",
    help="Worker processes, each on one card.",
)
@click.option("--shard", default="1/1", metavar="I/N", help="Run the Ith of N parts.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=600,
    show_default=True,
    metavar="S",
    help="Seconds that one test may take.",
)
def command(words: tuple[str, ...], workers: int, shard: str, timeout: float) -> None:
    """Run ported tests, isolated from crashes, hangs and a poisoned device.

    With no target, runs every test file in generated/. pytest's options (-k, -x, -v, --junitxml,
    --porter-device) pass through. The results are kept in .porter/results.xml.
    """
    from importlib.util import find_spec

    from porter.workspace.layout import Workspace

    workspace = Workspace.find()
    if missing := [name for name in ("pytest", "psutil") if find_spec(name) is None]:
        raise PorterError(f"{missing[0]} is not installed. Run `pip install 'porter[npu]'`.")

    from porter.runner.pool.jobs import Shard
    from porter.runner.pool.run import run

    raise SystemExit(run(workspace, words, workers, Shard.parse(shard), timeout))
