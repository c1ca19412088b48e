"""Ports one file: bytes in, bytes and references out."""

from collections.abc import Iterator

from porter.analysis.call_graph import CallGraph, Unit
from porter.analysis.conditions import Conditions
from porter.analysis.data_flow import DataFlow
from porter.analysis.lazy_source import LazySource, collector_paused
from porter.errors import PorterError
from porter.rewrite.hidden_code.search import hidden_code
from porter.rewrite.hidden_code.suspects import machine_words
from porter.rewrite.model import Port, Reference
from porter.rewrite.passes import data_strings, decorators, filters, other_hardware, preamble, skips
from porter.rewrite.sites.matches import RuleMatch, find, words_of_interest
from porter.syntax import limits
from porter.syntax.source import as_utf8, encoded_like
from porter.workspace.rule_options import Options


@collector_paused()
def port(source: bytes, path: str, options: Options, *, as_written: bool = False) -> Port:
    """Raises PorterError for a file that has something to port and cannot be read as Python.

    With `as_written`, the references also say what the source hides before the rules change it.
    """
    or_exclude = "or add it to `exclude` in porter.toml."
    try:
        if len(source) > limits.MAX_BYTES:
            raise limits.PastLimit(limits.TOO_LARGE)
        return _port(source, path, options, as_written)
    except limits.PastLimit as error:
        raise PorterError(f"{path} {error}. Split it up, {or_exclude}") from None
    except (RecursionError, MemoryError):
        message = f"{path} nests too deeply for Python. Split it up, {or_exclude}"
        raise PorterError(message) from None
    except SyntaxError as error:
        where = f"{path}:{error.lineno or 1}"
        raise PorterError(f"{where} does not parse: {error.msg}. Fix it, {or_exclude}") from None
    except UnicodeDecodeError as error:
        where = f"{path}:{source.count(10, 0, error.start) + 1}"
        raise PorterError(f"{where} is not valid {error.encoding}. Fix it, {or_exclude}") from None


def _port(original: bytes, path: str, options: Options, as_written: bool) -> Port:
    # Without what differs from file to file, so that files share the rules' results.
    shared = Options(options.torch_npu, options.rules_off, options.renames)
    spans, machine_spans = words_of_interest(original, shared), machine_words(original)
    file_skip = other_hardware.file_skip(path)
    wanted = bool(options.preamble or options.only or options.move_to_npu or file_skip)
    if not (spans or machine_spans or wanted or preamble.may_be_generic(original)):
        return Port(original)  # never decoded or parsed

    utf8 = as_utf8(original)
    if utf8 != original:
        spans, machine_spans = words_of_interest(utf8, shared), machine_words(utf8)
    source = LazySource(utf8, spans | machine_spans)
    matches = find(source, spans, shared)
    wanted = wanted or preamble.may_be_generic(source.code)
    if not (matches or machine_spans or wanted):
        return Port(original)

    conditions = Conditions(source)
    graph = CallGraph(source, conditions.scopes)
    flow = DataFlow(graph)
    chosen = filters.named_tests(options.only, graph, path) if options.only else None
    matches = _filtered(matches, chosen, flow, conditions)
    missing = skips.MissingApi(matches, graph, conditions)
    for test in other_hardware.gpu_fuser_tests(matches, flow):
        missing.causes.setdefault(test, other_hardware.GPU_FUSER)
    matches, causes = missing.with_import_stand_ins(matches, shared), missing.to_skip(chosen)

    edits = [*decorators.skipping(causes, source)]
    if options.move_to_npu:
        edits += decorators.moving(filters.named_tests(options.move_to_npu, graph, path), source)
    edits += [edit for match in matches for edit in match.edits(source)]
    if edits or wanted or any(map(_needs_preamble, matches)):
        edits[:0] = preamble.edits(source, edits, file_skip)

    has_tests = any(unit.is_test for unit in graph.units)
    is_helper = not has_tests and not path.rpartition("/")[2].startswith("test")
    hidden = hidden_code(
        matches, machine_spans, flow, conditions, causes, is_helper=is_helper, as_written=as_written
    )
    return Port(
        encoded_like(original, source.spliced(edits)) if edits else original,
        tuple(sorted(_references(matches, hidden, graph), key=lambda each: each.line)),
        tuple(skips.skipped(causes, graph, conditions)),
    )


def _filtered(
    matches: list[RuleMatch], chosen: list[Unit] | None, flow: DataFlow, conditions: Conditions
) -> list[RuleMatch]:
    matches = data_strings.keep_data(matches, flow)
    conditions.ported = {match.located.path[-1] for match in matches if match.is_changed}
    if chosen is not None:
        matches = filters.only(chosen, matches, flow.graph)
    matches = filters.prose_beside_code(matches, flow.graph)
    matches = filters.expected_of_device(matches, flow.graph)
    return filters.reachable(matches, conditions)


def _needs_preamble(match: RuleMatch) -> bool:
    return match.result.traits.needs_preamble and match.located.site.use == "called"


def _references(
    matches: list[RuleMatch], hidden: list[Reference], graph: CallGraph
) -> Iterator[Reference]:
    """A reference that hides code takes the place of what a rule has noted about it."""
    replaced = {(each.line, each.text) for each in hidden}
    for located, result in matches:
        first, test = graph.source.line(located.start), graph.test_at(located.start)
        for note in result.notes:
            line = first + note.line
            if note.state == "rewritten" or (line, note.text) not in replaced:
                yield Reference(line, note.state, result.rule, note.text, note.why, test)
    yield from hidden
