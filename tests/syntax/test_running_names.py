import pytest

from porter.branches.entries import definition
from porter.syntax.outline import outline
from porter.syntax.running_names import RunningNames

SOURCE = b"""
class Base:
    def test_inherited(self): ...

class TestFoo(Base):
    def test_add(self): ...
    def test_add_out(self): ...

class TestFooCPU:
    def test_add(self): ...
"""
NAMES = {
    "TestFooNPU::test_add_npu_int8": "TestFoo::test_add",
    "TestFooPRIVATEUSE1::test_add_out_npu": "TestFoo::test_add_out",
    "TestFoo_0::test_add[a-b]": "TestFoo::test_add",
    "TestFooMETA::test_inherited_meta": "TestFoo::test_inherited",
    "TestFooCPU::test_add": "TestFooCPU::test_add",
}


@pytest.mark.parametrize(("running", "defined"), NAMES.items())
def test_find_branches_and_the_runner_agree_on_a_tests_definition(running, defined):
    assert RunningNames(outline(SOURCE)).source_tests(running) == [defined]
    assert definition(running, outline(SOURCE)) == defined
    assert RunningNames(outline(SOURCE)).select(defined, [running]) == [running]


def test_a_test_that_is_named_after_a_device_is_no_variant_of_another():
    source = b"class TestA:\n    def test_add(self): ...\n    def test_add_cuda(self): ...\n"
    tests = ["TestANPU::test_add_npu", "TestANPU::test_add_cuda_npu"]
    assert RunningNames(outline(source)).select("TestA::test_add", tests) == tests[:1]
