import os
from pathlib import Path

import click

from porter.plural import counted

_OUTPUT = click.Path(dir_okay=False, allow_dash=True)


@click.command("report")
@click.option("--base", metavar="GIT_REF", help="Show only what this branch changes since GIT_REF.")
@click.option(
    "--results",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False),
    help="A JUnit file. Give it once for each shard. [default: those of the last `porter test`]",
)
@click.option("--html", type=_OUTPUT, help="Where to write the page. Use - to print it.")
@click.option("--markdown", type=_OUTPUT, help="Where to write the summary. Use - to print it.")
def command(
    base: str | None, results: tuple[str, ...], html: str | None, markdown: str | None
) -> None:
    """Write the review page, and a summary for a pull request.

    If you give neither --html nor --markdown, both are written, to .porter/report.html and
    .porter/report.md.
    """
    from porter.checks import github
    from porter.report.gather import diffs_newer_than, gather
    from porter.report.html_page import as_html
    from porter.report.markdown import as_markdown
    from porter.results.junit import NAME
    from porter.results.run_comparison import merge
    from porter.workspace.layout import Workspace
    from porter.workspace.upstream import require_synced

    workspace = Workspace.find()
    last = workspace.private / NAME
    uses_last_run = not results and last.exists()
    run = merge([last] if uses_last_run else map(Path, results))
    with workspace.lock(shared=True):
        require_synced(workspace)
        report = gather(workspace, run, base)
        if uses_last_run and (newer := diffs_newer_than(workspace, last)):
            changed = f"{counted(newer, 'diff')} changed after these results."
            report.notes.append(f"{changed} Run `porter test` again.")
    if html is None and markdown is None:
        html, markdown = (workspace.at(workspace.private, f"report.{x}") for x in ("html", "md"))
    if html:
        _write(html, as_html(report))
    if markdown and markdown == github.job_summary_file():
        # A job summary holds more than a comment does, and other commands write to it too.
        before = Path(markdown).read_bytes() if os.path.isfile(markdown) else b""
        room = github.SUMMARY_BYTES - len(before)
        _write(markdown, before + as_markdown(report, workspace.root, room))
    elif markdown:
        _write(markdown, as_markdown(report, workspace.root))


def _write(target: str, content: bytes) -> None:
    if target == "-":
        click.echo(content, nl=False)
        return
    Path(target).parent.mkdir(parents=True, exist_ok=True)
    Path(target).write_bytes(content)
    click.echo(f"Wrote {os.path.relpath(target)}.", err=True)
