"""Merges the known failures of two git branches, entry by entry."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from porter.plural import counted
from porter.results.known_failures import NAME, Entry, KnownFailures, Where
from porter.syntax.test_ids import npu_spelling
from porter.workspace.files import read
from porter.workspace.layout import Workspace
from porter.workspace.ledger import back_up, is_blob
from porter.workspace.unmerged import BASE, MINE, OTHER, has_git_markers

_OPENING = "<<<<<<< yours: keep the entries that hold"


def merge_known_failures(workspace: Workspace, sides: Mapping[int, bytes]) -> tuple[int, list[str]]:
    """Merge the file if it is still as git left it. Returns an exit code, and what to say."""
    found = read(workspace.root / NAME) or b""
    unresolved = f"{NAME}: resolve the markers by hand, then run `git add {NAME}`."
    if _OPENING.encode() in found:
        return 1, [unresolved]
    # If one branch deleted the file, git leaves the other's in place with no markers.
    ids = workspace.unmerged[NAME]
    is_one_sided = not {MINE, OTHER} <= ids.keys() and any(is_blob(found, i) for i in ids.values())
    if not (has_git_markers(found) or is_one_sided):
        return 0, []
    mine, other = (KnownFailures(workspace.root, sides.get(side, b"")) for side in (MINE, OTHER))
    # If the branches have merged each other before, git's base is itself a merge with markers.
    text = sides.get(BASE, b"")
    base = None if has_git_markers(text) else KnownFailures(workspace.root, text)
    agreed, disputed = _merge_entries(base.entries if base else None, mine.entries, other.entries)
    old_ending = set(base.closing_comments if base else ())
    ending = _merge_lines(old_ending, [mine.closing_comments, other.closing_comments])
    for ours, theirs in disputed:
        ending += [_OPENING, *_lines(ours), "=======", *_lines(theirs), ">>>>>>> the other branch"]
    back_up(workspace, NAME, found)
    mine.closing_comments = ending
    mine.save(agreed)
    if disputed:
        tests = counted(len(disputed), "test")
        return 1, [f"{NAME}: the branches disagree about {tests}. The rest is merged.", unresolved]
    return 0, [f"{NAME}: merged the entries of both branches. Run `git add {NAME}`."]


def _merge_entries(
    base: Sequence[Entry] | None, mine: Sequence[Entry], other: Sequence[Entry]
) -> tuple[list[Entry], list[tuple[list[Entry], list[Entry]]]]:
    """The merged entries, and both sides of each test that only a person can decide."""
    groups: dict[tuple[str, Where], tuple[list[Entry], ...]] = defaultdict(lambda: ([], [], []))
    for side, entries in enumerate((base or (), mine, other)):
        for entry in entries:
            groups[npu_spelling(entry.test), entry.where][side].append(entry)
    merged: dict[Entry, Entry] = {}
    disputed = []
    for before, ours, theirs in groups.values():
        is_same = set(ours) == set(theirs)
        if not is_same and (base is None or _disagree(set(before), set(ours), set(theirs))):
            disputed.append((ours, theirs))
            continue
        for entry in (*ours, *theirs):
            if entry not in before or (entry in ours and entry in theirs):
                merged[entry] = _with_comments(entry, before, [*ours, *theirs])
    return [merged[entry] for entry in dict.fromkeys((*mine, *other)) if entry in merged], disputed


def _disagree(before: set[Entry], ours: set[Entry], theirs: set[Entry]) -> bool:
    """Both changed the same entry in different ways, or added a `skip` and an `xfail`."""
    new_here, new_there = ours - before, theirs - before
    if before - ours - theirs and new_here != new_there:
        return True
    return any(a.action != b.action for a in new_here - theirs for b in new_there - ours)


def _with_comments(entry: Entry, before: Sequence[Entry], sides: Sequence[Entry]) -> Entry:
    old = {line for each in before if each == entry for line in each.comments}
    versions = [each.comments for each in sides if each == entry]
    return replace(entry, comments=tuple(_merge_lines(old, versions)))


def _merge_lines(old: set[str], versions: Sequence[Sequence[str]]) -> list[str]:
    lines = dict.fromkeys(line for version in versions for line in version)
    return [line for line in lines if line not in old or all(line in each for each in versions)]


def _lines(entries: Sequence[Entry]) -> list[str]:
    return [line for entry in entries for line in (*entry.comments, str(entry))]
