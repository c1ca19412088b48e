import pytest
from rule_examples import changes, leaves, run

SKIP = '@npu_support.skip_npu("torch_npu lacks {}")'

test_changes = changes(
    "lacking",
    (
        "@slow\ndef test_it():\n    torch.cuda.tunable.enable()",
        SKIP.format("torch.cuda.tunable")
        + "\n@slow\ndef test_it():\n    torch.cuda.tunable.enable()",
    ),
    ("torch.cuda.tunable.enable()", 'npu_support.missing("torch.cuda.tunable")()'),
    (
        "g = torch.cuda.CUDAGraph(keep_graph=True)",
        'g = npu_support.missing("torch.cuda.CUDAGraph(keep_graph=)")(keep_graph=True)',
    ),
)

test_keeps_what_an_npu_does_not_reach = leaves(
    "kept",
    "def test_it():\n    if TEST_WITH_ROCM:\n        torch.cuda.tunable.enable()",
    "def test_it():\n    x = 1 if not IS_WINDOWS else torch.cuda.tunable.enable()",
)

test_reports_without_a_skip = leaves(
    "reported",
    "def test_it():\n    TEST_CUDNN and torch.cudnn_convolution(x)",
    "def test_it():\n    try: torch.cuda.tunable.enable()\n    except Exception: pass",
    "def test_it():\n    if hasattr(torch.cuda, 'gds'): torch.cuda.gds.GdsFile()",
    "@unittest.skipIf(not TEST_CUDNN, 'no')\ndef test_it():\n    torch.cudnn_convolution(x)",
    "class T:\n    def setUp(self): torch.backends.cuda.preferred_blas_library('cublas')\n"
    "    def test_it(self): pass",
    "def helper(): torch.cuda.tunable.enable()\ndef test_it(helper): helper()",
)

FILE = """
    from torch.cuda.jiterator import _create_jit_fn as create

    kernel = create("code")

    def tune():
        torch.cuda.tunable.enable()

    class Base(unittest.TestCase):
        def prepare(self):
            tune()

    class TestOne(Base):
        def test_through_helpers(self):
            self.prepare()

        def test_through_a_global(self):
            kernel(x)

        def test_keyword(self):
            torch.cuda.Event(external=True)

        def test_setting(self):
            torch.backends.cuda.preferred_blas_library("cublaslt")

        def test_value(self):
            self.assertTrue(torch.backends.cudnn.allow_tf32)

        def test_option(self):
            configure("pinned_use_cuda_host_register:True")

        def test_library(self):
            torch.backends.cuda.preferred_linalg_library("cusolver")

        def test_harmless(self):
            torch.backends.cuda.preferred_linalg_library("default")
            sdpa_kernel([torch.nn.attention.SDPBackend.CUDNN_ATTENTION, MATH])
            other.prepare()
            torch._C._set_cublas_allow_tf32(not torch._C._get_cublas_allow_tf32())
            with torch.backends.cudnn.flags(enabled=False):
                pass

    class TestTwo(unittest.TestCase):
        def setUp(self):
            torch.cuda.gds.GdsFile()

        def test_fixture(self):
            pass
"""


def test_only_the_tests_that_need_the_thing_are_skipped():
    text, _, skips = run(FILE)
    assert {skip.test: skip.cause for skip in skips} == {
        "TestOne::test_through_helpers": "torch.cuda.tunable",
        "TestOne::test_through_a_global": "torch.cuda.jiterator",
        "TestOne::test_keyword": "torch.cuda.Event(external=)",
        "TestOne::test_setting": "torch.backends.cuda.preferred_blas_library",
        "TestOne::test_value": "torch.backends.cudnn.allow_tf32",
        "TestOne::test_option": "the allocator option pinned_use_cuda_host_register",
        "TestOne::test_library": "the library cusolver",
        "TestTwo::test_fixture": "torch.cuda.gds",
    }
    assert text.count("skip_npu") == 8
    assert SKIP.format("torch.cuda.gds") + "\nclass TestTwo" in text


def test_a_helper_that_runs_at_import_does_not_take_the_file_down():
    text, _, _ = run("def tune():\n    torch.cuda.tunable.enable()\ndef start(): tune()\nstart()")
    assert 'npu_support.missing("torch.cuda.tunable")()' in text


@pytest.mark.parametrize(("floor", "count"), [("(2, 10)", 1), ("(2, 11, 1)", 0)])
def test_a_branch_for_a_later_nccl_is_no_cause(floor, count):
    code = f"def test_it():\n    if torch.cuda.nccl.version() >= {floor}: torch.cuda.gds.f()"
    assert len(run(code)[2]) == count


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("dist.ProcessGroupNCCL.NCCL_CTA_POLICY_ZERO", "ProcessGroupNCCL.NCCL_CTA_POLICY_ZERO"),
        ("torch.cuda._sanitizer.enable_cuda_sanitizer()", "_sanitizer.enable_cuda_sanitizer"),
        ("torch.cuda.CUDAGraph.raw_cuda_graph(g)", "torch.cuda.CUDAGraph.raw_cuda_graph"),
        ("torch.set_default_tensor_type(torch.cuda.FloatTensor)", "as the default tensor type"),
    ],
)
def test_a_twin_that_cannot_do_what_is_asked_of_it(code, cause):
    [skip] = run(f"def test_it():\n    {code}")[2]
    assert skip.cause.endswith(cause)


def test_with_the_rule_off_nothing_is_skipped():
    assert run(FILE, rules_off=("lacking", "messages"))[2] == ()
