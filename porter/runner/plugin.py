"""The pytest plugin. Every pytest on the machine loads this, so it only looks for work to do."""

from argparse import Namespace
from collections.abc import Generator

import pytest

from porter.runner import suite
from porter.runner.suite import Suite


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("porter", "tests on an Ascend NPU or its simulator")
    group.addoption(
        "--porter-device",
        choices=("auto", "npu", "sim"),
        help="Where tests run. The default, auto, is the NPU if this machine has one. "
        "Outside a workspace, this option makes porter run the tests on torch_npu as it is.",
    )
    group.addoption(
        "--porter-torch-npu",
        metavar="wheel|FOLDER",
        help="Whose Python code is tested: the installed wheel's, or a checkout's. "
        "The default is the checkout of torch_npu that you are in, or that porter.toml names.",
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


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser
) -> Generator[None, None, None]:
    options = early_config.known_args_namespace
    if found := _suite(options, options.file_or_dir):
        from porter.runner.session.hooks import prepare

        prepare(options, found)
    yield
    if found or getattr(options, "porter_only_parse", False):
        from porter.runner.session.hardware_classes import add_option

        add_option(parser)


def pytest_configure(config: pytest.Config) -> None:
    if found := _suite(config.option, config.args):
        from porter.runner.session.hooks import configure

        configure(config, found)


def _suite(options: Namespace, arguments: list[str]) -> Suite | None:
    if options.help or getattr(options, "porter_only_parse", False):
        return None
    found = suite.of_this_worker or Suite.of_workspace_in(arguments or ["."])
    is_asked_for = options.porter_device or options.porter_torch_npu
    return found or (Suite.own(arguments) if is_asked_for else None)
