"""Each line on the page has its true number, and is changed only if a stored diff says so."""

import ast
import os
import random
import shutil
from pathlib import Path

from stored_lines import check_page, check_spans, data_of

from porter.patching.edits import Edit, splice
from porter.patching.line_map import LineMap
from porter.report.excerpts import around, excerpt, joined_context

REPOSITORY = Path(__file__).parents[2]
WALKS = int(os.environ.get("PORTER_TEST_WALKS", 1))


def random_map(generator, old, name):
    edits, at = [], generator.randrange(30)
    while at <= len(old):
        end = min(at + generator.choice([0, 1, 1, 3, 130]), len(old))
        count = generator.choice([0, 1, 2, 130] if end > at else [1, 2])
        edits.append(Edit(at, end, tuple(b"%b %d.%d\n" % (name, at, n) for n in range(count))))
        at = end + generator.choice([1, 2, 5, 40])
    return LineMap(b"".join(old), edits), splice(old, edits)


def test_any_cut_of_two_stacked_diffs_is_true():
    generator = random.Random(0)
    for _ in range(400):
        old = [b"line %d\n" % n for n in range(generator.randrange(300))]
        first, middle = random_map(generator, old, b"rule")
        second, new = random_map(generator, middle, b"hand")
        whole = first.line_by_line().then(second)
        assert splice(old, whole.edits) == new

        windows = [around(generator.randint(0, len(new)), reach) for reach in (0, 3, 12)]
        cut = excerpt(whole, windows, around(generator.randint(0, len(old)), 12))
        wanted = {n for n in range(len(whole.edits)) if generator.random() < 0.6}
        in_context = joined_context(whole, wanted)
        assert sum(span.after is not None for span in in_context) == len(wanted)

        texts = [[line.decode().strip() for line in side] for side in (old, new)]
        kept = {n: int(line[5:]) + 1 for n, line in enumerate(new, 1) if line.startswith(b"line")}
        edits = [{row + 1 for row in second.new_range(n)} for n in range(len(second.edits))]
        for spans in in_context, cut:
            rows = [(span.old, span.new, span.before, span.after) for span in spans]
            _, shown = check_spans(rows, *texts, kept, edits)
        assert {row + 1 for rows in windows for row in rows if row < len(new)} <= set(shown)


def edit_at_random(generator, path):
    """Changes one statement or one whole test, in a way that people do."""
    source = path.read_text()
    tests = [n for n in ast.walk(ast.parse(source)) if getattr(n, "name", "").startswith("test")]
    if not (tests := [each for each in tests if isinstance(each, ast.FunctionDef)]):
        return
    test, lines = generator.choice(tests), source.splitlines(keepends=True)
    node = generator.choice([test, *test.body])
    rows, margin = slice(node.lineno - 1, node.end_lineno), " " * node.col_offset
    old = lines[rows]
    lines[rows] = generator.choice(
        [
            [],
            [f"{margin}# {line.lstrip(' ')}" for line in old],
            [f"{margin}if torch.rand(1):\n", *(f"    {line}" for line in old)],
            [line.replace("npu", "cuda").replace("test_", "test_new_") for line in old],
            [*(f"{margin}x = {n}\n" for n in range(130)), *old[1:]],
            old * 2,
        ]
    )
    try:
        compile("".join(lines), path, "exec")
    except SyntaxError:
        return
    path.write_text("".join(lines))


def test_the_page_of_the_sample_suite_and_of_random_edits_to_it(project, tmp_path):
    root, page = project.root, tmp_path / "page.html"
    for folder in "upstream_tests", "patches":
        shutil.copytree(REPOSITORY / folder, root / folder, ignore=lambda *_: ["__pycache__"])
    shutil.copy(REPOSITORY / "porter.toml", root)
    (root / ".gitignore").write_text(".porter\ngenerated\n")
    project.git("init", "-q")
    project.porter("apply", "--all")
    project.porter("report", "--html", page)
    assert check_page(page, root)["rewrites"] > 100

    def edit_some(generator, reason):
        for path in sorted((root / "generated").rglob("test_*.py")):
            for _ in range(6):
                edit_at_random(generator, path)
        project.porter("save", "--reason", reason)

    for seed in range(WALKS):
        generator = random.Random(seed)
        originals = {path: path.read_text() for path in sorted(root.glob("generated/**/*.py"))}
        edit_some(generator, "On the base")
        project.commit()
        base = shutil.copytree(root, tmp_path / f"base{seed}")
        for path in list(originals)[seed % 2 :: 2]:
            path.write_text(originals[path])
        edit_some(generator, "On the branch")
        project.porter("report", "--html", page)
        counts = check_page(page, root)
        assert counts["findings"] > 10 and counts["edits"] > 10
        project.porter("report", "--html", page, "--base", "HEAD")
        assert check_page(page, root, base).keys() >= {"findings", "added", "removed"}


def test_a_copied_expect_file_is_shown_beside_its_original(project, tmp_path):
    name = "expect/TestLanesCUDA.test_print_cuda.expect"
    project.upstream({name: "lanes:\ntensor([1], device='cuda:0')\n"})
    project.porter("apply", "--all")
    project.porter("report", "--html", page := tmp_path / "page.html")
    assert check_page(page, project.root) == {"rewrites": 2}
    [(_copy, reference)] = data_of(page)["rewrites"].values()
    assert reference[5] == [[2, 2, *([f"tensor([1], device='{d}:0')"] for d in ("cuda", "npu"))]]
