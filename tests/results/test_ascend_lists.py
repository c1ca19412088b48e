"""The lists of Ascend's CI: node ids as JSON and JSONL, and files to run as YAML."""

import json

import pytest
from runner_kit import generate

from porter.results import junit
from porter.results.known_failures import KnownFailures
from porter.results.outcomes import Place, Result, Run
from porter.workspace.file_lists import add_files

BOTH = "test/test_a.py::TestAPRIVATEUSE1::test_both_npu"
REFUSED = {
    "test/test_b.py::TestB::test_z[a|*]": {"category": "", "reason": " a |  b\nfails with: c"},
    BOTH: {"category": "no kernel", "reason": "not implemented for DT_DOUBLE", "issue": ""},
    "test/test_a.py::TestA::test_é-x": {"reason": "", "issue": "[a.json]", "more": [1]},
}
SKIPPED = [
    {"_meta": {"description": "the gate", "total_entries": 2}},
    {"nodeid": "test/test_a.py::TestA::test_a", "reason": "slow"},
    {"nodeid": BOTH},
]
FILES = """\
# What the gate runs.
exclude:
  - test/nn/test_slow.py

categories:
  core:
    workers: 4  # one for each device
    paths:
      - test/nn
  tensor:
    files:
      - test/nn/test_views.py
      - test/test_gone.py
"""


@pytest.fixture
def lists(project):
    generate(project, {})
    rows = (f"\r\n    {json.dumps(k)}: {json.dumps(v)}" for k, v in REFUSED.items())
    content = {
        "refused.json": "{" + ",".join(rows).replace("\\u00e9", "é") + "\r\n}\r\n",
        "gate.jsonl": "".join(json.dumps(row) + "\n" for row in SKIPPED),
    }
    for name, text in content.items():
        (project.root / name).write_bytes(text.encode())
        project.porter("triage", "--import-disabled", name)
    return content


def test_lists_go_in_and_out_unchanged(project, lists):
    for name, text in lists.items():
        assert "0 of them new" in project.porter("triage", "--import-disabled", name)
        project.porter("triage", "--export-disabled", name, "--export-disabled", f"new-{name}")
        assert (project.root / name).read_bytes() == text.encode()
    assert json.loads((project.root / "new-refused.json").read_text()) == REFUSED
    assert (project.root / "new-gate.jsonl").read_text() == lists["gate.jsonl"]


def test_entries_skip_the_tests_that_they_name(project, lists):
    known = KnownFailures(project.root)
    for test in [*REFUSED, SKIPPED[1]["nodeid"], BOTH.replace("PRIVATEUSE1", "NPU")]:
        assert known.find(test, Place("sim")).action == "skip"
    assert not known.matching("test/test_b.py::TestB::test_z[a|b]")
    assert {entry.category for entry in known.matching(BOTH)} == {"dtype", "other"}


def test_entries_of_our_own_join_a_list(project, lists):
    with (project.root / "known_failures.txt").open("a") as file:
        file.write("test/test_c.py::TestCNPU::test_c_npu | hardware | xfail | dtype | no bool\n")
        file.write("test/test_c.py::TestCNPU::test_d* | hardware | skip | other | a pattern\n")
        file.write("test/test_c.py::TestCNPU::test_e_npu | simulator | skip | other | slow\n")
    assert "test_d*" in project.porter("triage", "--export-disabled", "gate.jsonl")
    rows = list(map(json.loads, (project.root / "gate.jsonl").read_text().splitlines()))
    assert rows[0]["_meta"]["total_entries"] == 4
    assert rows[3:] == [
        {"nodeid": f"test/test_c.py::TestC{kind}::test_c_npu", "reason": "no bool"}
        for kind in ("NPU", "PRIVATEUSE1")
    ]


def disabled(*names):
    rows = (f'  "test_{name} (__main__.TestA)": ["", [""]]' for name in names)
    return "{\n" + ",\n".join(rows) + "\n}\n"


