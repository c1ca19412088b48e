"""porter triage"""

from collections import Counter
from pathlib import Path

import click

from porter.errors import PorterError
from porter.results import causes, disabled_list, junit, outcomes, summary, triage
from porter.results.known_failures import NAME, KnownFailures, Where
from porter.workspace.layout import Workspace

FILE = click.Path(dir_okay=False, path_type=Path)
GROUPS_SHOWN = 40
TESTS_SHOWN = 3


@click.command()
@click.argument("files", nargs=-1, type=FILE, metavar="[JUNIT_FILE]...")
@click.option("--against", multiple=True, type=FILE, help="Show what changed since this run.")
@click.option(
    "--record",
    multiple=True,
    metavar="GROUP",
    help="Add a group, a category or `all` to the known failures.",
)
@click.option("--reason", help="The reason to record. By default, the group's cause.")
@click.option("--where", metavar="PLACE", help="Where they hold. By default, where they failed.")
@click.option("--stale", is_flag=True, help="List known failures that pass or match nothing.")
@click.option("--merge", type=FILE, help="Write the results to this one JUnit file.")
@click.option("--import-disabled", type=FILE, help="Add Ascend's disabled tests from this JSON.")
@click.option("--export-disabled", type=FILE, help="Write the known failures as Ascend's JSON.")
@click.option("-v", "--verbose", is_flag=True, help="List every group and every test.")
def command(
    files: tuple[Path, ...],
    against: tuple[Path, ...],
    record: tuple[str, ...],
    reason: str | None,
    where: str | None,
    stale: bool,
    merge: Path | None,
    import_disabled: Path | None,
    export_disabled: Path | None,
    verbose: bool,
) -> None:
    """Group failures by cause, compare runs, and keep the known failures.

    Reads the last `porter test` run, or the JUnit files given, which are merged as shards are.
    """
    if not record and (reason is not None or where is not None):
        raise PorterError("--reason and --where go with --record. Add `--record GROUP`.")
    if import_disabled:
        _import(import_disabled)
    regressed = incomplete = False
    if files or against or record or stale or merge or not (import_disabled or export_disabled):
        run = triage.merge(files or [Workspace.find().private / junit.NAME])
        if merge:
            junit.write(merge, run)
            incomplete = bool(gaps := _gaps(run))
        if against:
            regressed = _compare(triage.merge(against), run)
        if record:
            _record(triage.choose(causes.group(run.results), record), reason, where)
        if stale:
            _list_stale(run)
        if not (against or record or stale):
            _list_groups(run, verbose)
    if export_disabled:
        _export(export_disabled)
    if incomplete:
        click.echo(f"{merge} does not hold a whole run ({'; '.join(gaps)}).")
    if regressed or incomplete:
        raise SystemExit(1)


def _list_groups(run: outcomes.Run, verbose: bool) -> None:
    for line in summary.facts(run.facts, verbose=verbose) + summary.counts(
        r.outcome for r in run.results
    ):
        click.echo(line)
    groups = causes.group(run.results)
    shown = groups if verbose else groups[:GROUPS_SHOWN]
    for group in shown:
        click.echo(f"\n{group.name}  {len(group.results):,} {group.category}: {group.cause}")
        tests = group.results if verbose else group.results[:TESTS_SHOWN]
        for result in tests:
            click.echo(f"    {result.id}")
        if len(tests) < len(group.results):
            click.echo(f"    and {len(group.results) - len(tests):,} more")
    if len(shown) < len(groups):
        click.echo(f"\n{len(groups) - len(shown):,} smaller groups: run `porter triage -v`.")
    if groups:
        tally = Counter(group.category for group in groups for _ in group.results)
        click.echo("\n" + ", ".join(f"{count:,} {name}" for name, count in tally.most_common()))
        click.echo("To accept a group, run `porter triage --record GROUP --reason TEXT`.")


def _gaps(run: outcomes.Run) -> list[str]:
    return summary.facts(
        {k: run.facts[k] for k in ("unfinished", "missing-shards") if k in run.facts}
    )


def _compare(old: outcomes.Run, new: outcomes.Run) -> bool:
    for name, run in (("earlier", old), ("later", new)):
        for line in _gaps(run):
            click.echo(f"the {name} run, {line}")
    changes = triage.changes(old.results, new.results)
    for title, changed in changes.items():
        click.echo(f"{len(changed):,} {title}")
        for result in changed:
            click.echo(f"    {result.id if title == 'disappeared' else summary.line(result)}")
    return bool(changes["newly failing"] or changes["disappeared"])


def _record(groups: list[causes.Group], reason: str | None, where: str | None) -> None:
    try:
        place = None if where is None else Where.parse(where)
    except ValueError as error:
        raise PorterError(f"--where: {error}.") from None
    entries = triage.entries(groups, reason and reason.strip(), place)
    workspace = Workspace.find()
    with workspace.lock():
        added = KnownFailures(workspace.root).add(entries, replace=True)
    click.echo(f"Recorded {len(entries):,} known failures in {NAME}, {added:,} of them new.")


def _list_stale(run: outcomes.Run) -> None:
    workspace = Workspace.find()
    existing = workspace.upstream_files | workspace.generated_files
    for title, entries in triage.stale(KnownFailures(workspace.root), run, existing).items():
        click.echo(f"{len(entries):,} known failures {title}")
        for entry in entries:
            click.echo(f"    {entry}")
    if any(result.outcome == outcomes.KNOWN for result in run.results):
        click.echo(
            "Skipped ones were not tried. To try them, run `porter test --porter-run-known`."
        )


def _import(path: Path) -> None:
    workspace = Workspace.find()
    imported = disabled_list.load(path)
    with workspace.lock():
        added = KnownFailures(workspace.root).add(imported.entries, replace=False)
    click.echo(f"Imported {len(imported.entries):,} entries into {NAME}, {added:,} of them new.")
    for key in imported.idle:
        click.echo(f"left out, since it disables nothing in torch_npu either: {key!r}")


def _export(path: Path) -> None:
    exported = disabled_list.export(KnownFailures(Workspace.find().root).entries)
    path.write_bytes(exported.to_json())
    click.echo(f"Exported {len(exported.tests):,} entries to {path}.")
    if exported.widened:
        click.echo(f"{exported.widened:,} now skip in every file, and on every chip of their kind.")
    if exported.simulator_only:
        click.echo(f"{exported.simulator_only:,} hold only on the simulator, and are left out.")
    for entry in exported.left_out:
        click.echo(f"left out, since the JSON can only name one test of a class: {entry.test}")
