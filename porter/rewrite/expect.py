"""Ports an `.expect` file: the output that a test compares with, named after its class and test."""

from porter.cuda_words import FAMILY
from porter.errors import PorterError
from porter.rewrite.model import Port, Reference
from porter.rewrite.site import Site
from porter.syntax import limits
from porter.workspace.expect_names import twin_path
from porter.workspace.rule_options import Options


def port_expect(source: bytes, path: str, options: Options) -> tuple[str, Port] | None:
    """The path to write and its content, or None if the file serves as it is."""
    if len(source) > limits.MAX_BYTES:
        raise PorterError(f"{path} {limits.TOO_LARGE}. Add it to `exclude` in porter.toml.")
    text = source.decode(errors="surrogateescape")
    result = Port(source)
    if FAMILY.search(text) and "messages" not in options.rules_off:
        from porter.rewrite.rules.messages import Messages  # libcst takes a while to import

        rule = Messages(Site("string", "", callee="assertExpected"), options)
        ported = rule.reword(text).encode(errors="surrogateescape")
        references = (Reference(n.line + 1, n.state, "messages", n.text, n.why) for n in rule.notes)
        result = Port(ported, tuple(sorted(references, key=lambda each: each.line)))
    twin = twin_path(path)
    return None if (twin, result.source) == (path, source) else (twin, result)
