import os
from pathlib import Path

import click

from porter.plural import counted

_OUTPUT = click.Path(dir_okay=False, allow_dash=True)


@click.command("report")
@click.option("--base", metavar="GIT_REF", help="Show what changed in the ported tests since then.")
@click.option(
    "--results",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False),
    help="A JUnit file; give it once for each shard. [default: those of the last `porter test`]",
)
@click.option("--html", type=_OUTPUT, help="Where to write the page; - prints it.")
@click.option("--markdown", type=_OUTPUT, help="Where to write the PR summary; - prints it.")
def command(
    base: str | None, results: tuple[str, ...], html: str | None, markdown: str | None
) -> None:
    """Write the review page and a summary for a pull request.

    With neither --html nor --markdown, both are written, to .porter/report.html and report.md.
    """
    from porter.report.gather import diffs_newer_than, gather
    from porter.report.markdown import as_markdown
    from porter.report.page import as_html
    from porter.results.junit import NAME, read_run
    from porter.results.outcomes import Run, distinct
    from porter.workspace.layout import Workspace
    from porter.workspace.upstream import require_synced

    workspace = Workspace.find()
    last = workspace.private / NAME
    runs = [read_run(path) for path in results or [last] * last.exists()]
    run = Run(
        distinct(result for run in runs for result in run.results),
        {"device": "; ".join(sorted({run.facts.get("device", "") for run in runs} - {""}))},
    )
    with workspace.lock(shared=True):
        require_synced(workspace)
        report = gather(workspace, run, base)
        if runs and not results and (newer := diffs_newer_than(workspace, last)):
            stale = (
                f"{counted(newer, 'diff')} changed after these results. Run `porter test` again."
            )
            report.notes.append(stale)
    if html is None and markdown is None:
        html, markdown = (workspace.at(workspace.private, f"report.{x}") for x in ("html", "md"))
    for target, render in (html, as_html), (markdown, as_markdown):
        if target == "-":
            click.echo(render(report), nl=False)
        elif target is not None:
            Path(target).parent.mkdir(parents=True, exist_ok=True)
            Path(target).write_bytes(render(report))
            click.echo(f"Wrote {os.path.relpath(target)}.", err=True)
