import re
from xml.sax.saxutils import quoteattr

import pytest
from runner_kit import generate

from porter.errors import PorterError
from porter.results import causes, junit, signatures
from porter.results.outcomes import Place, Result, Run


def failure(message, detail="", test="T::test_a", **more):
    return Result("test/test_a.py", test, "failed", message, detail, **more)


def write(project, name, found):
    (project.root / name).write_bytes(junit.to_xml(Run(found)))


@pytest.mark.parametrize(
    ("category", "message"),
    [
        ("missing-op", "NotImplementedError: Could not run 'aten::foo' from the 'npu' backend."),
        ("missing-op", "RuntimeError: foo only supports CPU and CUDA, got: npu"),
        ("missing-op", "RuntimeError: Only this or that is supported."),
        ("missing-op", "RuntimeError: OPS function error: Eye, error code is 500002"),
        ("missing-op", "RuntimeError: call aclnnLog failed, detail:\nEZ1009: no binary was found"),
        ("memory-format", "RuntimeError: Only contiguous_format or preserve_format is supported."),
        (
            "shape",
            "RuntimeError: x NPU function error:\nEZ1001: cannot be larger than 8 dimensions",
        ),
        ("race", "RuntimeError: Race between streams, found by porter's simulator"),
        ("crash", "RuntimeError: HBM MULTI BIT ECC ERROR"),
        (
            "dtype",
            "RuntimeError: call aclnnDiv failed, detail:\nEZ1001: not implemented for DT_INT8",
        ),
        ("dtype", "RuntimeError: \"sort\" not implemented for 'Half'"),
        ("dtype", "AssertionError: The values for attribute 'dtype' do not match: float32"),
        ("value-mismatch", "AssertionError: Tensor-likes are not close!\nMismatched elements: 1"),
        ("value-mismatch", "assert 1 == 2"),
        ("message-mismatch", 'AssertionError: "CUDA dtype" does not match "NPU out of memory"'),
        ("message-mismatch", "AssertionError: RuntimeError not raised"),
        ("memory", "torch.OutOfMemoryError: NPU out of memory. Tried to allocate 2.00 GiB"),
        (
            "hccl",
            "RuntimeError: Process 0 exited:\nTraceback (most recent call last):\nOSError: HCCL",
        ),
        ("crash", "The process crashed: Segmentation fault"),
        ("crash", "The device was left poisoned, after RuntimeError: UCE ERROR"),
        ("memory", "The device was left poisoned, after OutOfMemoryError: The Inner error is"),
        ("timeout", "Timed out after 600 s"),
        ("port", "AssertionError: Torch not compiled with CUDA enabled"),
        ("port", "AttributeError: module 'torch_npu.npu' has no attribute 'tunable'"),
        ("other", "KeyError: 'x'"),
    ],
)
def test_categories(category, message):
    assert causes.explain(failure(message))[0] == category


def test_times_addresses_and_sizes_do_not_split_a_group():
    text = "RuntimeError: {} at {} of {} with shape {} in {} [ERROR] {} (PID:{}) ERR00100"
    one = ("aclnnAdd", "0x7f00", "2.00 GiB", "[2, 3]", "/tmp/a/tmpab12cd", "2025-01-02-03:04:05", 1)
    two = ("aclnnAdd", "0xab12", "512 bytes", "[7]", "/tmp/b/tmpzz99_x", "2026-11-12-13:14:15", 22)
    found = [failure(text.format(*words)) for words in (one, two, ("aclnnMul", *two[1:]))]
    assert [len(group.results) for group in causes.group(found)] == [2, 1]


def test_the_place_in_torch_npu_leaves_room_for_the_cause():
    words = "NPU function error: call aclnnRepeatInterleaveInt failed, error code is 161002"
    cause = "EZ1001): Tensor self not implemented for DT_DOUBLE, should be in dtype support list ["
    cause += "DT_FLOAT16," * 9
    place = "repeat_interleave_symint:../third_party/op-plugin/op_plugin/ops/opapi/Repeat.cpp:52"
    signature = signatures.of_failure(f"RuntimeError: {place} {words}\n{cause}")
    assert signature.startswith(f"RuntimeError: {words} EZ1001") and "DT_DOUBLE" in signature
    stored = f"RuntimeError: repeat {words} {cause}"[: signatures.LONGEST]
    assert stored[-1].isalpha() and signatures.matches(stored, signature)
    assert not signatures.matches(stored.replace("DOUBLE", "UINT16"), signature)


