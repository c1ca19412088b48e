"""Imports and exports the known failures in whichever form one of Ascend's lists has.

An imported entry ends in `[NAME]`, so that it goes back to its own list and to no other.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from porter.errors import PorterError
from porter.plural import counted
from porter.quoting import one_line
from porter.results import disabled_list, list_layout
from porter.results import list_forms as forms
from porter.results.id_index import ASCEND_FORM
from porter.results.known_failures import NAME, Entry, KnownFailures, read_text
from porter.results.list_forms import Form
from porter.results.list_layout import Layout
from porter.results.list_text import META, ListText, Row, has_lines
from porter.results.list_versions import torch_series, unused_lists
from porter.results.outcomes import FAILED, PASSES, Run
from porter.workspace.files import write_atomic
from porter.workspace.layout import Workspace
from porter.workspace.ledger import back_up

_MOST_NAMED = 10
_Lists = dict[tuple[str, Form], list[Entry]]


def import_list(root: Path, path: Path) -> Iterator[str]:
    """Make the known failures of this list agree with it, and yield what there is to say."""
    known, name = KnownFailures(root), _name_of(path)
    text, lists = ListText.parse(path, read_text(path, as_it_is=True)), _by_list(known)
    form = forms.form_of_text(text) or _form_of_new_file(known, lists, name)
    by_key = form.entries(name, text)
    entries = list(dict.fromkeys(filter(None, by_key.values())))
    old = lists.get((name, form)) or (_untagged(known, entries) if form is forms.DISABLED else [])
    before, now = form.values(old), form.values(entries)
    outdated = [entry for entry in old if before[entry.test] != now.get(entry.test)]
    copy = outdated and back_up(Workspace(root), NAME, known.path.read_bytes())
    list_layout.store(known, name, Layout.of(text, now))
    known.save(_with_list(known.entries, old, {*outdated}, entries), in_this_order=True)

    new = sum(entry.test not in before for entry in entries)
    yield f"Imported {len(entries):,} entries into {NAME}, {new:,} of them new."
    if outdated:
        yield f"{name} has changed or removed {len(outdated):,}. The old {NAME} is in {copy}."
        yield from _first_of(f"was: {entry}" for entry in outdated)
    if form is forms.LEGEND:
        yield f"{name} explains the types of error, and names no test."
    elif form is forms.ERROR_TYPES:
        yield f"{name} skips no test. It gives the reasons for tests that other lists skip."
    elif form is forms.DISABLED:
        for key in (key for key, entry in by_key.items() if entry is None):
            yield f"left out, because it disables nothing in torch_npu either: {key!r}"
        names = {name, *(other for other, its_form in lists if its_form is form)}
        if unused := sorted(unused_lists(names, root)):
            yield f"A run does not use {' or '.join(unused)} on torch {torch_series(root)}."


def export_list(root: Path, path: Path) -> Iterator[str]:
    """Change the rows that differ from the known failures, and yield what there is to say."""
    known, name = KnownFailures(root), _name_of(path)
    lists, found = _by_list(known), read_text(path, as_it_is=True) if path.is_file() else ""
    existing = ListText.parse(path, found) if found.strip() else None
    form = (existing and forms.form_of_text(existing)) or _form_of_new_file(known, lists, name)
    source = _source(known, lists, name, form)
    listed, is_imported = lists.get((source, form), []), source == name
    own = [e for e in known.entries if not e.list_name and e.where.word != "simulator"]
    wanted = form.values(listed, own)
    has_rows = bool(existing and existing.rows)
    text = existing if existing and has_rows else _new_text(known, path, source, form, listed)
    by_key = form.entries(source, text)
    present = form.values(filter(None, by_key.values()))
    gone = [key for key in present if key not in wanted]
    if has_rows and not is_imported and (gone or any(e.test not in present for e in listed)):
        raise PorterError(
            f"{path} was not imported, and has other tests than {source}. Import it first, "
            f"or delete it to get a copy of {source}."
        )
    result = _updated(text, by_key, present, wanted)
    if result.rows or has_rows or not existing:
        write_atomic(path.resolve(), str(result).encode(errors="backslashreplace"))

    changed = sum(wanted.get(key, value) != value for key, value in present.items())
    changes = (
        f": {len(wanted.keys() - present):,} added, {changed:,} changed, {len(gone):,} removed"
    )
    yield f"Exported {len(wanted):,} entries to {path}{changes if has_rows else ''}."
    yield from _first_of(f"removed: {key}" for key in gone if has_rows)
    if form is not forms.LEGEND:
        yield from _left_out(known, form, own, len(listed))


def passing_files(run: Run) -> set[str]:
    """The files for a list of those that CI runs: a test passed in each, and none failed."""
    if not run.is_whole:
        raise PorterError("these results do not hold whole files. Run `porter test FILE...` first.")
    passed = {result.file for result in run.results if result.outcome in PASSES}
    return passed - {result.file for result in run.results if result.outcome == FAILED}


def _name_of(path: Path) -> str:
    """As a tag can hold it."""
    name = re.sub(r"[^\w.-]", "_", path.name)
    return name if re.search(r"(?i).\.jsonl?$", name) else f"{name}.json"


def _by_list(known: KnownFailures) -> _Lists:
    """Ascend has used one name for lists of two forms."""
    lists = defaultdict(list)
    for entry in known.entries:
        if name := entry.list_name:
            lists[name, forms.form_of_entry(entry)].append(entry)
    return dict(lists)


def _first_of(lines: Iterable[str]) -> Iterator[str]:
    every = list(lines)
    yield from map(one_line, every[:_MOST_NAMED])
    if every[_MOST_NAMED:]:
        yield f"and {len(every) - _MOST_NAMED:,} more"


def _untagged(known: KnownFailures, entries: list[Entry]) -> list[Entry]:
    """The list's entries that have no tag, as porter 0.2 and earlier imported them."""
    said = {(entry.test, entry.where, entry.words) for entry in entries}
    return [e for e in known.entries if not e.list_name and (e.test, e.where, e.words) in said]


