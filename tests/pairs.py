"""For tests that depend on which pair of torch and torch_npu is installed."""

from importlib.metadata import version

import pytest

from porter import releases

IS_DEFAULT = releases.base(version("torch")) == releases.DEFAULT

# Each release has its own faults. The default pair has all those that the patches fix.
on_default_pair = pytest.mark.skipif(not IS_DEFAULT, reason="shows a fault of the default pair")
