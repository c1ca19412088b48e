"""The lists of Ascend's CI: node ids as JSON and JSONL, and files to run as YAML."""

import json

import pytest
from runner_kit import generate

from porter.results import junit
from porter.results.known_failures import KnownFailures
from porter.results.outcomes import Place, Result, Run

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
