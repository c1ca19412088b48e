"""The `porter` command. A verb's module is imported only when that verb runs."""

from importlib import import_module

import click

from porter import __version__
from porter.errors import PorterError

VERBS = {
    "init": "Make this folder a workspace.",
    "sync": "Fill upstream_tests/ from PyTorch and record the pin.",
    "find": "List the upstream tests that use an API.",
    "apply": "Port files into generated/.",
    "save": "Store the edits made in generated/.",
    "regen": "Rebuild the diffs and carry hand edits over.",
    "resolve": "Take upstream's side or your own in conflicts.",
    "status": "Show what is stale, unsaved or in conflict.",
    "check": "Check the ported tests, with no torch and no device.",
    "import": "Take in a tree of hand-made patches.",
    "export": "Write one plain patch a file.",
    "branches": "Show which hand edits and known failures each git branch has.",
    "pick": "Bring hand edits and known failures over from a git branch or commit.",
    "test": "Run ported tests, isolated from crashes and hangs.",
    "triage": "Group failures by cause, and keep the known failures.",
    "report": "Write the review page or a PR summary.",
    "doctor": "Show what is installed and what is patched.",
}


class Verbs(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(VERBS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in VERBS:
            return None
        return import_module(f"porter.commands.{cmd_name}").command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(VERBS.items()))

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly on this one
        except (PorterError, OSError, UnicodeError) as error:
            click.echo(f"porter: {error}", err=True)
            ctx.exit(2)


@click.group(cls=Verbs, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="porter")
def main() -> None:
    """Port PyTorch's CUDA tests to Ascend NPUs."""
