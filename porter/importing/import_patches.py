"""`porter import`: plans every file, then stores the patches that go in whole."""

from collections import defaultdict
from pathlib import Path

from porter.errors import PorterError
from porter.importing.import_plan import File, Plan, plan
from porter.importing.line_accounting import BOILERPLATE
from porter.importing.patch_files import Part, Report, collect, settings_left_behind
from porter.importing.patch_reader import Misfit, Refused
from porter.patching import diffs
from porter.patching.edits import blob_id
from porter.porting.pending_edits import leave_pending
from porter.porting.rule_cache import Entry, Ruled, run_rules
from porter.porting.updater import Outcome, Updater, updating
from porter.workspace.dependencies import with_needs
from porter.workspace.layout import CONFTEST, MANUAL_SUFFIX, Workspace
from porter.workspace.ledger import Record
from porter.workspace.parallel import on_every_core
from porter.workspace.stored_diffs import Stale, load, shown


def take_in(workspace: Workspace, folder: Path) -> tuple[list[Report], list[Outcome]]:
    """What became of each patch, and of the files that were written to `generated/`."""
    with updating(workspace) as updater:
        reports, parts = collect(folder, workspace)
        by_path: dict[str, list[Part]] = defaultdict(list)
        for part in parts:
            by_path[part.path].append(part)
        files = {}
        for path, ruled in run_rules(workspace, by_path).items():
            try:
                files[path] = _file(updater, path, ruled)
            except (PorterError, OSError) as error:
                kind = Misfit if isinstance(error, Stale) else Refused
                for part in by_path[path]:
                    reports[part.name].refusal = kind(1, str(error).removesuffix("."))
        plans = _plan_all(files, by_path, reports)
        outcomes = _store(updater, files, plans)
        outcomes.append(Outcome(str(folder), notes=settings_left_behind(folder, workspace)))
    for path, planned in plans.items():
        _tell(path, planned, reports)
    return list(reports.values()), outcomes


def _file(updater: Updater, path: str, ruled: Ruled | PorterError) -> File:
    workspace, ledger = updater.workspace, updater.ledger
    if isinstance(ruled, PorterError):
        raise ruled
    if path == CONFTEST:
        raise Stale(f"porter's pytest plugin takes the place of {path}, so it is not imported.")
    for folder in workspace.upstream, workspace.patches, workspace.generated:
        target = Path(workspace.at(folder, path))
        unlisted = {".git", "__pycache__"}.intersection(path.split("/"))
        if unlisted or target.is_dir() or any(parent.is_file() for parent in target.parents):
            raise PorterError(f"{path} cannot be a file here. Mend the path in the patch.")
    workspace.at(workspace.patches, path + MANUAL_SUFFIX)
    stored = load(workspace, path)
    found = workspace.read(workspace.generated, path)
    if ledger.in_conflict(path) or ledger.unsaved(path, found, blob_id(stored.final)):
        raise Stale(
            f"generated/{path} has unsaved edits. Run `porter save {shown(path)} --reason TEXT`, "
            "then import again."
        )
    if found is not None:
        ledger.records.setdefault(path, Record(blob_id(found)))
    return File(path, stored, ruled.source, workspace.settings.options(path))


def _plan_all(
    files: dict[str, File], by_path: dict[str, list[Part]], reports: dict[str, Report]
) -> dict[str, Plan]:
    """A patch that is refused for one file is left out of every file, which is planned again."""
    plans: dict[str, Plan] = {}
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


def _store(updater: Updater, files: dict[str, File], plans: dict[str, Plan]) -> list[Outcome]:
    workspace = updater.workspace
    if wanting := [path.removeprefix("test/") for path, plan in plans.items() if plan.preamble]:
        workspace.configure({"preamble": [*workspace.settings.preamble, *wanting]})
    marked = {path for path, plan in plans.items() if any(e.conflicts for e in plan.effects)}
    for path, planned in plans.items():
        stored = files[path].stored
        diff = b"" if planned.ruled is None else diffs.diff(path, stored.upstream, planned.ruled)
        ruled = Ruled(path, stored.upstream, Entry(diff=diff))
        merged = planned.current if path in marked else planned.merged
        updater.store(Outcome(path), stored, ruled, merged, path)
    needed = with_needs(workspace, plans) - workspace.generated_files
    outcomes = updater.apply(sorted(needed.union(plans)))
    for path in marked:
        if merged := plans[path].merged:
            leave_pending(workspace, path, plans[path].ruled, merged)
    return outcomes


def _tell(path: str, planned: Plan, reports: dict[str, Report]) -> None:
    for effect in planned.effects:
        report = reports[effect.name]
        report.notes += effect.notes
        report.fates += effect.fates
        if effect.conflicts:
            report.in_conflict = True
            report.results.append(f"conflict in {path}")
            report.notes += effect.conflicts
            report.notes.append(
                f"Nothing of it is stored yet. Resolve the markers in generated/{path}, then run "
                f"`porter save {shown(path)} --reason TEXT`."
            )
            continue
        report.imported = True
        report.has_edits |= bool(effect.edits)
        if effect.edits:
            stored = " already" * (planned.merged == planned.current)
            what = f"{effect.edits} hand edit{'s' * (effect.edits != 1)}"
            report.results.append(f"{what},{stored} in patches/{path}{MANUAL_SUFFIX}")
        elif effect.fates and all(fate.kind == BOILERPLATE for fate in effect.fates):
            report.results.append("only boilerplate")
        else:
            report.results.append("covered by the rules" if effect.fates else "nothing to carry")
