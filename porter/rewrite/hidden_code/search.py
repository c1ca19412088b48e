"""Follows each suspect of a file, and reports those that decide what runs."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from porter.analysis.call_graph import CallGraph, Unit
from porter.analysis.conditions import Conditions, Vague
from porter.analysis.data_flow import DataFlow
from porter.rewrite.hidden_code.reachability import Reachability
from porter.rewrite.hidden_code.suspects import Suspect, suspects
from porter.rewrite.hidden_code.tracer import Tracer
from porter.rewrite.model import Reference
from porter.rewrite.sites.matches import RuleMatch
from porter.syntax.tokens import Span

NAME = "hidden-code"  # what the report shows in the place of a rule


def hidden_code(
    matches: list[RuleMatch],
    words: set[Span],
    flow: DataFlow,
    conditions: Conditions,
    skipped: Iterable[Unit],
    *,
    is_helper: bool,
    as_written: bool,
) -> list[Reference]:
    """At most one reference a line.

    `words` is the file's `machine_words`. `is_helper` says that the file is there for other
    files to import. With `as_written`, what the rules would rewrite counts as still naming CUDA.
    """
    found = {each.line: each for each in _unported_guards(matches, flow.graph, as_written)}
    candidates = sorted(suspects(matches, words, flow, as_written=as_written), key=_order)
    conditions.unported = {each.path[-1]: each.on_npu for each in candidates if each.on_npu}
    tracer = Tracer(flow, conditions, is_helper=is_helper)
    reachability = Reachability(flow, conditions, skipped)
    for suspect in candidates:
        if not reachability.reaches(suspect.path):
            continue
        decisions = tracer.decisions(suspect.path, suspect.kind, raises=suspect.raises)
        decisions = [each for each in decisions if reachability.reaches(each.path)]
        if decisions:
            path, what = decisions[0]
            lines = sorted({each.path[-1].lineno for each in decisions if each.what == what})
            test = flow.graph.test_at(flow.source.start(path[-1]))
            reference = Reference(
                suspect.line, "reported", NAME, suspect.text, suspect.why, test, what, tuple(lines)
            )
            first = found.setdefault(reference.line, reference)
            others = {(each.path[-1].lineno, each.what) for each in decisions}
            others -= {(line, first.decides) for line in first.decided_at}
            found[first.line] = replace(first, also_decides=(*first.also_decides, *sorted(others)))
    return list(found.values())


def _order(suspect: Suspect) -> tuple[bool, int, int]:
    """A decision goes to the first suspect that reaches it, so those known to be false lead."""
    return suspect.on_npu is not Vague.ABSENT, suspect.line, suspect.path[-1].col_offset


def _unported_guards(
    matches: list[RuleMatch], graph: CallGraph, as_written: bool
) -> Iterator[Reference]:
    """The guards that ask for an accelerator, but still ask CUDA."""
    for located, result in matches:
        for note in result.notes:
            if note.guard == "accelerator" and (as_written or note.state == "reported"):
                line, test = graph.source.line(located.start), graph.test_at(located.start)
                why, what = "it asks for CUDA", "whether tests run"
                yield Reference(line, "reported", result.rule, note.text, why, test, what, (line,))
