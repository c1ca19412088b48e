"""porter triage"""

import os
from collections import Counter
from pathlib import Path

import click

from porter.errors import PorterError
from porter.plural import counted
from porter.results import ascend_lists, causes, junit, outcomes, run_comparison, summary
from porter.results import known_failure_updates as updates
from porter.results.bug_reports import write_bug_reports
from porter.results.known_failures import NAME, KnownFailures, Where
from porter.syntax.test_ids import split_first
from porter.workspace import file_lists
from porter.workspace.files import write_atomic
from porter.workspace.layout import Workspace

FILE = click.Path(dir_okay=False, path_type=Path)
GROUPS_SHOWN = 40
TESTS_SHOWN = 3


@click.command()
@click.argument("files", nargs=-1, type=FILE, metavar="[JUNIT_FILE]...")
@click.option(
    "--against",
    multiple=True,
    type=FILE,
    help="Show what changed since this run, or how a simulator run and a hardware run agree.",
)
@click.option(
    "--diagnose",
    is_flag=True,
    help="Run the failed tests again to find out whose fault each is, and write bug reports.",
)
@click.option(
    "--record",
    multiple=True,
    metavar="GROUP",
    help="Add a group, a category or `all` to the known failures.",
)
@click.option("--reason", help="The reason to record. By default, the group's cause.")
@click.option("--where", metavar="PLACE", help="Where they hold. By default, where they failed.")
@click.option("--stale", is_flag=True, help="List known failures that pass or match nothing.")
@click.option("--remove-stale", is_flag=True, help="List them, and remove them.")
@click.option("--merge", type=FILE, help="Write the results to this one JUnit file.")
@click.option(
    "--import-disabled",
    multiple=True,
    type=FILE,
    help="Add one of Ascend's JSON or JSONL lists of tests to the known failures.",
)
@click.option(
    "--export-disabled",
    multiple=True,
    type=FILE,
    help="Write the known failures to such a list.",
)
@click.option(
    "--export-passing",
    metavar="LIST.yml[::CATEGORY]",
    help="Add the files in which no test failed to one of Ascend's YAML lists of files.",
)
@click.option("-v", "--verbose", is_flag=True, help="List every group and every test.")
def command(
    files: tuple[Path, ...],
    against: tuple[Path, ...],
    diagnose: bool,
    record: tuple[str, ...],
    reason: str | None,
    where: str | None,
    stale: bool,
    remove_stale: bool,
    merge: Path | None,
    import_disabled: tuple[Path, ...],
    export_disabled: tuple[Path, ...],
    export_passing: str | None,
    verbose: bool,
) -> None:
    """Group failures by cause, compare runs, and keep the known failures.

    Reads the last `porter test` run, or the JUnit files given, which are merged as shards are.
    """
    if not record and (reason is not None or where is not None):
        raise PorterError("--reason and --where go with --record. Add `--record GROUP`.")
    for path in import_disabled:
        workspace = Workspace.find()
        with workspace.lock():
            click.echo("\n".join(ascend_lists.import_list(workspace.root, path)))
    regressed, gaps = False, []
    other_work = against or record or stale or remove_stale or export_passing
    if files or merge or diagnose or other_work or not (import_disabled or export_disabled):
        run = run_comparison.merge(files or [Workspace.find().private / junit.NAME])
        if diagnose:
            _diagnose(run, save=not files)
        if merge:
            junit.write(merge, run)
            gaps = _gaps(run)
        if against:
            regressed = _compare(run_comparison.merge(against), run, verbose)
        if record:
            _record(run, record, reason, where)
        if stale or remove_stale:
            _list_stale(run, remove_stale)
        if export_passing:
            _export_passing(run, export_passing)
        if not other_work:
            _list_groups(run, verbose)
    for path in export_disabled:
        click.echo("\n".join(ascend_lists.export_list(Workspace.find().root, path)))
    if gaps:
        click.echo(f"{merge} does not hold a whole run ({'; '.join(gaps)}).")
    if regressed or gaps:
        raise SystemExit(1)


def _list_groups(run: outcomes.Run, verbose: bool) -> None:
    for line in summary.facts(run.facts, verbose=verbose) + summary.counts(run.results):
        click.echo(line)
    groups = causes.group(run.results)
    shown = groups if verbose else groups[:GROUPS_SHOWN]
    for group in shown:
        _show_group(group, verbose)
    if len(shown) < len(groups):
        click.echo(f"\n{len(groups) - len(shown):,} smaller groups: run `porter triage -v`.")
    if groups:
        tally = Counter(group.category for group in groups for _ in group.results)
        click.echo("\n" + ", ".join(f"{count:,} {name}" for name, count in tally.most_common()))
        if tally := Counter(result.owner for result in run.results if result.owner):
            click.echo("owners: " + ", ".join(f"{n:,} {name}" for name, n in tally.most_common()))
        else:
            click.echo("To find out whose fault each failure is, run `porter triage --diagnose`.")
        click.echo("To accept a group, run `porter triage --record GROUP --reason TEXT`.")