def _with_list(
    known: list[Entry], old: list[Entry], outdated: set[Entry], new: list[Entry]
) -> list[Entry]:
    """The known failures with a list's `new` entries, in its order, in place of its `old` ones."""
    by_test = defaultdict(list)
    for entry in old:
        by_test[entry.test].append(entry)
    listed, ends = [], {}
    for entry in new:
        earlier = by_test[entry.test]
        if earlier and outdated.isdisjoint(earlier):  # with the action that the user gave it
            listed += [e if e.list_name else replace(e, reason=entry.reason) for e in earlier]
            ends[entry.test] = len(listed)
        else:
            listed.append(replace(entry, comments=earlier[0].comments) if earlier else entry)
    # The other entries keep their order, and their places among those that stay.
    result, done, of_list = [], 0, set(old)
    for entry in known:
        if entry not in of_list:
            result.append(entry)
        elif (end := ends.get(entry.test, 0)) > done:
            result += listed[done:end]
            done = end
    return result + listed[done:]


def _form_of_new_file(known: KnownFailures, lists: _Lists, name: str) -> Form:
    """That of the list of this name. Otherwise node ids, if no known failure has another form."""
    if has_lines(Path(name)):
        return forms.NODE_ID_LINES
    if form := _imported_form(known, name):
        return form
    if named := [form for other, form in lists if other == name]:
        return named[0]
    imported = {form for _, form in lists}
    if any(ASCEND_FORM.fullmatch(e.test) and not e.only_describes for e in known.entries):
        return forms.DISABLED
    return next((f for f in (forms.NODE_IDS, forms.ERROR_TYPES) if f in imported), forms.DISABLED)


def _imported_form(known: KnownFailures, name: str) -> Form | None:
    layout = list_layout.load(known, name)
    return forms.form_of_text(ListText.parse(Path(name), layout.text)) if layout else None


def _source(known: KnownFailures, lists: _Lists, name: str, form: Form) -> str:
    """The list whose entries a file gets: that of its name, or else the only one of its form."""
    names = sorted(other for other, its_form in lists if its_form is form)
    if name in names or not names or _imported_form(known, name) is form:
        return name
    if names[1:]:
        raise PorterError(
            f"{name} was not imported, and porter does not mix lists. Import it first, or export "
            f"to a file with one of these names: {', '.join(names)}"
        )
    return names[0]


def _new_text(
    known: KnownFailures, path: Path, source: str, form: Form, listed: list[Entry]
) -> ListText:
    """The list as it was imported, as far as its entries are still there."""
    layout = list_layout.load(known, source)
    if not layout or _imported_form(known, source) not in (form, None):
        layout = Layout("" if has_lines(path) else "{\n}\n", [])
    text = ListText.parse(path, layout.text)
    held = {entry.test for entry in form.entries(source, text).values() if entry}
    return layout.filled(text, form.values(entry for entry in listed if entry.test not in held))


def _updated(
    text: ListText, by_key: dict[str, Entry | None], present: dict[str, Any], wanted: dict[str, Any]
) -> ListText:
    """Rows that name no test stay, and so do those that already say what is wanted."""
    rows: list[Row] = []
    for row in text.rows:
        entry = by_key[row.key]
        if row.key == META and "total_entries" in row.value and len(wanted) != len(present):
            rows.append(text.with_value(row, row.value | {"total_entries": len(wanted)}))
        elif entry is None or present[entry.test] == wanted.get(entry.test):
            rows.append(row)
        elif entry.test in wanted:
            rows.append(text.with_value(row, wanted[entry.test]))
    added = [text.new_row(key, value) for key, value in wanted.items() if key not in present]
    # After the last row, a new one would change that row too: it needs a comma, or a line end.
    is_open = rows and not (has_lines(text.path) and "\n" in rows[-1].ending)
    at = len(rows) - bool(is_open)
    return text.with_rows(rows[:at] + added + rows[at:])


def _left_out(known: KnownFailures, form: Form, own: list[Entry], listed: int) -> Iterator[str]:
    unfit = [entry for entry in own if not form.keys_for(entry)]
    widened = sum(disabled_list.is_widened(entry) for entry in own if form.keys_for(entry))
    if widened and form is forms.DISABLED:
        yield f"{widened:,} now skip in every file, and on every chip of their kind."
    patterns = [entry for entry in unfit if not ASCEND_FORM.fullmatch(entry.test)]
    imported = sum(bool(entry.list_name) for entry in known.entries)
    if others := imported - listed + len(unfit) - len(patterns):
        yield f"Left out: {counted(others, 'known failure')} from Ascend's other lists."
    for entry in patterns:
        yield f"left out, because this list can only name single tests: {entry.test}"
    if simulator_only := len(known.entries) - imported - len(own):
        yield f"{simulator_only:,} hold only on the simulator, and are left out."