def test_an_opinfo_failure_is_grouped_by_its_cause():
    detail = "KeyError: 'x'\n\nThe above exception was the direct cause of the following"
    wrapped = failure("Exception: Caused by sample input at index 3: Tensor[size=(2,)]", detail)
    assert causes.explain(wrapped) == causes.explain(failure("KeyError: 'x'"))


@pytest.mark.parametrize(
    ("attributes", "test_id"),
    [
        ({"classname": "generated.test.nn.test_a.T"}, "test/nn/test_a.py::T::t"),
        ({"classname": "nn.test_a.T.Inner", "file": "lib.py"}, "test/nn/test_a.py::T::Inner::t"),
        ({"classname": "test.test_a"}, "test/test_a.py::t"),
        ({"classname": "__main__.T", "file": "/w/pytorch/test/test_a.py"}, "test/test_a.py::T::t"),
        ({"classname": "", "name": "generated.test.test_a"}, "test/test_a.py"),
    ],
)
def test_other_tools_junit(tmp_path, attributes, test_id):
    shown = " ".join(f"{k}={quoteattr(v)}" for k, v in {"name": "t", **attributes}.items())
    case = f"<testcase {shown}><error>Traceback\nKeyError: 1</error></testcase><testcase {shown}/>"
    (tmp_path / "r.xml").write_text(f"\ufeff\n<?xml version='1.0'?><testsuite>{case}</testsuite>")
    [result] = junit.read(tmp_path / "r.xml")
    assert (result.id, result.outcome, result.message) == (test_id, "failed", "KeyError: 1")


def test_any_text_survives_junit(project):
    result = failure('<b>&\n"', "]]>\x1b\udc80", "T::t[a::b.c<]", place=Place("npu", "910B1"))
    write(project, "r.xml", [result])
    [again] = junit.read(project.root / "r.xml")
    assert (again.id, again.message, again.place) == (result.id, result.message, result.place)
    assert again.detail == r"]]>\x1b\udc80"


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("", "1: .*no element found"),
        ("<testsuite>\n<testcase name='a'>\n</testsuite>", "3: .*mismatched tag"),
        ("\n<html/>", "2: .*<html>"),
        ("<testsuite>\n<testcase/></testsuite>", "2: .*no name"),
        ("<testsuite>\n<testcase name='a' time='soon'/></testsuite>", "2: .*'soon'"),
        ("<?xml version='1.0' encoding='what'?><testsuite/>", "1: .*encoding"),
    ],
)
def test_malformed_junit(tmp_path, content, complaint):
    (tmp_path / "r.xml").write_text(content)
    with pytest.raises(PorterError, match=f"r.xml:{complaint}"):
        junit.read(tmp_path / "r.xml")


def test_a_group_is_recorded_where_it_failed(project):
    generate(project, {})
    write(project, "sim.xml", [failure("KeyError: 1", place=Place("sim", "Ascend910B1"))])
    write(project, "npu.xml", [failure("Timed out after 9 s", place=Place("npu", "Ascend910B4"))])
    write(project, "unsaid.xml", [failure("KeyError: 1")])
    [name] = re.findall(r"^(\w+)  1 other: KeyError: N$", project.porter("triage", "sim.xml"), re.M)

    refused = project.porter("triage", "sim.xml", "--record", name, "--where", "hardware", code=2)
    assert "says nothing about hardware" in refused
    assert "--where" in project.porter("triage", "unsaid.xml", "--record", name, code=2)
    assert "no group" in project.porter("triage", "sim.xml", "--record", "typo", code=2)

    project.porter("triage", "sim.xml", "--record", name, "--reason", "why")
    project.porter("triage", "npu.xml", "--record", "all")
    assert (project.root / "known_failures.txt").read_text().splitlines()[1:] == [
        "test/test_a.py::T::test_a | hardware on 910B4 | skip | timeout | Timed out after N s",
        "test/test_a.py::T::test_a | simulator | xfail | other | why | fails with: KeyError: N",
    ]


