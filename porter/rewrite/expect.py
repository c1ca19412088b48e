"""Ports an `.expect` file: the output that a test compares with, named after its class and test."""

import re

from porter.errors import PorterError
from porter.rewrite import limits
from porter.rewrite.model import Options, Port, Reference
from porter.rewrite.site import Site
from porter.rewrite.words import FAMILY

# The suffixes that the harness gives a device-generic class and its tests.
_GENERIC = re.compile(r"(?<=\w)CUDA(\.test\w*)_cuda(?=[_.-])")


def port_expect(source: bytes, path: str, options: Options) -> tuple[str, Port] | None:
    """The path to write and its content, or None if the file serves as it is."""
    folder, slash, name = path.rpartition("/")
    twin = _GENERIC.sub(r"NPU\1_npu", name)
    text = source.decode(errors="surrogateescape")
    if twin == name and not FAMILY.search(text):
        return None
    if len(source) > limits.MAX_BYTES:
        raise PorterError(f"{path} is larger than 16 MiB. Add it to `exclude` in porter.toml.")
    from porter.rewrite.rules.messages import Messages

    if "messages" in options.rules_off:
        return None
    rule = Messages(Site("string", "", callee="assertExpected"), options)
    ported = rule.reword(text).encode(errors="surrogateescape")
    if twin == name and ported == source:
        return None
    notes = sorted(rule.notes, key=lambda note: note.line)
    references = (Reference(n.line + 1, n.state, "messages", n.text, n.why) for n in notes)
    return folder + slash + twin, Port(ported, tuple(references))
