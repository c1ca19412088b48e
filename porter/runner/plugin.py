"""The pytest plugin. Every pytest on the machine loads this, so it only looks for ported tests."""

import os
from pathlib import Path

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("porter", "ported tests in a porter workspace")
    group.addoption(
        "--porter-device",
        choices=("auto", "npu", "sim"),
        help="Where ported tests run. auto, the default, is an NPU if CANN is installed.",
    )
    group.addoption(
        "--porter-patches-off",
        action="append",
        metavar="NAMES",
        help="Runtime patches to turn off, with commas between them, or `all`.",
    )
    group.addoption(
        "--porter-run-known",
        action="store_true",
        help="Run the known failures like any other test.",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    options = early_config.known_args_namespace
    if not options.help and (root := _workspace(options.file_or_dir)):
        from porter.runner.session.hooks import prepare

        prepare(options, root)


def pytest_configure(config: pytest.Config) -> None:
    if not config.option.help and (root := _workspace(config.args)):
        from porter.runner.session.hooks import configure

        configure(config, root)


def _workspace(arguments: list[str]) -> Path | None:
    """The workspace whose generated/ folder these arguments reach into."""
    for argument in arguments:
        path = Path(os.path.abspath(argument.partition("::")[0]))
        for folder in (path / "generated", path, *path.parents):
            if folder.name == "generated" and os.path.isfile(folder.with_name("porter.toml")):
                return folder.parent
    return None
