"""Chooses the files for `apply`, and records single tests and `--all` in `porter.toml`."""

from collections.abc import Sequence

from porter.plural import counted
from porter.porting.unchanged_files import UnchangedFiles
from porter.porting.updater import FileUpdate, Updater
from porter.syntax.test_ids import join_id
from porter.workspace.dependencies import with_dependencies
from porter.workspace.layout import Workspace, is_test_file
from porter.workspace.rule_options import Options
from porter.workspace.selection import add_imported, select_whole, selected_tests
from porter.workspace.stored_diffs import shown
from porter.workspace.targets import Target, as_defined, resolve
from porter.workspace.tracked_files import tracked


def apply_targets(updater: Updater, typed: Sequence[str]) -> list[FileUpdate]:
    """Apply what was typed, or with nothing typed, every file that the settings include."""
    workspace = updater.workspace
    known = workspace.portable_files | workspace.stored_files
    selected = set(filter(workspace.settings.selects, known))
    if typed:
        targets = [as_defined(workspace, t) for t in resolve(workspace, typed, known, selected)]
    else:
        targets = [Target(path) for path in selected]
        if not workspace.settings.whole_tree:
            workspace.configure({"whole_tree": True})
    ported = set() if workspace.settings.whole_tree else tracked(workspace, updater.ledger)
    narrowed = _remember_tests(updater, [target for target in targets if target.test])
    brought_in = _remember_imports(workspace, targets, ported)
    paths = with_dependencies(workspace, {target.path for target in targets})
    updates = updater.apply(sorted(paths - narrowed))
    updates += updater.regen(narrowed) if narrowed else []
    if not typed and not (unchanged := UnchangedFiles(workspace)).exists:
        unchanged.replace(update.ruled for update in updates if update.ruled)
    whole = {target.path for target in targets if not target.test}
    for update in updates if workspace.settings.only else ():
        if update.path in whole and (tests := workspace.settings.options(update.path).only):
            update.notes.append(
                f"{update.path}: only {', '.join(tests)} is ported. For the whole file, take it "
                f"out of `only` in porter.toml and run `porter regen {shown(update.path)}`."
            )
        if others := brought_in.get(update.path):
            update.notes.append(
                f"{update.path} imports {counted(len(others), 'other test file')}, which porter "
                "has ported too. To select the tests in one, apply it, as in "
                f"`porter apply {shown(min(others))}`."
            )
    return updates


def _remember_imports(
    workspace: Workspace, targets: list[Target], ported: set[str]
) -> dict[str, set[str]]:
    """Record the test files that only single tests bring in. Returns the new ones, by importer."""
    settings, recorded = workspace.settings, workspace.imported_test_files
    if settings.whole_tree or not (settings.only or recorded):
        return {}
    select_whole(workspace, {target.path for target in targets if not target.test})
    for user, names in list(recorded.items()):
        add_imported(workspace, user, [join_id(t.path, t.test) for t in targets if t.path in names])
    typed = {target.path for target in targets}
    whole = with_dependencies(workspace, (p for p in typed if selected_tests(workspace, p) is None))
    select_whole(workspace, whole)
    narrowed, new = {path for path in typed if settings.options(path).only}, {}
    # What was ported before is selected, unless it is on record as imported.
    selected = (ported - set().union(*recorded.values())) | whole | narrowed
    for user in sorted(narrowed):
        imported = set(filter(is_test_file, with_dependencies(workspace, [user]) - selected))
        add_imported(workspace, user, imported)
        new[user] = imported - ported
    return new


def _remember_tests(updater: Updater, targets: list[Target]) -> set[str]:
    """Add single tests to `only`, and return their files. A whole port is never cut down."""
    workspace = updater.workspace
    entries, paths = list(workspace.settings.only), set()
    for target in targets:
        from porter.rewrite.engine import port

        # The rules refuse a name that is no test, before it can reach porter.toml.
        source = workspace.read(workspace.upstream, target.path) or b""
        port(source, target.path, Options(only=(target.test,)))
        if workspace.settings.options(target.path).only or not workspace.has_diffs(target.path):
            entries.append(join_id(target.path.removeprefix("test/"), target.test))
            paths.add(target.path)
    if set(entries) != set(workspace.settings.only):
        workspace.configure({"only": list(dict.fromkeys(entries))})
    return paths
