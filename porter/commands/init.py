from pathlib import Path

import click


@click.command("init")
@click.option("--upstream", metavar="URL|DIR", help="A git URL, or a folder that holds test/.")
@click.option("--ref", default="", help="A branch, a tag or a full commit id.")
def command(upstream: str | None, ref: str) -> None:
    """Make this folder a workspace. The default upstream is PyTorch on GitHub."""
    from porter.workspace.new_workspace import create

    create(Path.cwd(), upstream, ref)
    click.echo("Wrote porter.toml, .gitignore and .gitattributes. Next, run `porter sync`.")
