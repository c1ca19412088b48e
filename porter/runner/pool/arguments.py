"""Tells the targets of `porter test` from pytest's options, with pytest's own parser."""

from argparse import Namespace
from collections.abc import Generator

import pytest

from porter.errors import PorterError

# They need a terminal, or a single process.
_NOT_ISOLATED = {
    "usepdb": "--pdb",
    "trace": "--trace",
    "stepwise": "--stepwise",
    "setuponly": "--setup-only",
    "setupplan": "--setup-plan",
}


class _Word(str):
    """An argument that keeps its identity: in `-k nn nn`, only the second is a target."""


class _OptionReader:
    options: Namespace | None = None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(
        self, early_config: pytest.Config
    ) -> Generator[None, None, None]:
        early_config.known_args_namespace.porter_only_parse = True
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> int:
        self.options = config.option
        return 0


def split(words: tuple[str, ...]) -> tuple[list[str], list[str], Namespace]:
    """The targets, the arguments for each worker, and what pytest makes of those."""
    given = [_Word(word) for word in words]
    reader = _OptionReader()
    pytest.main(["--noconftest", "--assert=plain", *given], plugins=[reader])
    if (options := reader.options) is None:
        raise PorterError("pytest does not take these options. Run `pytest --help`.")
    for name, spelling in _NOT_ISOLATED.items():
        if getattr(options, name, False):
            raise PorterError(f"{spelling} needs a single process. Run `pytest {spelling} ...`.")
    targets = {id(word) for word in options.file_or_dir}
    return (
        [str(word) for word in given if id(word) in targets],
        [str(word) for word in given if id(word) not in targets],
        options,
    )
