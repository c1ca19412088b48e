"""The NPU twin of a dotted name, checked against the release's API table."""

import re
from collections.abc import Container
from functools import cache
from typing import NamedTuple

from porter.cuda_words import FAMILY, MODULES, respell
from porter.rewrite import api
from porter.rewrite.tables import names

_LIBRARY_CALL = re.compile(
    r"torch\.(?:ops\.\w+\.|_C\.(?:_nn\.)?)?\w*(?:cudnn|cusparse|(?<=\.)nccl_)\w*"
)
_LIBRARY_SETTING = re.compile(r"torch\._C\._[gs]et_\w+")
_BINDING = re.compile(r"torch\._C\.(?:_cuda|_CUDA|_Cuda|_nccl|_nvtx|_distributed_c10d\.\w*nccl)\w*")


class Twin(NamedTuple):
    """`old`, the start of a name, becomes `new`. With no `new`, torch_npu lacks `old`."""

    old: str
    new: str = ""


def under(name: str, prefixes: Container[str]) -> str:
    """The longest of the prefixes that `name` is, or lies under."""
    while name and name not in prefixes:
        name = name.rpartition(".")[0]
    return name


@cache
def twin(name: str, release: str) -> Twin | None:
    """None for a name that needs no twin."""
    table = api.table(release)
    if old := under(name, names.RENAMES):
        new = names.RENAMES[old]
        if old in MODULES and name != old:
            member = name[len(old) + 1 :].partition(".")[0]
            old, new = f"{old}.{member}", f"{new}.{member}"
        if not new.startswith(("torch.npu.", "torch_npu.")) or table.has(new + name[len(old) :]):
            return Twin(old, new)
        return Twin(name if table.has(new) else old)
    if old := under(name, names.LACKING):
        return Twin(old)
    if under(name, names.HARMLESS):
        return None
    if module := under(name, MODULES):
        member = name[len(module) + 1 :].partition(".")[0]
        old = f"{module}.{member}".rstrip(".")
        # torch_npu files some members elsewhere, but exports them all from `torch.npu`.
        flat = member and module in ("torch.cuda.memory", "torch.cuda.streams", "torch.cuda.graphs")
        for new in [_respelled(old), *([f"torch.npu.{_respelled(member)}"] if flat else [])]:
            if table.has(new):
                return Twin(old, new) if table.has(new + name[len(old) :]) else Twin(name)
        return Twin(old if table.has(_respelled(module)) else module)
    if found := _BINDING.match(name):
        new = "torch_npu" + _respelled(found[0]).removeprefix("torch")
        return Twin(found[0], new if table.has(new) else "")
    if (found := _LIBRARY_CALL.match(name)) and not _LIBRARY_SETTING.match(name):
        return Twin(found[0])
    return None


def _respelled(name: str) -> str:
    return ".".join(respell(part) if FAMILY.search(part) else part for part in name.split("."))


def variable_twin(variable: str, release: str) -> str:
    """The environment variable that the release reads in its place. Empty if there is none."""
    new = names.ENVIRONMENT.get(variable, "")
    # Earlier releases spell HCCL's settings without TORCH_.
    return next(filter(api.table(release).reads, (new, new.removeprefix("TORCH_"))), "")


def keyword_twin(callee: str, keyword: str, release: str) -> str:
    """How the callee's twin spells a keyword. Empty if it does not take it."""
    found = twin(callee, release)
    if not found or not found.new or found.old != callee:
        return keyword
    parameters = api.table(release).parameters(found.new)
    if parameters is not None and keyword in parameters:
        return keyword
    is_open = parameters is None or any(name.startswith("**") for name in parameters)
    return names.KEYWORDS.get((found.new.rpartition(".")[2], keyword), keyword if is_open else "")
