from pathlib import Path

import click

from porter.plural import counted


@click.command("export")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--force", is_flag=True, help="Replace hand-made patches in DIR/test, keeping a copy."
)
def command(folder: Path, force: bool) -> None:
    """Write one plain patch for each file under DIR/test, for a `patch -p1` loop.

    The patches of an earlier export that are no longer needed are removed.
    """
    from porter.importing.export_patches import export
    from porter.runtime.patches import OWN_FOLDER, WORKSPACE
    from porter.workspace.layout import Workspace

    workspace = Workspace.find()
    done = export(workspace, folder, force)
    for name in done.removed:
        click.echo(f"removed {folder / 'test' / name}")
    if done.copies:
        click.echo(f"Kept {counted(len(done.copies), 'hand-made file')} under .porter/backups/.")
    if any((workspace.root / OWN_FOLDER).glob("*.py")):
        click.echo(
            f"{OWN_FOLDER}/ is not part of the export. To use it in the patched tree, set "
            f"{WORKSPACE}={workspace.root} where the tests run."
        )
    click.echo(
        f"{counted(done.patches, 'patch file')} in {folder / 'test'}: {done.written:,} written, "
        f"{done.patches - done.written:,} unchanged."
    )