def triage(project, *words, **options):
    """`in NAME` imports a list, and `out NAME` exports one."""
    flags = {"in": "--import-disabled", "out": "--export-disabled"}
    return project.porter("triage", *(flags.get(word, word) for word in words), **options)


def write(project, files):
    for name, text in files.items():
        (project.root / name).write_bytes(text.encode())


def text_of(project, name):
    return (project.root / name).read_bytes().decode()


def skipped(project, names):
    known = KnownFailures(project.root)
    return "".join(n for n in names if known.find(f"test/x.py::TestA::test_{n}", Place("npu")))


UNTIDY = """\
{
  "test_z (__main__.TestA)": ["", [""]],
  "test_twice (__main__.TestA)": ["", ["A2"]],
  "test_y (__main__.TestA)": ["", ["910A"]],
  "test_gone (__main__.TestA)": ["", [""]],
  "test_no_class": ["", [""]],
  "test_x (__main__.TestA)": ["", ["a remark"]],\x20

\t"test_w  (__main__.TestA)" : ["a |  fails with: \\u00e9", []],
  "test_twice (__main__.TestA)": ["", [""]],
  "test_b (__main__.TestA)": ["why", [""]],
  "test_a (__main__.TestA)": ["", [""]]
}
"""
KEYS = [f"test_{name} (__main__.TestA)" for name in ("z", "gone", "b", "a")]
IDS = [f"test/x.py::TestA::test_{name}" for name in ("z", "gone", "b", "a")]
LAYOUTS = {
    "untidy.json": UNTIDY,
    "windows.json": "\ufeff" + UNTIDY.replace("\n", "\r\n").rstrip(),
    "spread.json": json.dumps(dict.fromkeys(KEYS, ("", [""])), indent=4),
    "types.json": "{\n" + ",\n".join(f' "{k}": {{"DTYPE": "no bool"}}' for k in KEYS) + "\n}",
    "ids.json": json.dumps({test: {"issue": "", "reason": "slow"} for test in IDS}, indent=2),
    "ids.jsonl": "\r\n".join(f'{{"nodeid":"{test}"}}' for test in IDS),
    "legend.json": '{\n  "DTYPE": "a dtype is missing",\n  "OTHER": "the rest"\n}\n',
}


def test_every_layout_is_kept_and_an_entry_changes_only_its_own_lines(project):
    generate(project, {})
    write(project, LAYOUTS)
    triage(project, *(word for name in LAYOUTS for word in ("in", name)))
    (project.root / "new").mkdir()
    exports = [w for name in LAYOUTS for w in ("out", name, "out", f"new/{name}")]
    triage(project, *exports)
    for name, text in LAYOUTS.items():
        assert text_of(project, name) == text_of(project, f"new/{name}") == text
        (project.root / "new" / name).unlink()

    lines = text_of(project, "known_failures.txt").splitlines(keepends=True)
    kept = [line for line in lines if "test_gone" not in line.partition("|")[0] or line[0] == "#"]
    own = "test/x.py::TestA::test_new | hardware | xfail | dtype | fresh\n"
    write(project, {"known_failures.txt": "".join(kept) + own})
    assert "1 added, 0 changed, 1 removed" in triage(project, *exports)
    new_key = "test_new (__main__.TestA)"
    spread = {KEYS[0]: ["", [""]], KEYS[2]: ["", [""]], new_key: ["fresh", [""]]}
    assert text_of(project, "spread.json") == json.dumps(spread | {KEYS[3]: ["", [""]]}, indent=4)
    assert text_of(project, "legend.json") == LAYOUTS["legend.json"]
    for name in "untidy.json", "windows.json", "types.json", "ids.jsonl":
        before, after = LAYOUTS[name].split("\n"), text_of(project, name).split("\n")
        (added,) = [line for line in after if "test_new" in line]
        assert added.endswith("\r") == ("\r" in LAYOUTS[name])
        after.remove(added)
        assert after == [line for line in before if "test_gone" not in line]
    for name in LAYOUTS:
        in_place, anew = (text_of(project, each).split("\n") for each in (name, f"new/{name}"))
        assert sorted(anew) == sorted(in_place)


