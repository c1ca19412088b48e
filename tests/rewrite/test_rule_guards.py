import pytest
from rule_examples import changes, leaves, run


def under(decorator, body="pass"):
    return f"@{decorator}\ndef test_it(self):\n    {body}"


test_changes = changes(
    "guards",
    ("if not TEST_CUDA: TestCase = NoTest", "if not npu_support.TEST_NPU: TestCase = NoTest"),
    ("if HAS_GPU: run_tests()", "if npu_support.HAS_NPU: run_tests()"),
    ("if HAS_GPU: import triton", "if npu_support.HAS_NPU_TRITON: import triton"),
    (
        "x.to(GPU_TYPE), GPU_TYPE.upper()",
        "x.to(npu_support.NPU_TYPE), npu_support.NPU_TYPE.upper()",
    ),
    ("a = TEST_MULTIGPU, SM80OrLater", "a = npu_support.TEST_MULTINPU, npu_support.TEST_NPU_BF16"),
    (under("onlyCUDA"), under("npu_support.onlyNPU")),
    (under("dtypesIfCUDA(a)"), under("npu_support.dtypesIfNPU(a)")),
    (under("skip_if_lt_x_gpu(2)"), under("npu_support.skip_if_lt_x_npu(2)")),
    (under("requires_nccl()"), under("npu_support.requires_hccl()")),
    (under("requires_gpu()"), under("npu_support.requires_npu()")),
    (
        under("requires_gpu()", "import triton"),
        under("npu_support.requires_npu_triton()", "import triton"),
    ),
    (
        under("skipCUDAIf(not SM80OrLater, 'bf16')"),
        under("npu_support.skipNPUIf(not npu_support.TEST_NPU_BF16, 'bf16')"),
    ),
    (
        under("unittest.skipIf(TEST_CUDA, 'CPU-only')"),
        under("unittest.skipIf(npu_support.TEST_NPU, 'CPU-only')"),
    ),
    (
        "TEST_CUDA = TEST_CUDA and x\nprint(TEST_CUDA)",
        "TEST_CUDA = npu_support.TEST_NPU and x\nprint(TEST_CUDA)",
    ),
    (
        "from torch.testing._internal import common_cuda as c\nc.TEST_CUDA",
        "from torch.testing._internal import common_cuda as c\nnpu_support.TEST_NPU",
    ),
    (
        "from torch.testing._internal.jit_utils import RUN_CUDA as on\non",
        "from torch.testing._internal.jit_utils import RUN_CUDA as on\nnpu_support.TEST_NPU",
    ),
    (
        "try: from a import HAS_CUDA\nexcept ImportError: HAS_CUDA = False\nf(HAS_CUDA)",
        "try: from a import HAS_CUDA\nexcept ImportError: HAS_CUDA = False\nf(npu_support.HAS_NPU)",
    ),
    ("from sibling import *\nRUN_CUDA", "from sibling import *\nnpu_support.TEST_NPU"),
)

test_keeps = leaves(
    "kept",
    "RUN_CUDA = probe()\nprint(RUN_CUDA)",
    "def f(TEST_CUDA): return TEST_CUDA",
    "self.TEST_CUDA",
    "from sibling import requires_cuda\n" + under("requires_cuda()"),
    under("skipCUDAIf(TEST_WITH_ROCM, 'ROCm')"),
    "@dtypesIfPRIVATEUSE1(b)\n" + under("dtypesIfCUDA(a)"),
    "from torch.testing._internal.common_device_type import skipCUDAIfRocm\n"
    + under("skipCUDAIfRocm"),
)

test_reports = leaves(
    "reported",
    under("unittest.skipIf(not TEST_CUDNN, 'no cuDNN')"),
    under("unittest.skipIf(not SM90OrLater, 'sm90')"),
    under("unittest.skipUnless(torch.backends.cudnn.is_available(), 'no cuDNN')"),
    under("skipCUDAIf(True, 'wrong on CUDA')"),
    under("skipCUDAIf(not SM90OrLater, 'sm90')"),
    under("unittest.skipIf(TEST_CUDA, 'fails on CUDA')"),
    under("unittest.skipIf(torch.cuda.is_available(), 'a CUDA bug')"),
    "x = torch.cuda.has_magma",
)


@pytest.mark.parametrize(
    ("code", "effect"),
    [
        (under("onlyCUDA"), "hides"),
        ("if not torch.cuda.is_available(): TestCase = NoTest", "hides"),
        ("instantiate_device_type_tests(T, globals(), only_for='cuda')", "hides"),
        ("if TEST_CUDNN:\n    class TestIt(TestCase): pass", "hides"),
        ("if __name__ == '__main__' and SM90OrLater:\n    run_tests()", "hides"),
        ("if not TEST_CUDNN:\n    TestCase = NoTest", "hides"),
        ("def test_it():\n    if not TEST_CUDNN:\n        return\n    check()", "hides"),
        ("def test_it():\n    if TEST_CUDNN:\n        check()", "hides"),
        ("def test_it(self):\n    if not TEST_CUDNN:\n        self.skipTest('no')", "skips"),
        (under("unittest.skipIf(not TEST_CUDNN, 'no')"), "skips"),
        (under("unittest.skipIf(SM90OrLater, 'no')"), ""),
        (under("unittest.skipIf(TEST_WITH_ROCM and not TEST_CUDNN, 'no')"), ""),
        ("def test_it():\n    check()\n    if TEST_CUDNN:\n        more()", ""),
        ("def test_it(d):\n    if d.type != 'cuda':\n        return\n    check()", "hides"),
        (under("unittest.skipUnless(d in ('cuda', 'xpu'), 'no')"), "hides"),
        ("def test_it(d):\n    if d == 'cuda':\n        return\n    check()", ""),
        ("x = GPU_TYPE", ""),
    ],
)
def test_what_a_guard_does_to_its_tests_as_it_stands(code, effect):
    assert {each.effect for each in run(code)[1]} == {effect}


def test_a_guard_whose_rule_is_off_is_still_told():
    text, [reference], _ = run(under("onlyCUDA"), rules_off=("guards",))
    assert text == under("onlyCUDA") + "\n"
    assert (reference.state, reference.effect) == ("reported", "hides")