def test_two_runs_are_compared(project):
    pairs = {
        "same": ("failed", "failed"),
        "broke": ("passed", "failed"),
        "mended": ("failed", "passed"),
        "guarded": ("passed", "skipped-cuda-guard"),
        "hollow": ("passed", "passed-off-device"),
        "gone": ("passed", None),
    }
    for side, name in enumerate(["old.xml", "new.xml"]):
        write(project, name, [Result("test/a.py", t, p[side]) for t, p in pairs.items() if p[side]])
    output = project.porter("triage", "new.xml", "--against", "old.xml", code=1)
    assert re.findall(r"^1 (.*)\n.*::(\w+)", output, re.M) == [
        ("newly failing", "broke"),
        ("newly passing", "mended"),
        ("no longer run", "guarded"),
        ("no longer touching the device", "hollow"),
        ("disappeared", "gone"),
    ]
    project.porter("triage", "new.xml", "--against", "new.xml")


def test_assertions_with_the_same_words_are_grouped_by_their_place():
    def at(line, statement, message="AssertionError: False is not true"):
        return failure(message, location=f"test/test_a.py:{line}", statement=statement)

    found = [at(3, "self.assertTrue(a)"), at(9, "self.assertTrue(b)"), at(4, "self.assertTrue(a)")]
    assert [len(group.results) for group in causes.group(found)] == [2, 1]
    refused = [at(line, f"f({line})", "RuntimeError: no kernel") for line in (1, 2)]
    assert len(causes.group(refused)) == 1


def test_a_simulator_run_is_compared_with_a_hardware_run(project):
    pairs = {
        "both": ("failed", "failed"),
        "neither": ("passed", "passed"),
        "missed": ("passed", "failed"),
        "alarm": ("failed", "passed"),
        "unknown": ("not-simulated", "failed"),
    }
    for side, (device, owner) in enumerate([("sim", "TNPU"), ("npu", "TPRIVATEUSE1")]):
        place = Place(device)
        found = [
            Result("test/a.py", f"{owner}::{t}", p[side], place=place) for t, p in pairs.items()
        ]
        write(project, f"{device}.xml", found)
    for order in (["sim.xml", "--against", "npu.xml"], ["npu.xml", "--against", "sim.xml"]):
        output = project.porter("triage", *order, "-v", code=1)
        assert re.findall(r"^1 ([a-z ]+):.*\n.*::(\w+)", output, re.M) == [
            ("agreed", "both"),
            ("agreed", "neither"),
            ("missed", "missed"),
            ("false alarms", "alarm"),
            ("not compared", "unknown"),
        ]


@pytest.mark.parametrize("facts", [{}, {"partial": "-k"}])
def test_only_certainly_stale_entries_are_removed(project, facts):
    generate(project, {"test_a.py": ""})
    lines = {
        "passes": "test/test_a.py::T::test_a | simulator",
        "on hardware": "test/test_a.py::T::test_a | everywhere",
        "fails": "test/test_a.py::T::test_b | simulator",
        "no test": "test/test_a.py::T::test_gone | everywhere",
        "no file": "test/test_gone.py::T::test_a | everywhere",
        "other files": "test/test_x*.py::T::test_a | everywhere",
    }
    known = project.root / "known_failures.txt"
    known.write_text("".join(f"{start} | skip | other | {why}\n" for why, start in lines.items()))
    passed = Result("test/test_a.py", "T::test_a", "passed", place=Place("sim"))
    found = [passed, failure("KeyError", test="T::test_b", place=Place("sim"))]
    (project.root / "r.xml").write_bytes(junit.to_xml(Run(found, facts)))
    project.porter("triage", "r.xml", "--remove-stale")
    left = {line.rpartition("| ")[2] for line in known.read_text().splitlines()[1:]}
    assert left == {"on hardware", "fails", "other files", *(["no test"] if facts else [])}
