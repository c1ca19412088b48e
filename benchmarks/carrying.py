"""Moves a copy of a workspace to another upstream, and counts the hand edits that carry over.

    python benchmarks/carrying.py WORKSPACE PYTORCH

The same edits are also given to `git merge-file`. An edit is one run of changed lines in a manual
diff. Both results are judged here with `ast` and git, by none of porter's own code. An edit has
carried if its test gained the lines that it adds and lost those that it removes, each under the
same blocks as before. It is on the wrong statement if two lines that it had parted are still next
to each other, or if it adds a statement and has neither of its old neighbours.
"""

import ast
import copy
import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import chain, groupby, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import click
from timing import porter
from unidiff import PatchSet

MANUAL = ".manual.diff"
CONFLICT = re.compile(r"^<{7} .*?\n(.*?)^\|{7} .*?^={7}\r?\n(.*?)^>{7} .*?\n", re.M | re.S)
CARRIED, NEEDLESS, REPORTED, LOST = "Carried", "Already in the new file", "Reported", "Lost"
UNPARSED = "In a file that does not parse once merged"
STRAY = "Lines changed in another test or block"

ELSEWHERE = "On another statement"
UNORDERED = ("import ", "from ", "def ", "class ", "@", "#")  # any place in its block suits these


class Line(NamedTuple):
    test: str
    blocks: tuple[str, ...]
    text: str


Lines = Counter[Line]
Pair = tuple[str, str, str]  # a test, and two of its lines that follow each other


class Edit(NamedTuple):
    removed: Lines
    added: Lines
    parted: list[Pair]  # in the old file
    joined: list[Pair]  # in the edited file, where the edit only adds statements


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


def blocks(node: Any, above: str = "") -> Iterator[tuple[str, list[ast.stmt]]]:
    """The header and the body of each block of a statement."""
    bare = copy.copy(node)
    fields = [name for name in ("body", "orelse", "finalbody") if getattr(node, name, None)]
    clauses = getattr(node, "handlers", None) or getattr(node, "cases", [])
    if not fields and not clauses:
        return
    for name in "body", "orelse", "finalbody", "handlers", "cases", "decorator_list":
        setattr(bare, name, [])
    is_definition = isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef)
    header = above + ("def" if is_definition else ast.unparse(bare))
    yield from ((f"{header} {name}", getattr(node, name)) for name in fields)
    for clause in clauses:
        yield from blocks(clause, header)


@lru_cache(maxsize=8)
def owned(text: str) -> list[Line]:
    """Each line with its test and its blocks. A comment goes with the test below it."""
    lines = text.split("\n")
    tree = ast.parse(text.encode(errors="surrogateescape"))
    owners = [""] * len(lines)
    for name, first, last in definitions(tree):
        while first > 1 and lines[first - 2].lstrip().startswith("#"):
            first -= 1
        owners[first - 1 : last] = [name] * (last - first + 1)
    chains: list[tuple[str, ...]] = [()] * len(lines)
    todo: list[tuple[ast.stmt, tuple[str, ...]]] = [(node, ()) for node in tree.body]
    for node, around in todo:
        first = min(n.lineno for n in [node, *getattr(node, "decorator_list", ())])
        chains[first - 1 : node.end_lineno] = [around] * ((node.end_lineno or 0) - first + 1)
        todo += [(inner, (*around, header)) for header, body in blocks(node) for inner in body]
    return [
        Line(owner, () if line.lstrip().startswith("#") else around, line.rstrip())
        for owner, around, line in zip(owners, chains, lines, strict=True)
    ]


def count(lines: Iterable[Line]) -> Lines:
    return Counter(line for line in lines if line.text)


def pairs(lines: list[Line], start: int = 0, end: int | None = None) -> list[Pair]:
    """The lines that follow each other in one test, from the one above these to the one below."""
    above = next((line for line in reversed(lines[:start]) if line.text), None)
    below = next((line for line in lines[end:] if line.text), None) if end is not None else None
    row = [line for line in (above, *lines[start:end], below) if line and line.text]
    return [(a.test, a.text, b.text) for a, b in pairwise(row) if a.test == b.test]


def edits_of(diff: str, base: str, final: str) -> Iterator[Edit]:
    old, new = owned(base), owned(final)
    for hunk in PatchSet(diff)[0]:
        was = hunk.source_start - bool(hunk.source_length)
        now = hunk.target_start - bool(hunk.target_length)
        for is_context, run in groupby(hunk, key=lambda line: line.is_context):
            lines = list(run)
            old_end = was + sum(line.is_context or line.is_removed for line in lines)
            new_end = now + sum(line.is_context or line.is_added for line in lines)
            removed, added = count(old[was:old_end]), count(new[now:new_end])
            if not is_context and removed != added:
                joined = pairs(new, now, new_end)
                if removed or next(iter(added)).text.lstrip().startswith(UNORDERED):
                    joined = []
                parted = pairs(old, was, old_end)
                yield Edit(removed - added, added - removed, parted, joined[:1] + joined[-1:])
            was, now = old_end, new_end


