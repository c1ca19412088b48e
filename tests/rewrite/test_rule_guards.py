import pytest
from rule_examples import HARNESS, HEADER, PATH, changes, leaves, run

from porter.checks.guards import hiding
from porter.rewrite.engine import port
from porter.workspace.rule_options import Options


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
    (
        under("unittest.skipIf(not TEST_CUDNN, 'no')", "with cudnn.flags(enabled=True): pass"),
        under(
            "unittest.skipIf(not npu_support.TEST_NPU, 'no')",
            "with cudnn.flags(enabled=True): pass",
        ),
    ),
    (
        under("unittest.skipUnless(TEST_CUDNN, 'no')", "from_cudnn = 'cudnn' in op"),
        under("unittest.skipUnless(npu_support.TEST_NPU, 'no')", "from_cudnn = 'cudnn' in op"),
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
    under("unittest.skipIf(not TEST_CUDNN, 'no cuDNN')", "torch.backends.cudnn.version()"),
    under("unittest.skipIf(not TEST_CUDNN, 'no cuDNN')", "check('aten::cudnn_convolution_relu')"),
    "@unittest.skipIf(not TEST_CUDNN, 'no cuDNN')\ndef test_cudnn_rnn(self): pass",
    under("unittest.skipIf(TEST_CUDNN, 'fails with cuDNN')"),
    "new = TEST_CUDNN and torch.backends.cudnn.version() > 9000",
    under("unittest.skipIf(not SM90OrLater, 'sm90')"),
    under("skipCUDAIf(True, 'wrong on CUDA')"),
    under("skipCUDAIf(not SM90OrLater, 'sm90')"),
    under("unittest.skipIf(TEST_CUDA, 'fails on CUDA')"),
    under("unittest.skipIf(torch.cuda.is_available(), 'a CUDA bug')"),
    "if torch.cuda.has_magma: backends.append('magma')",
)


@pytest.mark.parametrize(
    "code",
    [
        under("onlyCUDA"),
        "if not torch.cuda.is_available(): TestCase = NoTest",
        "instantiate_device_type_tests(T, globals(), only_for='cuda')",
        "if TEST_CUDNN:\n    class TestIt(TestCase): pass",
        "def test_it():\n    if torch.version.cuda:\n        check()",
        "def test_it(d):\n    if d.type != 'cuda':\n        return\n    check()",
    ],
)
def test_a_guard_that_a_hand_edit_brought_back_hides_tests(code):
    source = (HEADER + HARNESS + code).encode()
    assert hiding(port(source, PATH, Options(), as_written=True).references)
    assert not hiding(port(source, PATH, Options()).references)


def test_a_guard_whose_rule_is_off_is_still_told():
    text, [reference], _ = run(under("onlyCUDA"), rules_off=("guards",))
    assert text == under("onlyCUDA") + "\n"
    assert (reference.state, reference.decides) == ("reported", "whether tests run")


def test_a_class_that_is_classified_as_cuda_is_one_for_the_accelerator():
    header = "from torch.testing._internal.common_utils import HardwareClassification as Kind\n"
    code = "class TestIt:\n    hw_classification = Kind.{}\n    def test_it(self): use(Kind.CUDA)\n"
    assert run(code.format("CUDA"), header)[0] == code.format("ACCELERATOR")
