import sys

import click


@click.command("branches")
@click.argument("refs", nargs=-1, required=True, metavar="BRANCH...")
@click.option(
    "--only",
    "targets",
    multiple=True,
    metavar="TARGET",
    help="Show only this file, folder or FILE::Class::test. May be given more than once.",
)
@click.option("--missing", is_flag=True, help="Show only the rows that leave work to do.")
@click.option(
    "--format", "form", type=click.Choice(["text", "json"]), default="text", show_default=True
)
def command(refs: tuple[str, ...], targets: tuple[str, ...], missing: bool, form: str) -> None:
    """Show each hand edit and known failure against these git branches. Nothing is checked out.

    On each branch it is there, missing, not needed, or would conflict. One branch alone is
    compared with HEAD. Exits 1 if anything is missing, would conflict or cannot be told.
    """
    from porter.branches import output
    from porter.branches.table import compare
    from porter.workspace.layout import Workspace

    workspace = Workspace.find()
    with workspace.lock(shared=True):
        table = compare(workspace, refs, targets)
    rows = [row for row in table.rows if row.is_open or not missing]
    click.echo((output.as_json if form == "json" else output.as_text)(table, rows))
    sys.exit(any(row.is_open for row in rows))