def test_lists_for_several_releases_stay_apart(project):
    generate(project, {})
    files = {"off.json": disabled(*"ab"), "off-2.10.json": disabled(*"ac")}
    files |= {"off-2.11.json": disabled(*"da")}
    write(project, files)
    output = triage(project, *(w for name in files for w in ("in", name, "out", name)))
    assert "does not use off-2.10.json or off-2.11.json on torch 2.13" in output
    assert {name: text_of(project, name) for name in files} == files
    assert skipped(project, "abcd") == "ab"
    write(project, {"porter.toml": 'torch_npu = "2.10.0.post2"\n'})
    assert skipped(project, "abcd") == "ac"
    assert "does not mix lists" in triage(project, "out", "all.json", code=2)

    (project.root / "r.xml").write_bytes(
        junit.to_xml(Run([Result("test/x.py", "TestA::test_a", "failed")]))
    )
    stale = project.porter("triage", "r.xml", "--stale")
    assert "test_c " in stale and "test_b " not in stale and "test_d " not in stale


def test_a_list_that_was_not_imported_is_not_overwritten_with_another(project):
    generate(project, {})
    write(project, {"a.json": disabled(*"ab"), "b.json": disabled("a")})
    assert "Import it first" in triage(project, "in", "a.json", "out", "b.json", code=2)
    assert text_of(project, "b.json") == disabled("a")


def test_a_second_import_follows_the_list(project):
    generate(project, {})
    write(project, {"off.json": disabled(*"cba")})
    triage(project, "in", "off.json")
    typed = text_of(project, "known_failures.txt").replace("test_c (", "# mine\ntest_c (", 1)
    newer = disabled(*"cda")
    write(project, {"known_failures.txt": typed.replace("skip", "xfail", 1), "off.json": newer})
    assert "was: test_b (__main__.TestA)" in triage(project, "in", "off.json")
    (project.root / "off.json").unlink()
    triage(project, "out", "off.json")
    assert text_of(project, "off.json") == newer
    assert "# mine\ntest_c (__main__.TestA) | everywhere | xfail" in text_of(
        project, "known_failures.txt"
    )


def test_lists_that_were_sorted_into_each_other_get_their_order_back(project):
    generate(project, {})
    files = {"x.json": disabled(*"eca"), "y.json": disabled(*"fdb")}
    mixed = "".join(f"test_{n} (__main__.TestA) | everywhere | skip | other |\n" for n in "abcdef")
    write(project, {"known_failures.txt": mixed, **files})
    triage(project, "in", "x.json", "in", "y.json", "out", "new/x.json", "out", "new/y.json")
    assert {name: text_of(project, f"new/{name}") for name in files} == files


def test_error_types_give_reasons_and_skip_nothing(project):
    generate(project, {})
    write(project, {"off.json": disabled("a"), "types.json": LAYOUTS["types.json"]})
    triage(project, "in", "types.json", "in", "off.json")
    assert skipped(project, "abz") == "a"
    entry = KnownFailures(project.root).find(IDS[-1], Place("npu"))
    assert entry.explanation.endswith("(dtype): no bool (listed in off.json)")


EARLIER_IMPORT = """\
# porter known failures, format 1: test | where | action | category | reason
test/x.py::TestA::test_a | everywhere | skip | other | [gate.jsonl]
test_a (__main__.TestA) | everywhere | skip | other | [a remark]
test_b (__main__.TestA) | everywhere | skip | other |
test_c (__main__.TestA) | everywhere | skip | other |
# The first line of gate.jsonl: {"total_entries": 1}
"""


