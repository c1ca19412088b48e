"""`porter check`: runs the rules again, examines each ported file, and accepts findings."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from msgspec import Struct
from msgspec.structs import replace

from porter.checks import accept, drift, guards
from porter.checks.diff_lines import placed
from porter.checks.examine import examine
from porter.checks.findings import Finding
from porter.checks.known_failure_list import find_in_known_failures
from porter.checks.ported_file import PortedFile
from porter.checks.selections import Selections
from porter.checks.undefined_names import find_undefined
from porter.errors import PorterError
from porter.porting.rule_cache import RulesOutput, read_stored_with, run_rules
from porter.porting.status import survey
from porter.rewrite import api
from porter.workspace.conflict_record import RecordedConflict
from porter.workspace.git_attributes import union_merge_note
from porter.workspace.layout import Workspace
from porter.workspace.ledger import Ledger
from porter.workspace.parallel import on_every_core
from porter.workspace.settings import Accept
from porter.workspace.stored_diffs import version_note


class Verdict(Struct, frozen=True):
    rules: dict[str, RulesOutput | PorterError]  # for every file that was checked
    findings: list[Finding]  # that fail the check
    accepted: list[Finding]
    notes: list[str]
    unused: list[Accept]  # the [[accept]] entries that are sure to match no finding
    conflicts: dict[Finding, RecordedConflict]  # what a finding is about, before it is accepted


def check(workspace: Workspace, paths: Collection[str], *, whole: bool) -> Verdict:
    """`whole` says that `paths` is all there is, so that a setting about no file can be told."""
    settings = workspace.settings
    accept.validate(settings.accept)
    api.table(settings.torch_npu)  # an unknown release is one error, not one for each file
    rules = run_rules(workspace, paths)
    found, conflicts = [], {}
    states: dict[str, set[str]] = defaultdict(set)
    touched = {
        path: each for path, each in rules.items() if not _is_plain_data(workspace, path, each)
    }
    for problem in survey(workspace, touched, Ledger(workspace)):
        if problem.kind in drift.KINDS:
            found.append(drift.as_finding(workspace, problem))
            if problem.conflict:
                conflicts[found[-1]] = problem.conflict
            # An edit that did not merge says nothing about those that did.
            states[problem.path].add("on record" if problem.conflict else problem.kind)

    selections = Selections(workspace)
    files = (
        _ported_file(workspace, ruled, states[path], selections)
        for path, ruled in touched.items()
        if isinstance(ruled, RulesOutput)
    )
    inside, unselected = examine_all(list(filter(None, files)))
    found += inside
    found += find_in_known_failures(workspace)

    marked, idle = accept.accept(list(placed(workspace, found)), settings.accept)
    idle = accept.accept(unselected, idle)[1]  # the others hold again when the selection widens
    # A file that is not current may have findings again once it is.
    unsure = [path for path, kinds in states.items() if kinds]
    unused = accept.sure_to_be_unused(idle, None if whole else paths, unsure)
    notes = [accept.unused_note(entry) for entry in unused]
    notes += [
        f"{path}: some hand edits are not judged, because they are in tests that are not selected."
        for path in sorted({each.file for each in unselected})
    ]
    if any("stale" in kinds for kinds in states.values()):
        notes += filter(None, [version_note(workspace)])
    notes += filter(None, [union_merge_note(workspace.root)])
    failing = [finding for finding in marked if not finding.accepted]
    accepted = [finding for finding in marked if finding.accepted]
    return Verdict(rules, failing, accepted, notes, unused, conflicts)


def _is_plain_data(workspace: Workspace, path: str, ruled: RulesOutput | PorterError) -> bool:
    """Most of upstream's files are data, with nothing to check unless they were touched."""
    if isinstance(ruled, PorterError) or ruled.diff or path.endswith(".py"):
        return False
    is_stored = workspace.has_diffs(path) or path in workspace.files_with_conflict_record
    return not is_stored and path not in workspace.generated_files


def _ported_file(
    workspace: Workspace, ruled: RulesOutput, problems: set[str], selections: Selections
) -> PortedFile | None:
    """None if there is nothing to examine, or if one of its problems says why it cannot be."""
    path = ruled.path
    try:
        texts = read_stored_with(workspace, path, ruled)
    except PorterError:
        return None
    if not texts.current or problems & {"unported", "conflict"}:
        return None
    final = workspace.read(workspace.generated, path) if "edited" in problems else None
    final = texts.final if final is None else final
    left = guards.hiding(ruled.references) if ruled.gives(final) else None
    if final is None or (final == texts.upstream and not left):
        return None
    unedited = (texts.ruled or b"") if left is None else final
    options = workspace.settings.options(path)
    return PortedFile(
        path,
        texts.upstream or b"",
        unedited,
        final,
        options,
        left,
        workspace.root,
        selections.of(path),
    )


def examine_all(files: Sequence[PortedFile]) -> tuple[list[Finding], list[Finding]]:
    """What is wrong inside these files, and apart from that, what affects no selected test.

    Each finding has its line in upstream.
    """
    # Only a file with hand edits takes long enough to be worth sending to another process.
    slow = sorted((f for f in files if f.guards_left is None), key=lambda file: -len(file.final))
    quick = [file for file in files if file.guards_left is not None]
    results = [
        *on_every_core(examine, [(file,) for file in slow], "checking"),
        *map(examine, quick),
    ]
    by_path = {file.path: file for file in (*slow, *quick)}
    readable = [
        file for file, (_, is_python) in zip(by_path.values(), results, strict=True) if is_python
    ]
    found = [finding for faults, _ in results for finding in faults]
    selected: list[Finding] = []
    others: list[Finding] = []
    for each in (*found, *find_undefined(readable)):
        file = by_path[each.file]
        if file.is_selected(each):
            selected.append(_with_upstream_line(each, file))
        elif file.is_edited:
            others.append(each)
    return selected, others


def _with_upstream_line(finding: Finding, file: PortedFile) -> Finding:
    if finding.upstream_line or not file.upstream:
        return finding
    return replace(finding, upstream_line=file.by_port.old_line(finding.line))
