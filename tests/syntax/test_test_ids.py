import pytest

from porter.syntax import test_ids

ID = "test/test_a.py::TestFooNPU::test_op_npu[aten::addNPU::PRIVATEUSE1]"


def test_parameters_are_never_split_or_respelled():
    assert test_ids.class_and_method(ID) == ("TestFooNPU", "test_op_npu")
    assert test_ids.with_parents(ID) == [
        ID,
        "test/test_a.py::TestFooNPU::test_op_npu",
        "test/test_a.py::TestFooNPU",
        "test/test_a.py",
    ]
    other = "test/test_a.py::TestFooPRIVATEUSE1::test_op_npu[aten::addNPU::PRIVATEUSE1]"
    assert test_ids.privateuse1_spelling(ID) == other
    assert test_ids.npu_spelling(other) == ID
    plain = "test/test_a.py::TestFoo::test_op[NPU::add]"
    assert test_ids.privateuse1_spelling(plain) == plain


@pytest.mark.parametrize(
    ("running", "defined", "expected"),
    [
        ("TestFooNPU", "TestFoo", True),
        ("TestFooMETA", "TestFoo", True),
        ("TestFooNPUOnly", "TestFoo", False),
        ("test_add_npu", "test_add", True),
        ("test_add_privateuse1_int8", "test_add", True),
        ("test_to_cpu_npu", "test_to_cpu", True),
        ("test_add_metadata", "test_add", False),
        ("test_add_out_npu", "test_add", False),
        ("test_add", "test_add", False),
    ],
)
def test_a_variant_has_a_device_right_after_the_defined_name(running, defined, expected):
    assert test_ids.is_variant(running, defined) is expected
