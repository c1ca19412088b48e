"""Turns the name that a user typed into the names that upstream's code may use for it."""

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
# Modules whose members torch also exports from the package above them.
_EXPORTED_ABOVE = re.compile(
    r"(?<=^torch\.cuda)\.(?:graphs|memory|random|streams)(?=\.)"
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
    text = typed.strip().strip("`").removesuffix("()").strip(".")
    parts = text.split(".")
    if not all(map(str.isidentifier, parts)) or len(parts) > _MOST_PARTS:
        raise PorterError(
            f"`{typed}` is not a dotted Python name. Give one such as torch.cuda.Stream.query."
        )
    names = {canonical(tuple(each.split("."))) for each in _upstream_spellings(text)}
    return Query(frozenset(names))


@cache
def canonical(name: Name) -> Name:
    """Torch's shortest name for a thing: `torch.optim.Adam` for `torch.optim.adam.Adam`."""
    if name[0] != "torch" or len(name) < 3:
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
