"""Notes that a test ran through a patch to torch_npu's behaviour, which may hide a fault."""

from collections.abc import Iterator
from contextlib import contextmanager

from porter.results import notes

_probing = False


def note_use(module: str) -> None:
    """A patch calls this with its `__name__`, where its code does what torch_npu's would not."""
    if not _probing:
        notes.write(notes.PATCH, module.rpartition(".")[2].replace("_", "-"))


# As torch.compiler.assume_constant_result does: dynamo calls it, and does not break the graph.
note_use._dynamo_marked_constant = True  # type: ignore[attr-defined]


@contextmanager
def probing() -> Iterator[None]:
    """A probe calls the fixed code too, and may do so during a test that imports a module."""
    global _probing
    before, _probing = _probing, True
    try:
        yield
    finally:
        _probing = before
