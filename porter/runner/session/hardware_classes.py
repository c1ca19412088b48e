"""Upstream's `--hw-classification`, which selects test classes by the hardware that they need."""

import sys

import pytest

from porter.errors import PorterError

OPTION = "--hw-classification"
_CLASSES = ("GENERIC", "ACCELERATOR", "CPU", "CUDA", "MPS", "XPU")
_HARNESS = "torch.testing._internal.common_utils"


def add_option(parser: pytest.Parser) -> None:
    """Call this after the conftest.py files are loaded. Upstream's own adds the option too."""
    if not hasattr(parser.parse_known_args([]), "hw_classification"):
        parser.getgroup("porter").addoption(
            OPTION,
            nargs="+",
            type=str.upper,
            choices=_CLASSES,
            help="Run only the test classes whose hw_classification is one of these.",
        )


def left_out(config: pytest.Config, items: list[pytest.Item]) -> list[pytest.Item]:
    """As upstream has it, a test without a class or without a classification is left out."""
    if not (wanted := config.getoption("hw_classification", None)):
        return []
    if (harness := sys.modules.get(_HARNESS)) and not hasattr(harness, "HardwareClassification"):
        raise PorterError(
            f"torch {sys.modules['torch'].__version__} does not classify its tests, so {OPTION} "
            "would select none. Leave the option out, or use a later release."
        )
    return [item for item in items if _classification(item) not in wanted]


def _classification(item: pytest.Item) -> str:
    declared = getattr(getattr(item, "cls", None), "hw_classification", None)
    return getattr(declared, "name", "")