def test_lists_that_an_earlier_release_imported(project):
    generate(project, {})
    both = disabled(*"cba").replace('[""]]\n', '["a remark"]]\n')
    files = {"off.json": both, "off-2.10.json": disabled("c")}
    write(project, {"known_failures.txt": EARLIER_IMPORT, **files})
    triage(project, "out", "off.json", "out", "gate.jsonl")
    assert text_of(project, "off.json") == both
    assert text_of(project, "gate.jsonl") == (
        '{"_meta": {"total_entries": 1}}\n{"nodeid": "test/x.py::TestA::test_a"}\n'
    )
    triage(project, *(w for name in files for w in ("in", name, "out", name)))
    assert {name: text_of(project, name) for name in files} == files


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jsonl", '{"nodeid": "test/a.py::t"}\n{"nodeid": '),
        ("a.jsonl", '{"nodeid": "test/a.py::t"}\n{"id": "test/a.py::u"}'),
        ("a.json", '{"test/a.py::t": {},\n"test/a.py::u": []}'),
    ],
)
def test_a_damaged_list_is_refused_with_its_line(project, name, text):
    generate(project, {})
    (project.root / name).write_text(text)
    assert f"{name}:2:" in project.porter("triage", "--import-disabled", name, code=2)
    assert not (project.root / "known_failures.txt").exists()


@pytest.mark.parametrize(
    ("more", "target", "expected"),
    [
        ("", "gate.yml", ["nn/test_conv.py", "nn/test_views.py"]),
        ("", "../gate.yml::core", ["nn/test_conv.py"]),
        ("  others:\n    workers: 1\n", "gate.yml::others", ["test_rest.py"]),
    ],
)
def test_a_list_of_files_is_a_target(project, more, target, expected):
    names = ["nn/test_conv.py", "nn/test_slow.py", "nn/test_views.py", "test_rest.py"]
    project.upstream(dict.fromkeys(names, "x = 1\n"))
    for folder in (project.root, project.root.parent):
        (folder / "gate.yml").write_text(FILES + more)
    output = project.porter("apply", target)
    assert [name for name in names if project.generated(name).exists()] == expected
    assert ("test/test_gone.py" in output) == (target == "gate.yml")
    assert "Did you mean `core`" in project.porter("apply", "gate.yml::cor", code=2)


def test_passing_files_are_added_to_a_list(project):
    outcomes = {"nn/test_conv": "passed", "nn/test_slow": "passed", "test_new": "passed"}
    outcomes |= {"test_bad": "failed", "test_idle": "skipped"}
    found = [Result(f"test/{name}.py", "T::t", outcome) for name, outcome in outcomes.items()]
    (project.root / "r.xml").write_bytes(junit.to_xml(Run(found)))
    (project.root / "gate.yml").write_text(FILES)
    project.porter("triage", "r.xml", "--export-passing", "gate.yml::tensor")
    assert (project.root / "gate.yml").read_text() == FILES + "      - test/test_new.py\n"


@pytest.mark.parametrize(
    ("category", "before", "after"),
    [
        ("", "whitelist:\r\n- test/a.py  \r\n|\r\nblacklist: []", "- test/n.py\r\n"),
        ("", "\ufeffwhitelist:\n    -   test/a.py|", "\n    - test/n.py"),
        ("a", "categories:\n   a:\n      files:\n|   b: ~\n", "        - test/n.py\n"),
        ("a", "categories:\n a:\n  x: 010\n|\n# b\n b: ~\n", "  files:\n    - test/n.py\n"),
        ("b", "---\ncategories:\n  a: {x:  1}\n|", "  b:\n    files:\n      - test/n.py\n"),
        ("a", "categories:\n  a:\n    files: [test/a.py|]\n", ", test/n.py"),
    ],
)
def test_only_the_added_lines_of_a_list_of_files_change(tmp_path, category, before, after):
    path = tmp_path / "gate.yml"
    path.write_bytes(before.replace("|", "").encode())
    add_files(path, category, ["test/n.py"])
    assert path.read_bytes().decode() == before.replace("|", after)
