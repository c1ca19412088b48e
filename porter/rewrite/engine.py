"""Ports one file: bytes in, bytes and references out."""

import gc
from collections.abc import Iterator

from porter.errors import PorterError
from porter.rewrite.analysis.call_graph import Outline
from porter.rewrite.analysis.conditions import Conditions
from porter.rewrite.analysis.data_flow import DataFlow
from porter.rewrite.analysis.references import Finding, find, words_of_interest
from porter.rewrite.hidden_code.search import hidden_code
from porter.rewrite.hidden_code.suspects import machine_words
from porter.rewrite.model import Port, Reference
from porter.rewrite.passes import decorators, plain_text, preamble, selection, skips
from porter.syntax import limits
from porter.syntax.source import Source, as_utf8, encoded_like
from porter.workspace.rule_options import Options


def port(source: bytes, path: str, options: Options, *, as_written: bool = False) -> Port:
    """Raises PorterError for a file that has something to port and cannot be read as Python."""
    mend = "or add it to `exclude` in porter.toml."
    collecting = gc.isenabled()
    gc.disable()  # a tree has no cycles, and the collector would walk it again and again
    try:
        if len(source) > limits.MAX_BYTES:
            raise limits.PastLimit(limits.TOO_LARGE)
        return _port(source, path, options, as_written)
    except limits.PastLimit as error:
        raise PorterError(f"{path} {error}. Split it up, {mend}") from None
    except (RecursionError, MemoryError):
        raise PorterError(f"{path} nests too deeply for Python. Split it up, {mend}") from None
    except SyntaxError as error:
        where = f"{path}:{error.lineno or 1}"
        raise PorterError(f"{where} does not parse: {error.msg}. Mend it, {mend}") from None
    except UnicodeDecodeError as error:
        where = f"{path}:{source.count(10, 0, error.start) + 1}"
        raise PorterError(f"{where} is not valid {error.encoding}. Mend it, {mend}") from None
    finally:
        if collecting:
            gc.enable()


def _port(original: bytes, path: str, options: Options, as_written: bool) -> Port:
    # Without what differs from file to file, so that files share their outcomes.
    shared = Options(options.torch_npu, options.rules_off, options.renames)
    spans = words_of_interest(original, shared)
    wanted = bool(options.preamble or options.only or options.move_to_npu)
    asks = machine_words(original)
    if not (spans or asks or wanted or preamble.may_be_generic(original)):
        return Port(original)  # never decoded or parsed

    source = Source(as_utf8(original))
    if source.utf8 != original:
        spans = words_of_interest(source.data, shared)
    findings = find(source, spans, shared)
    wanted = wanted or preamble.may_be_generic(source.code)
    if not (findings or asks or wanted):
        return Port(original)

    outline, conditions = Outline(source), Conditions(source)
    flow = DataFlow(outline, conditions.scopes)
    findings = plain_text.keep_data(findings, flow)
    conditions.ported = {
        f.located.path[-1] for f in findings if f.outcome.code != f.located.site.code
    }
    if options.only:
        chosen = outline.tests(options.only, path)
        findings = selection.only(chosen, findings, outline)
    findings = selection.prose_beside_code(findings, outline)
    findings = selection.expected_of_device(findings, outline)
    findings = selection.reachable(findings, conditions)
    needs = skips.Needs(findings, outline, conditions)
    findings, causes = needs.defused(findings, shared), needs.to_skip()
    if options.only:
        causes = {unit: why for unit, why in causes.items() if unit in chosen or not unit.is_test}

    edits = [*decorators.skipping(causes, source)]
    if options.move_to_npu:
        edits += decorators.moving(outline.tests(options.move_to_npu, path), source)
    edits += [edit for finding in findings for edit in finding.edits(source)]
    if edits or wanted or any(map(_needs_transfer, findings)):
        edits[:0] = preamble.edits(source, edits)
    has_tests = any(unit.is_test for unit in outline.units)
    is_helper = not has_tests and not path.rpartition("/")[2].startswith("test")
    hidden = hidden_code(
        findings, flow, conditions, causes, is_helper=is_helper, as_written=as_written
    )
    told = {(each.line, each.text) for each in hidden}
    references = (
        each
        for each in _references(findings, outline)
        if each.state == "rewritten" or (each.line, each.text) not in told
    )
    return Port(
        encoded_like(original, source.spliced(edits)) if edits else original,
        tuple(sorted([*references, *hidden], key=lambda each: each.line)),
        tuple(skips.skipped(causes, outline, conditions)),
    )


def _needs_transfer(finding: Finding) -> bool:
    """A `.cuda()` that was kept works through transfer_to_npu."""
    return finding.outcome.rule == "methods" and finding.located.site.use == "called"


def _references(findings: list[Finding], outline: Outline) -> Iterator[Reference]:
    for finding in findings:
        located, outcome = finding
        unit, line = outline.at(located.start), outline.source.line(located.start)
        test = unit.id if unit and unit.is_test else ""
        for note in outcome.notes:
            yield Reference(line + note.line, note.state, outcome.rule, note.text, note.why, test)
