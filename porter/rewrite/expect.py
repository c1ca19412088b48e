"""Ports an `.expect` file: the output that a test compares with, named after its class and test."""

from porter.cuda_words import FAMILY
from porter.errors import PorterError
from porter.rewrite.model import Port, Reference
from porter.rewrite.site import Site
from porter.rewrite.sites.matches import apply_rules
from porter.syntax import limits
from porter.workspace.expect_names import twin_path
from porter.workspace.rule_options import Options


def port_expect(source: bytes, path: str, options: Options) -> tuple[str, Port] | None:
    """The path to write and its content, or None if the file serves as it is."""
    if len(source) > limits.MAX_BYTES:
        raise PorterError(f"{path} {limits.TOO_LARGE}. Add it to `exclude` in porter.toml.")
    text = source.decode(errors="surrogateescape")
    site, port = Site("output", text, callee="assertExpected"), Port(source)
    if FAMILY.search(text) and (result := apply_rules(site, options)):
        notes = sorted(result.notes, key=lambda note: note.line)
        references = (Reference(n.line + 1, n.state, result.rule, n.text, n.why) for n in notes)
        port = Port(result.code.encode(errors="surrogateescape"), tuple(references))
    twin = twin_path(path)
    return None if (twin, port.source) == (path, source) else (twin, port)
