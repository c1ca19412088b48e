"""Turns the name that a user typed into the names that tests may use for it."""

import re
from functools import cache
from itertools import product
from typing import NamedTuple

from porter.analysis.values import Name
from porter.cuda_words import respell
from porter.errors import PorterError
from porter.rewrite.tables import names as tables

_MOST_PARTS = 12
_NPU_WORDS = re.compile(f"({'|'.join(map(respell, ['cuda', 'nccl']))})", re.IGNORECASE)
_CUDA_WORDS = ("cuda", "CUDA", "Cuda", "nccl", "NCCL", "Nccl", "gpu", "GPU")
_OPERATOR = re.compile(r"(?:torch_npu(?!\.npu$)|torch\.ops\.npu|torch(?=\._?npu_))\.(\w+)")
# Modules whose members torch or torch_npu also exports from the package above them.
_EXPORTED_ABOVE = re.compile(
    r"(?<=^torch\.cuda)\.(?:graphs|memory|random|streams)(?=\.)"
    r"|(?<=^torch\.npu)\.(?:graphs|memory|random|streams|utils|npu_config|autocast_utils"
    r"|deterministic|_recovery)(?=\.)"
    r"|(?<=^torch_npu\.profiler)\.(?:profiler|scheduler|experimental_config)(?=\.)"
    r"|(?:(?<=^torch_npu\.contrib\.module)|(?<=^torch_npu\.contrib\.function))\.[a-z_]+(?=\.)"
    r"|(?<=^torch\.distributed)\.distributed_c10d(?=\.)"
    r"|(?<=^torch\.nn)\.modules(?:\.[a-z_]+)?(?=\.[A-Z])"
    r"|(?<=^torch\.nn\.parallel)\.distributed(?=\.)"
    r"|(?<=^torch\.utils\.data)\.(?:dataset|sampler|distributed)(?=\.[A-Z])"
    r"|(?<=\.amp)\.(?:autocast_mode|grad_scaler)(?=\.)"
    r"|(?<=^torch)\.(?:functional|random|serialization|_tensor)(?=\.)"
)


class Query(NamedTuple):
    """A use matches if its full name ends with one of `names`."""

    names: frozenset[Name]
    on_values: bool = True  # whether a method may be called on a value of unknown type

    @property
    def words(self) -> set[str]:
        """Every file that uses the API holds one of these."""
        return {name[-1] for name in self.names}


def parse(typed: str) -> Query:
    """For upstream's tests."""
    return _query(_upstream_spellings(_dotted(typed)))


def parse_for_npu(typed: str, *, with_cuda: bool = False) -> Query:
    """For tests that are written for the NPU."""
    text = _dotted(typed)
    renamed = {
        new + text.removeprefix(old)
        for old, new in tables.RENAMES.items()
        if f"{text}.".startswith(f"{old}.")
    }
    names = {each for name in (respell(text), *renamed) for each in _npu_spellings(name)}
    if text.startswith("torch_npu."):  # such a name has no twin, even if it says `gpu`
        names.add(text)
    return _query(names | _upstream_spellings(text) if with_cuda else names)


def _npu_spellings(name: str) -> set[str]:
    """torch_npu exports each of its operators under several names."""
    if operator := _OPERATOR.fullmatch(name):
        owners = ["torch_npu", "torch.ops.npu"]
        if "npu_" in operator[1]:  # under any other name, torch may have a function of its own
            owners += "torch", "torch.Tensor"
        return {f"{owner}.{operator[1]}" for owner in owners}
    return {name, re.sub(r"^torch\._C\.(?=_npu)", "torch_npu._C.", name)}


def _query(names: set[str]) -> Query:
    return Query(frozenset(canonical(tuple(name.split("."))) for name in names))


def _dotted(typed: str) -> str:
    text = typed.strip().strip("`").removesuffix("()").strip(".")
    parts = text.split(".")
    if not all(map(str.isidentifier, parts)) or len(parts) > _MOST_PARTS:
        raise PorterError(
            f"`{typed}` is not a dotted Python name. Give one such as torch.cuda.Stream.query."
        )
    return text


@cache
def canonical(name: Name) -> Name:
    """Torch's shortest name for a thing: `torch.optim.Adam` for `torch.optim.adam.Adam`."""
    if name[:2] == ("torch_npu", "npu"):  # one module, under two names
        name = ("torch", *name[1:])
    if name[0] not in ("torch", "torch_npu") or len(name) < 3:
        return name
    parts = _EXPORTED_ABOVE.sub("", ".".join(name)).split(".")
    following = [*parts[1:], ""]
    return tuple(
        part
        for part, inner in zip(parts, following, strict=True)
        if not (part.islower() and is_class(inner) and part.replace("_", "") == inner.lower())
    )


def is_class(word: str) -> bool:
    return word.lstrip("_")[:1].isupper()


def _upstream_spellings(name: str) -> set[str]:
    """The name itself, and each name that the rules could turn into it."""
    in_torch = re.sub(r"^torch_npu\.(?=npu\b|_C\b|profiler\b|distributed\b)", "torch.", name)
    found = {name, in_torch}
    for (old, new), typed in product(tables.RENAMES.items(), (name, in_torch)):
        if f"{typed}.".startswith(f"{new}."):
            found.add(old + typed.removeprefix(new))
    pieces = _NPU_WORDS.split(in_torch, maxsplit=4)
    choices = ([each, *(word for word in _CUDA_WORDS if respell(word) == each)] for each in pieces)
    return found | set(map("".join, product(*choices)))
