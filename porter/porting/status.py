"""Finds the files that are not current, and the command that fixes each. It writes no diff."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from porter.errors import PorterError
from porter.patching.conflicts import marker_lines
from porter.patching.diffs import Damaged
from porter.patching.edits import blob_id
from porter.porting.conflict_markers import has_markers, with_markers
from porter.porting.rule_cache import RulesOutput, read_stored_with, run_rules
from porter.workspace.conflict_record import RecordedConflict, open_conflicts
from porter.workspace.layout import RULE_SUFFIX, Workspace
from porter.workspace.ledger import Ledger, is_blob
from porter.workspace.stored_diffs import StoredFile, shown
from porter.workspace.tracked_files import tracked, untracked

Kind = Literal[
    "conflict", "damaged", "refused", "orphaned", "stale", "unported", "edited", "new", "unwritten"
]
# These are about what is committed. The rest are about one person's `generated/`.
DRIFT = ("damaged", "refused", "orphaned", "stale", "unported")


class Problem(Struct, frozen=True):
    path: str
    kind: Kind
    cause: str
    fix: str  # a command; empty if the cause says what to do
    conflict: RecordedConflict | None = None  # the entry on record that it is about
    error: PorterError | None = None  # the one whose message is the cause


def survey(
    workspace: Workspace, rules: dict[str, RulesOutput | PorterError], ledger: Ledger | None = None
) -> list[Problem]:
    """The problems of the files in `rules`. Without a ledger, `generated/` is not looked at."""
    problems = []
    for path, ruled in sorted(rules.items()):
        try:
            if isinstance(ruled, PorterError):
                raise ruled
            if _is_as_the_rules_give_it(workspace, ruled, ledger):
                continue
            stored = read_stored_with(workspace, path, ruled)
            drift = list(_drift(workspace, path, stored, ruled))
            local = list(_local(workspace, path, stored, ledger)) if ledger else []
            problems += drift + [p for p in local if not (drift and p.kind == "unwritten")]
            problems += _conflicts(workspace, path)
        except PorterError as error:
            kind: Kind = "damaged" if isinstance(error, Damaged) else "refused"
            problems.append(Problem(path, kind, str(error), "", error=error))
    return problems


def _is_as_the_rules_give_it(
    workspace: Workspace, ruled: RulesOutput, ledger: Ledger | None
) -> bool:
    """Most files are, and this tells so without the work of applying their diffs."""
    path = ruled.path
    if not ruled.diff or workspace.has_hand_edits(path):
        return False
    if path in workspace.files_with_conflict_record:
        return False
    if workspace.read(workspace.patches, path + RULE_SUFFIX) != ruled.diff:
        return False
    return ledger is None or ruled.gives(workspace.read(workspace.generated, path))


def full_survey(workspace: Workspace) -> tuple[set[str], list[Problem]]:
    """Every tracked file, and all that `status` has to say."""
    ledger = Ledger(workspace)
    paths = tracked(workspace, ledger)
    problems = survey(workspace, run_rules(workspace, paths), ledger)
    for path in sorted(untracked(workspace, paths)):
        problems.append(Problem(path, "new", "made by hand and not stored", _save(path)))
    return paths, problems


def _save(path: str) -> str:
    return f"porter save {shown(path)} --reason TEXT"


def _drift(
    workspace: Workspace, path: str, stored: StoredFile, ruled: RulesOutput
) -> Iterator[Problem]:
    kind: Kind = "stale"
    if not workspace.has_diffs(path):
        if not ruled.diff:
            return
        kind, cause = "unported", "it has something to port, and no diff"
    elif not stored.current:
        cause = "upstream changed since its diffs were made"
        if path not in workspace.portable_files:
            kind, cause = "orphaned", "it has diffs, and upstream has no such file"
    elif not ruled.gives(stored.ruled):
        cause = "the rules or settings now give another diff"
    else:
        return
    yield Problem(path, kind, cause, f"porter regen {shown(path)}")


def _conflicts(workspace: Workspace, path: str) -> Iterator[Problem]:
    exists = path in workspace.portable_files or workspace.has_diffs(path)
    for conflict in open_conflicts(workspace, path):
        cause, fix = f"{conflict.description}; resolve it in generated/", _save(path)
        if not has_markers(conflict, exists):
            cause = conflict.description
            fix = f"porter resolve {shown(path)} --upstream --reason TEXT"
        yield Problem(path, "conflict", cause, fix, conflict)


def _local(
    workspace: Workspace, path: str, stored: StoredFile, ledger: Ledger
) -> Iterator[Problem]:
    found = workspace.read(workspace.generated, path)
    final = with_markers(workspace, path, stored.final)
    if found == final:
        return
    final_id = blob_id(final)
    is_unsaved = ledger.unsaved(path, found, final_id)
    if is_unsaved and marker_lines(found or b"", final):
        yield Problem(
            path, "conflict", "generated/ has conflict markers; resolve them", _save(path)
        )
    elif is_unsaved:
        yield Problem(path, "edited", "generated/ has unsaved edits", _save(path))
    elif final is None:
        yield Problem(path, "unwritten", "upstream no longer has it", f"porter regen {shown(path)}")
    elif is_blob(found, final_id) is None:
        cause = "not in generated/" if found is None else "generated/ is older than the diffs"
        yield Problem(path, "unwritten", cause, f"porter apply {shown(path)}")