def renames(before: Lines, now: Lines) -> dict[str, str]:
    """For each test, a new name that has more of its lines than its own name has."""
    old: dict[str, set[str]] = defaultdict(set)
    new: dict[str, set[str]] = defaultdict(set)
    for bodies, lines in (old, before), (new, now):
        for test, _, text in lines:
            bodies[test].add(text.strip())

    def shared(test: str, name: str) -> float:
        return len(old[test] & new.get(name, set())) / len(old[test] | new.get(name, set()))

    found, fresh = {}, new.keys() - old.keys()
    for test in (test for test in old if shared(test, test) < 0.4):
        most, name = max(((shared(test, name), name) for name in fresh), default=(0, ""))
        if most >= 0.4:
            found[test] = name
    return found


def judge(
    edits: list[Edit], base: str, ours: str, new: str, merged: str
) -> Iterator[tuple[str, object]]:
    """What became of each edit, then each changed line that no edit of its test accounts for."""
    shown = {line.rstrip() for found in CONFLICT.finditer(merged) for line in found[0].split("\n")}
    before, now = count(owned(base)), count(owned(new))
    try:
        result = count(owned(merged := CONFLICT.sub(r"\2", merged)))
    except SyntaxError:
        yield from ((UNPARSED, edit) for edit in edits)
        return
    # A test that an edit renames is still the same test, and so is one that upstream renames.
    edited = count(owned(ours))
    by_hand = {name: test for test, name in renames(before, edited).items()}
    by_upstream = renames(before, now)

    def name_now(test: str) -> str:
        return by_upstream.get(unedited_name(test), unedited_name(test))

    def unedited_name(test: str) -> str:
        return by_hand.get(test, test)

    def renamed(lines: Lines, name: Callable[[str], str] = name_now) -> Lines:
        return Counter(line._replace(test=name(line.test)) for line in lines.elements())

    def followers(found: list[Pair], name: Callable[[str], str] = name_now) -> Counter[Pair]:
        return Counter((name(test), above, below) for test, above, below in found)

    in_base, in_ours = (followers(pairs(owned(text))) for text in (base, ours))
    in_new, in_result = (followers(pairs(owned(text)), unedited_name) for text in (new, merged))

    def is_elsewhere(edit: Edit) -> bool:
        parted = (pair for pair in followers(edit.parted) if in_ours[pair] < in_base[pair])
        if any(0 < in_new[pair] <= in_result[pair] for pair in parted):
            return True
        return bool(edit.joined) and not followers(edit.joined) & in_result

    before, edited, result = renamed(before), renamed(edited), renamed(result, unedited_name)
    edits = [e._replace(removed=renamed(e.removed), added=renamed(e.added)) for e in edits]
    all_removed = Counter(chain(*(edit.removed.elements() for edit in edits)))
    all_added = Counter(chain(*(edit.added.elements() for edit in edits)))
    # A line that no edit touches changes test too, if an edit adds a `def` above it.
    may_gain, may_lose = all_added | (edited - before), all_removed | (before - edited)
    # And a line of upstream's is under other blocks if an edit rewrites a header above it.
    rewritten = {(line.test, line.blocks) for line in (edited - before) + (before - edited)}
    rewritten -= {(x.test, x.blocks) for x in before} & {(x.test, x.blocks) for x in edited}
    kept = {(line.test, line.text) for line in now} & {(line.test, line.text) for line in result}
    for line in (result - now - may_gain) + (now - result - may_lose):
        if (line.test, line.blocks) not in rewritten or (line.test, line.text) not in kept:
            yield STRAY, line
    moved = all_added & all_removed  # one edit may add a line that another removes
    gained, lost = (result - now) + moved, (now - result) + moved
    for edit in edits:
        unmade_added, unmade_removed = edit.added - gained, edit.removed - lost
        if not unmade_added and not unmade_removed:
            gained, lost = gained - edit.added, lost - edit.removed
            yield ELSEWHERE if is_elsewhere(edit) else CARRIED, edit
        elif shown.issuperset(line.text for line in unmade_added + unmade_removed):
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
        target = Path(folder, "copy")
        target.write_bytes(file.read_bytes() if file.exists() else b"")
        for diff in filter(Path.exists, diffs):
            subprocess.run(["patch", "-s", "-F0", "--binary", target, diff], check=True)
        return read(target)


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
                    if tool == "porter" and verdict in (LOST, STRAY, ELSEWHERE, UNPARSED):
                        print(f"{now}: {verdict}: {subject}", file=sys.stderr)

    total = verdicts["porter"].total() - verdicts["porter"][STRAY]
    print(f"| {total:,} edits in {len(paths)} files | porter | `git merge-file` |\n|---|--:|--:|")
    for verdict in CARRIED, NEEDLESS, REPORTED, UNPARSED, LOST, ELSEWHERE, STRAY:
        print(f"| {verdict} | {' | '.join(f'{c[verdict]:,}' for c in verdicts.values())} |")


def successor(path: str, workspace: Path, moved: Path) -> str | None:
    """The file that the edits are in now. None if it is gone and they are all on record."""
    if (moved / "upstream_tests" / path).exists() or not (
        workspace / "upstream_tests" / path
    ).exists():
        return path
    diff = Path("patches", path + MANUAL)
    added = {line for line in read(workspace / diff).split("\n") if line.startswith("+")}
    if (record := moved / "patches" / f"{path}.conflicts.json").exists():
        hunks = (conflict["hunk"] for conflict in json.loads(read(record))["conflicts"])
        if {line for line in added if not line.startswith("+++")} <= set(chain(*hunks)):
            return None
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
