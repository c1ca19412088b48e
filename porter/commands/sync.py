import click

from porter.plural import counted


@click.command("sync")
@click.option("--upstream", metavar="URL|DIR", help="Move to another git URL or folder.")
@click.option("--ref", help="Move the pin to this branch, tag or full commit id.")
def command(upstream: str | None, ref: str | None) -> None:
    """Fill upstream_tests/ from upstream, and record the pin in porter.toml."""
    from porter.workspace.layout import Workspace
    from porter.workspace.upstream import sync

    workspace = Workspace.find()
    with workspace.lock():
        done = sync(workspace, upstream, ref)
    for path in done.links:
        click.echo(f"{path} was left out: it is a link to no file inside upstream", err=True)
    pin = f" at {done.upstream.pin}" if "@" in done.upstream.pin else ""
    click.echo(
        f"{counted(done.files, 'file')} from {done.upstream.source}{pin}: "
        f"{done.changed:,} written, {done.removed:,} removed."
    )
    if done.torch_npu:
        click.echo(f"Set torch_npu to {done.torch_npu} in porter.toml, to fit upstream's version.")
    if (done.changed or done.removed) and workspace.diff_files:
        click.echo("If upstream moved, run `porter regen patches/` to update the diffs.")
