"""A workspace whose generated/ is written directly: the runner does not care how it got there."""

import textwrap

from pairs import TORCH

from porter.results import junit

PREAMBLE = """\
from porter.runtime import npu_support
import torch_npu
from torch_npu.contrib import transfer_to_npu
"""


def generate(project, files):
    settings = project.root / "porter.toml"
    if not settings.exists():
        settings.write_text(f'torch_npu = "{TORCH}"\n')  # else each run warns of another torch
    for name, source in files.items():
        path = project.generated(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(source).lstrip("\n").replace("PREAMBLE\n", PREAMBLE))


def by_name(project, file=".porter/results.xml"):
    """Each result under the last part of its id."""
    found = junit.read(project.root / file)
    named = {result.id.rpartition("::")[2]: result for result in found}
    assert len(named) == len(found)
    return named


def outcomes(project, file=".porter/results.xml"):
    return {name: result.outcome for name, result in by_name(project, file).items()}
