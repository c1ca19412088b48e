"""The stored diffs that a git merge, rebase or cherry-pick has left in conflict."""

import os
import subprocess
from collections import defaultdict
from pathlib import Path

BASE, OURS, THEIRS = 1, 2, 3  # the stages of git's index


def unmerged_diffs(root: Path) -> dict[str, dict[int, str]]:
    """The blob id of each stage, by the name under `patches/`. A side that deleted it has none."""
    if not any((folder / ".git").exists() for folder in (root, *root.parents)):
        return {}
    command = ["git", "ls-files", "--unmerged", "-z", "--", "patches"]
    stages: dict[str, dict[int, str]] = defaultdict(dict)
    for entry in subprocess.run(command, cwd=root, capture_output=True).stdout.split(b"\0")[:-1]:
        facts, _, name = os.fsdecode(entry).partition("\t")
        _, blob, stage = facts.split()
        stages[name.removeprefix("patches/")][int(stage)] = blob
    return dict(stages)
