"""Git's index: the files that a merge, rebase or cherry-pick has left in conflict."""

import os
from collections import defaultdict
from pathlib import Path

from porter.workspace.git import run_git

BASE, MINE, OTHER = 1, 2, 3


def has_git_markers(data: bytes) -> bool:
    # Git makes its markers longer for a renamed file, and in a merge of two merge bases.
    return data.startswith(b"<<<<<<<") or b"\n<<<<<<<" in data


def unmerged_files(root: Path) -> dict[str, dict[int, str]]:
    """The blob id of each side, by the name from `root`. A side that deleted the file has none."""
    listing = run_git(root, "ls-files", "--unmerged", "-z", "--", "patches", "known_failures.txt")
    if not listing:
        return {}
    sides = (BASE, OTHER, MINE) if _is_replaying_my_work(root) else (BASE, MINE, OTHER)
    found: dict[str, dict[int, str]] = defaultdict(dict)
    for entry in os.fsdecode(listing).split("\0")[:-1]:
        facts, _, name = entry.partition("\t")
        _, blob, stage = facts.split()
        found[name][sides[int(stage) - 1]] = blob
    return dict(found)


def stage(root: Path, name: str) -> None:
    run_git(root, "--literal-pathspecs", "add", "--", name)


def _is_replaying_my_work(root: Path) -> bool:
    """In a rebase and in `git stash pop`, the user's own work is the side that git calls theirs."""
    folder = os.fsdecode(run_git(root, "rev-parse", "--absolute-git-dir") or b"").removesuffix("\n")

    def has(*names: str) -> bool:
        return any(Path(folder, name).exists() for name in names)

    if has("MERGE_HEAD"):
        return False
    if has("REBASE_HEAD") and has("rebase-merge", "rebase-apply/rebasing"):
        return True
    return not has("MERGE_MSG", "SQUASH_MSG", "rebase-apply/applying")
