"""`porter import`: plans every file, then stores the hand edits and the conflicts."""

from collections import defaultdict
from importlib import import_module
from pathlib import Path

from porter.errors import PorterError
from porter.importing.import_plan import FilePlan, FileToImport, plan
from porter.importing.line_accounting import BOILERPLATE, RULE, PartResult
from porter.importing.patch_files import (
    Part,
    PatchRefusal,
    PatchReport,
    collect,
    left_behind,
)
from porter.patching import diffs
from porter.patching.edits import blob_id
from porter.plural import counted
from porter.porting.rule_cache import CacheEntry, RulesOutput, run_rules
from porter.porting.updater import FileUpdate, Updater, updating
from porter.syntax.test_ids import join_id
from porter.workspace.conflict_record import load_conflicts, store_conflicts
from porter.workspace.dependencies import with_dependencies
from porter.workspace.layout import CONFTEST, MANUAL_SUFFIX, Workspace
from porter.workspace.ledger import Record
from porter.workspace.parallel import on_every_core
from porter.workspace.stored_diffs import Stale, load, shown


def import_patches(
    workspace: Workspace, given: Path, move_to_npu: bool
) -> tuple[list[PatchReport], list[FileUpdate]]:
    """What became of each patch, and of the files that were written to `generated/`."""
    with updating(workspace) as updater:
        reports, parts = collect(given, workspace)
        outcomes = import_parts(updater, reports, parts, move_to_npu)
        outcomes.append(left_behind(given, workspace))
    return list(reports.values()), outcomes


def import_parts(
    updater: Updater, reports: dict[str, PatchReport], parts: list[Part], move_to_npu: bool
) -> list[FileUpdate]:
    """Stores the parts, and adds what became of each to its report."""
    workspace = updater.workspace
    by_path: dict[str, list[Part]] = defaultdict(list)
    for part in parts:
        by_path[part.path].append(part)
    if len(by_path) > 1:  # once here, not in each worker of each step
        import_module("porter.rewrite.dispatch")
    files = {}
    for path, ruled in run_rules(workspace, by_path).items():
        try:
            files[path] = _file(updater, path, ruled, move_to_npu)
        except (PorterError, OSError) as error:
            for part in by_path[path]:
                reports[part.name].refusal = PatchRefusal.of(error)
    plans = _plan_all(files, by_path, reports)
    outcomes = _store(updater, files, plans)
    for path, planned in plans.items():
        for result in planned.results:
            _add_to_report(reports[result.name], result, path, planned)
    return outcomes


def _file(
    updater: Updater, path: str, ruled: RulesOutput | PorterError, move_to_npu: bool
) -> FileToImport:
    workspace, ledger = updater.workspace, updater.ledger
    if isinstance(ruled, PorterError):
        raise ruled
    for folder in workspace.upstream, workspace.patches, workspace.generated:
        workspace.at(folder, path)
        if path not in workspace.upstream_files and not _can_be_a_file(folder, path):
            raise PorterError(f"{path} cannot be a file here. Fix the path in the patch.")
    workspace.at(workspace.patches, path + MANUAL_SUFFIX)
    stored = load(workspace, path)
    found = workspace.read(workspace.generated, path) if path != CONFTEST else None
    if ledger.unsaved(path, found, blob_id(stored.final)):
        raise Stale(
            f"generated/{path} has unsaved edits. Run `porter save {shown(path)} --reason TEXT`, "
            "then import again."
        )
    if found is not None:
        ledger.records.setdefault(path, Record(blob_id(found)))
    options, recorded = workspace.settings.options(path), load_conflicts(workspace, path)
    return FileToImport(path, stored, ruled, options, recorded, move_to_npu)


def _can_be_a_file(folder: Path, path: str) -> bool:
    target = folder / path
    is_unlisted = {".git", "__pycache__"}.intersection(path.split("/"))
    return not (is_unlisted or target.is_dir() or any(each.is_file() for each in target.parents))


def _plan_all(
    files: dict[str, FileToImport], by_path: dict[str, list[Part]], reports: dict[str, PatchReport]
) -> dict[str, FilePlan]:
    """A patch that is refused for one file is left out of every file, which is planned again."""
    plans: dict[str, FilePlan] = {}
    planned: dict[str, list[str]] = {}
    while True:
        jobs = []
        for path, file in files.items():
            parts = [part for part in by_path[path] if not reports[part.name].refusal]
            if planned.get(path) != (names := [part.name for part in parts]):
                planned[path] = names
                plans.pop(path, None)
                jobs += [(file, parts)] if parts else []
        if not jobs:
            return dict(sorted(plans.items()))
        for result, (file, _) in zip(on_every_core(plan, jobs, "importing"), jobs, strict=True):
            plans[file.path] = result
            for name, refusal in result.refused.items():
                reports[name].refusal = refusal


def _store(
    updater: Updater, files: dict[str, FileToImport], plans: dict[str, FilePlan]
) -> list[FileUpdate]:
    workspace = updater.workspace
    _add_settings(workspace, plans)
    for path, planned in plans.items():
        file = files[path]
        store_conflicts(workspace, path, planned.recorded)
        diff = file.ruled.diff
        if planned.ruled is not None and not file.ruled.gives(planned.ruled):
            diff = diffs.diff(path, file.stored.upstream, planned.ruled)
        ruled = RulesOutput(path, file.stored.upstream, CacheEntry(diff=diff))
        ruled.source = planned.ruled  # saves applying the diff
        updater.store(FileUpdate(path), file.stored, ruled, planned.merged)
    existing = {path for path, planned in plans.items() if planned.merged}
    needed = with_dependencies(workspace, existing) - workspace.generated_files
    return updater.apply(sorted(needed | existing))


def _add_settings(workspace: Workspace, plans: dict[str, FilePlan]) -> None:
    named = [(path.removeprefix("test/"), planned) for path, planned in plans.items()]
    added = {
        "preamble": [name for name, planned in named if planned.preamble],
        "move_to_npu": [join_id(name, test) for name, planned in named for test in planned.moved],
    }
    old = workspace.settings
    if changes := {key: [*getattr(old, key), *new] for key, new in added.items() if new}:
        workspace.configure(changes)


def _add_to_report(report: PatchReport, result: PartResult, path: str, planned: FilePlan) -> None:
    report.notes += result.notes
    report.lines += result.lines
    report.imported = True
    report.has_edits |= bool(result.edits)
    report.conflicts += len(result.conflicts)
    report.movable_tests += result.movable_tests
    if result.edits:
        already = " already" if planned.merged == planned.current else ""
        stored = f"in patches/{path}{MANUAL_SUFFIX}"
        report.results.append(f"{counted(result.edits, 'hand edit')},{already} {stored}")
    elif not result.conflicts:
        kinds = {line.kind for line in result.lines}
        if kinds == {BOILERPLATE}:
            report.results.append("only boilerplate")
        else:
            report.results.append("covered by the rules" if RULE in kinds else "nothing to carry")
    if result.conflicts:
        report.results.append(f"{counted(len(result.conflicts), 'conflict')} in {path}")
        for conflict in result.conflicts:
            where = f" near {conflict.test}" if conflict.test else ""
            report.notes.append(f"line {conflict.line}: conflict{where}: {conflict.cause}")