def _show_group(group: causes.FailureGroup, verbose: bool) -> None:
    click.echo(f"\n{group.name}  {len(group.results):,} {group.category}: {group.cause}")
    if group.where:
        click.echo(f"  in {group.where}")
    for owner, result in {each.owner: each for each in group.results if each.owner}.items():
        click.echo(f"  owner: {owner}. {result.evidence}")
    tests = group.results if verbose else group.results[:TESTS_SHOWN]
    for result in tests:
        mixed = len({each.owner for each in tests}) > 1
        click.echo(f"    {result.id} ({result.owner})" if mixed else f"    {result.id}")
    if len(tests) < len(group.results):
        click.echo(f"    and {len(group.results) - len(tests):,} more")


def _gaps(run: outcomes.Run) -> list[str]:
    return summary.facts(
        {k: run.facts[k] for k in ("unfinished", "missing-shards") if k in run.facts}
    )


def _compare(old: outcomes.Run, new: outcomes.Run, verbose: bool) -> bool:
    for name, run in (("earlier", old), ("later", new)):
        for line in _gaps(run):
            click.echo(f"the {name} run, {line}")
    changes = run_comparison.changes(old.results, new.results)
    predictions = run_comparison.predictions(old.results, new.results)
    for title, found in (predictions or changes).items():
        click.echo(f"{len(found):,} {title}")
        if verbose or title not in (run_comparison.AGREED_PASSES, run_comparison.NOT_COMPARED):
            for result in found:
                click.echo(f"    {result.id if title == 'disappeared' else summary.line(result)}")
    return bool(changes["newly failing"] or changes["disappeared"])


def _diagnose(run: outcomes.Run, save: bool) -> None:
    from porter.runner.failure_owners import add_owners
    from porter.runtime.bare_script import without_paths

    workspace = Workspace.find()
    failures = [result for result in run.results if result.outcome == outcomes.FAILED]
    reproductions = add_owners(workspace, run, failures)
    if save:
        write_atomic(workspace.private / junit.NAME, junit.to_xml(run))
    facts = {name: without_paths(fact) for name, fact in run.facts.items()}
    for path in write_bug_reports(workspace, facts, reproductions):
        click.echo(f"Wrote a bug report for torch_npu to {os.path.relpath(path)}.")


def _find_order_dependence(workspace: Workspace, run: outcomes.Run, names: tuple[str, ...]) -> None:
    """Run the failures that are about to be recorded alone, if that can be done here."""
    if not (unknown := updates.may_depend_on_order(run, names)):
        return
    try:
        from porter.runner.failure_owners import add_owners

        add_owners(workspace, run, unknown, only_order=True)
    except (ImportError, PorterError) as error:
        click.echo(f"The tests cannot be run here, so some may depend on their order: {error}")


def _record(
    run: outcomes.Run, names: tuple[str, ...], reason: str | None, where: str | None
) -> None:
    try:
        place = None if where is None else Where.parse(where)
    except ValueError as error:
        raise PorterError(f"--where: {error}.") from None
    workspace = Workspace.find()
    _find_order_dependence(workspace, run, names)
    entries = updates.entries(updates.choose(run, names), reason and reason.strip(), place)
    with workspace.lock():
        added = KnownFailures(workspace.root).add(entries, replace=True)
    click.echo(f"Recorded {len(entries):,} known failures in {NAME}, {added:,} of them new.")


def _list_stale(run: outcomes.Run, remove: bool) -> None:
    workspace = Workspace.find()
    existing = workspace.upstream_files | workspace.generated_files
    with workspace.lock(shared=not remove):
        known = KnownFailures(workspace.root)
        found = updates.stale(known, run, existing)
        removed = set(updates.removable(found, run, existing) if remove else ())
        if removed:
            known.remove(removed)
    for title, entries in found.items():
        click.echo(f"{len(entries):,} known failures {title}")
        for entry in entries:
            mark = "removed: " if entry in removed else "kept: "
            click.echo(f"    {mark if remove else ''}{entry}")
    if remove:
        click.echo(f"Removed {counted(len(removed), 'known failure')} from {NAME}.")
    if remove and len(removed) < sum(map(len, found.values())):
        click.echo("The others may still hold on hardware, or for tests that did not run.")
    if any(result.outcome == outcomes.KNOWN for result in run.results):
        click.echo(
            "Skipped ones were not tried. To try them, run `porter test --porter-run-known`."
        )


def _export_passing(run: outcomes.Run, typed: str) -> None:
    name, category = split_first(typed)
    if not name.lower().endswith(file_lists.SUFFIXES):
        raise PorterError(f"--export-passing writes a YAML list. Name a .yml file, not {name}.")
    added = file_lists.add_files(Path(name), category, ascend_lists.passing_files(run))
    click.echo(f"Added {counted(len(added), 'file')} to {name}.")
    for file in added:
        click.echo(f"    {file}")
