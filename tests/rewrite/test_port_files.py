"""Whole files: the preamble, choosing tests, moving them to the NPU, and `.expect` files."""

import subprocess
import sys

import pytest
from rule_examples import PATH, PREAMBLE, clean, run

from porter.errors import PorterError
from porter.rewrite.engine import port
from porter.rewrite.expect import port_expect
from porter.workspace.rule_options import Options


def ported(code, **options):
    return port(code.encode(), PATH, Options(**options)).source.decode()


@pytest.mark.parametrize(
    "layout",
    [
        "|import torch\n",
        "#!/usr/bin/env python3\n# Owner(s): x\n\n|import torch\n",
        '"""Doc."""\nfrom __future__ import annotations\n\n|import os\nimport torch\n',
        '"""Doc."""; |import torch\n',
        'import os\nos.environ["A"] = "1"\n|import torch\n',
        '|import os, torch\nos.environ["A"] = "1"\n',
        "|@decorator\ndef f(): pass\n",
        "|try:\n    import torch\nexcept ImportError:\n    pass\n",
    ],
)
def test_the_preamble_goes_above_whatever_reads_the_device(layout):
    before = layout.replace("|", "") + "x.cuda()\n"
    assert ported(before) == layout.replace("|", PREAMBLE) + "x.npu()\n"


@pytest.mark.parametrize(
    "code", ["", "import torch\n", "# no CUDA here\ndef test_cuda(): pass\n", "not Python at all"]
)
def test_a_file_with_nothing_to_port_stays_as_it_is(code):
    assert ported(code) == code


@pytest.mark.parametrize(
    ("before", "after"), [("", ""), ("# note", "# note\n"), ('"""Doc."""\n', '"""Doc."""\n')]
)
def test_the_settings_can_ask_for_the_preamble(before, after):
    assert ported(before, preamble=True) == after + PREAMBLE


def test_a_device_generic_file_gets_the_preamble():
    code = "instantiate_device_type_tests(TestIt, globals())\n"
    assert ported(code) == PREAMBLE + code
    assert ported("# " + code) == "# " + code


def test_a_file_ported_by_hand_gains_only_what_it_lacks():
    code = (
        "import torch\nimport torch_npu\nfrom torch_npu.contrib import transfer_to_npu\nx.npu()\n"
    )
    assert ported(code) == "from porter.runtime import npu_support\n" + code


SUITE = """
    if not TEST_CUDA:
        TestCase = NoTest

    def used():
        return x.cuda()

    def unused():
        return x.cuda()

    class Base(TestCase):
        def setUp(self):
            torch.cuda.init()

        def test_inherited(self):
            x.cuda()

    @unittest.skipIf(not TEST_CUDA, "no CUDA")
    class TestOne(Base):
        _do_cuda_memory_leak_check = True

        def test_chosen(self):
            # on CUDA
            used().cuda()

        @unittest.skipIf(torch.version.cuda.startswith("9"), "old")
        def test_other(self):
            # on CUDA
            torch.cuda.tunable.enable()

    @unittest.skipIf(not TEST_CUDA, "no CUDA")
    class TestTwo(TestCase):
        def test_other(self, device):
            x.cuda()
"""


def changed_lines(**options):
    old = clean(SUITE).splitlines()
    return [line.strip() for line in run(SUITE, **options)[0].splitlines() if line not in old]


def test_one_test_is_ported_with_what_it_needs_and_no_more():
    assert changed_lines(only=("TestOne::test_chosen",)) == [
        "if not npu_support.TEST_NPU:",
        "return x.npu()",
        "torch.npu.init()",
        '@unittest.skipIf(not npu_support.TEST_NPU, "no NPU")',
        "_do_cuda_memory_leak_check = False",
        "# on NPU",
        "used().npu()",
        '@unittest.skipIf(npu_support.BASELINE_VERSION.startswith("9"), "old")',
    ]


def test_the_other_tests_raise_no_alarm():
    _, references, skips = run(SUITE, only=("TestOne::test_inherited",))
    assert not skips
    assert {each.state for each in references if each.test == "TestTwo::test_other"} == {"kept"}
    assert {each.state for each in references if each.test == "Base::test_inherited"} == {
        "rewritten"
    }


@pytest.mark.parametrize("option", ["only", "move_to_npu"])
def test_a_mistyped_test_gets_the_nearest(option):
    with pytest.raises(PorterError, match=r"no test TestOne::test_chose\. Did you mean TestOne::"):
        run(SUITE, **{option: ("TestOne::test_chose",)})


@pytest.mark.parametrize(
    ("chosen", "count"), [("*", 3), ("TestOne", 3), ("Base", 1), ("TestOne::test_other", 1)]
)
def test_moving_to_the_npu_takes_one_decorator_a_test(chosen, count):
    assert changed_lines(move_to_npu=(chosen,)).count("@npu_support.on_npu") == count


def test_moving_a_file_that_never_says_cuda():
    code = "@slow\nasync def test_it():\n\tpass\n"
    after = "@slow\n@npu_support.on_npu\nasync def test_it():\n\tpass\n"
    assert ported(code, move_to_npu=("*",)) == PREAMBLE + after


@pytest.mark.parametrize(
    ("name", "twin"),
    [
        ("TestItCUDA.test_print_cuda.expect", "TestItNPU.test_print_npu.expect"),
        ("TestItCUDA.test_cuda_x_cuda_int8-a.expect", "TestItNPU.test_cuda_x_npu_int8-a.expect"),
        ("TestCUDA.test_print.expect", "TestCUDA.test_print.expect"),
        ("TestIt.test_print_cuda.expect", "TestIt.test_print_cuda.expect"),
    ],
)
def test_an_expect_file_follows_its_device_generic_test(name, twin):
    path, result = port_expect(b"\xff(device='cuda:0')\r\n", f"test/expect/{name}", Options())
    assert (path, result.source) == (f"test/expect/{twin}", b"\xff(device='npu:0')\r\n")


def test_an_expect_file_with_no_device_serves_as_it_is():
    assert port_expect(b"barracuda\n", "test/expect/TestIt.test_it.expect", Options()) is None


def test_libcst_is_imported_only_when_there_is_something_to_port():
    code = """
        import sys
        from porter.rewrite import engine, expect, rules
        from porter.workspace.rule_options import Options
        engine.port(b"import torch", "test/a.py", Options(preamble=True))
        assert rules.NAMES and "libcst" not in sys.modules
        engine.port(b"x.cuda()", "test/a.py", Options())
        assert "libcst" in sys.modules and "torch" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", clean(code)], check=True)
