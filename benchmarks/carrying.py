"""Moves a copy of a workspace to another upstream, and counts the hand edits that carry over.

    python benchmarks/carrying.py WORKSPACE PYTORCH

The same edits are also given to `git merge-file`. An edit is one run of changed lines in a manual
diff. Both results are judged here with `ast` and git, by none of porter's own code: an edit has
carried if its test gained the lines that it adds and lost those that it removes.
"""

import ast
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple

import click
from timing import porter
from unidiff import PatchSet

MANUAL = ".manual.diff"
CONFLICT = re.compile(r"^<{7} .*?\n(.*?)^\|{7} .*?^={7}\r?\n(.*?)^>{7} .*?\n", re.M | re.S)
CARRIED, NEEDLESS, REPORTED, LOST = "Carried", "Already in the new file", "Reported", "Lost"
UNPARSED = "In a file that does not parse once merged"
STRAY = "Lines changed in another test"

Lines = Counter[tuple[str, str]]  # by test and text


class Edit(NamedTuple):
    removed: Lines
    added: Lines


def read(path: Path) -> str:
    return path.read_bytes().decode(errors="surrogateescape")


def definitions(node: ast.AST, prefix: str = "") -> Iterator[tuple[str, int, int]]:
    """Classes, and functions that are in no other, outermost first."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            name = prefix + child.name
            yield name, min(n.lineno for n in [child, *child.decorator_list]), child.end_lineno or 0
            if isinstance(child, ast.ClassDef):
                yield from definitions(child, f"{name}::")
        elif not isinstance(child, ast.expr):
            yield from definitions(child, prefix)


def owned(text: str) -> list[tuple[str, str]]:
    """Each line with the test that it is in. A comment goes with the code below it."""
    lines = text.split("\n")
    owners = [""] * len(lines)
    for name, first, last in definitions(ast.parse(text.encode(errors="surrogateescape"))):
        while first > 1 and lines[first - 2].lstrip().startswith("#"):
            first -= 1
        owners[first - 1 : last] = [name] * (last - first + 1)
    return [(owner, line.rstrip()) for owner, line in zip(owners, lines, strict=True)]


def count(lines: list[tuple[str, str]]) -> Lines:
    return Counter(line for line in lines if line[1])


def edits_of(diff: str, base: str, final: str) -> Iterator[Edit]:
    old, new = owned(base), owned(final)
    for hunk in PatchSet(diff)[0]:
        for is_context, run in groupby(hunk, key=lambda line: line.is_context):
            lines = [] if is_context else list(run)
            removed = count([old[line.source_line_no - 1] for line in lines if line.is_removed])
            added = count([new[line.target_line_no - 1] for line in lines if line.is_added])
            if removed != added:
                yield Edit(removed - added, added - removed)


def renames(before: Lines, now: Lines) -> dict[str, str]:
    """For a test whose name is gone, the new name that has most of its lines."""
    old: dict[str, set[str]] = defaultdict(set)
    new: dict[str, set[str]] = defaultdict(set)
    for bodies, lines in (old, before), (new, now):
        for test, text in lines:
            bodies[test].add(text.strip())
    found = {}
    for test in old.keys() - new.keys():
        shared, name = max(
            (
                (len(old[test] & new[name]) / len(old[test] | new[name]), name)
                for name in new.keys() - old.keys()
            ),
            default=(0, ""),
        )
        if shared >= 0.4:
            found[test] = name
    return found


def judge(
    edits: list[Edit], base: str, ours: str, new: str, merged: str
) -> Iterator[tuple[str, object]]:
    """What became of each edit, then each changed line that no edit of its test accounts for."""
    shown = {line.rstrip() for found in CONFLICT.finditer(merged) for line in found[0].split("\n")}
    before, now = count(owned(base)), count(owned(new))
    try:
        result = count(owned(CONFLICT.sub(r"\2", merged)))
    except SyntaxError:
        yield from ((UNPARSED, edit) for edit in edits)
        return
    # A test that an edit renames is still the same test, and so is one that upstream renames.
    edited = count(owned(ours))
    by_hand = {name: test for test, name in renames(before, edited).items()}
    by_upstream = renames(before, now)

    def renamed(lines: Lines) -> Lines:
        for names in by_hand, by_upstream:
            lines = Counter((names.get(test, test), text) for test, text in lines.elements())
        return lines

    before, edited, result = renamed(before), renamed(edited), renamed(result)
    edits = [Edit(renamed(edit.removed), renamed(edit.added)) for edit in edits]
    all_removed = Counter(chain(*(edit.removed.elements() for edit in edits)))
    all_added = Counter(chain(*(edit.added.elements() for edit in edits)))
    # A line that no edit touches changes test too, if an edit adds a `def` above it.
    may_gain, may_lose = all_added | (edited - before), all_removed | (before - edited)
    for line in (result - now - may_gain) + (now - result - may_lose):
        yield STRAY, line
    moved = all_added & all_removed  # one edit may add a line that another removes
    gained, lost = (result - now) + moved, (now - result) + moved
    for edit in edits:
        unmade_added, unmade_removed = edit.added - gained, edit.removed - lost
        if not unmade_added and not unmade_removed:
            gained, lost = gained - edit.added, lost - edit.removed
            yield CARRIED, edit
        elif shown.issuperset(text for _, text in unmade_added + unmade_removed):
            yield REPORTED, edit
        elif unmade_added <= now and all(now[line] < before[line] for line in unmade_removed):
            yield NEEDLESS, edit
        else:
            yield LOST, edit


def ruled(root: Path, path: str) -> str:
    """Upstream with the generated diff applied, and no hand edit."""
    return patched(root / "upstream_tests" / path, root / "patches" / f"{path}.diff")


def patched(file: Path, *diffs: Path) -> str:
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "copy")
        copy.write_bytes(file.read_bytes() if file.exists() else b"")
        for diff in filter(Path.exists, diffs):
            subprocess.run(["patch", "-s", "-F0", "--binary", copy, diff], check=True)
        return read(copy)


def merge_file(base: str, ours: str, new: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        for name, text in ("ours", ours), ("base", base), ("new", new):
            Path(folder, name).write_bytes(text.encode(errors="surrogateescape"))
        subprocess.run(["git", "merge-file", "-q", "--diff3", "ours", "base", "new"], cwd=folder)
        return read(Path(folder, "ours"))


@click.command(help=__doc__)
@click.argument("workspace", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("pytorch", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--keep", type=click.Path(path_type=Path), help="Leave the moved copy here.")
def main(workspace: Path, pytorch: Path, keep: Path | None) -> None:
    patches = workspace / "patches"
    paths = sorted(
        str(d.relative_to(patches)).removesuffix(MANUAL) for d in patches.rglob(f"*.py{MANUAL}")
    )
    verdicts: dict[str, Counter[str]] = {"porter": Counter(), "git merge-file": Counter()}
    with tempfile.TemporaryDirectory() as scratch:
        moved, plain = keep or Path(scratch, "moved"), Path(scratch, "plain")
        shutil.copytree(workspace, moved, symlinks=True)
        porter("sync", "--upstream", pytorch.resolve(), cwd=moved)
        porter("regen", "patches/", cwd=moved)
        plain.mkdir()
        shutil.copy(moved / "porter.toml", plain)
        porter("sync", cwd=plain)
        porter("apply", *(path for path in paths if (pytorch / path).exists()), cwd=plain)

        for path in paths:
            diff = patches / (path + MANUAL)
            base = ruled(workspace, path)
            ours = patched(workspace / "upstream_tests" / path, patches / f"{path}.diff", diff)
            edits = list(edits_of(read(diff), base, ours))
            if not edits:
                continue
            now = successor(path, workspace, moved)
            if now is None:
                verdicts["porter"][REPORTED] += len(edits)
                verdicts["git merge-file"][REPORTED] += len(edits)
                continue
            new = ruled(plain if now == path else moved, now)
            for tool, merged in (
                ("porter", read(moved / "generated" / now)),
                ("git merge-file", merge_file(base, ours, new)),
            ):
                for verdict, subject in judge(edits, base, ours, new, merged):
                    verdicts[tool][verdict] += 1
                    if verdict in (LOST, STRAY, UNPARSED):
                        print(f"{tool}: {now}: {verdict}: {subject}", file=sys.stderr)

    total = verdicts["porter"].total() - verdicts["porter"][STRAY]
    print(f"| {total:,} edits in {len(paths)} files | porter | `git merge-file` |\n|---|--:|--:|")
    for verdict in CARRIED, NEEDLESS, REPORTED, UNPARSED, LOST, STRAY:
        print(f"| {verdict} | {' | '.join(f'{c[verdict]:,}' for c in verdicts.values())} |")


def successor(path: str, workspace: Path, moved: Path) -> str | None:
    """The file that the edits are in now. None if it is gone and its manual diff is untouched."""
    if (moved / "upstream_tests" / path).exists() or not (
        workspace / "upstream_tests" / path
    ).exists():
        return path
    diff = Path("patches", path + MANUAL)
    if (moved / diff).exists() and read(moved / diff) == read(workspace / diff):
        return None
    added = {line for line in read(workspace / diff).split("\n") if line.startswith("+")}
    fresh = [
        d
        for d in (moved / "patches").rglob(f"*{MANUAL}")
        if not (workspace / d.relative_to(moved)).exists()
    ]
    if not fresh:
        sys.exit(f"{diff} is lost")
    best = max(fresh, key=lambda other: len(added.intersection(read(other).split("\n"))))
    return str(best.relative_to(moved / "patches")).removesuffix(MANUAL)


if __name__ == "__main__":
    main()
