import pytest
from rule_examples import changes, run

IMPORTS = "from torch.utils import cpp_extension\nfrom torch.utils.cpp_extension import load\n"


def skips(body, before=""):
    text, _, found = run(f"{IMPORTS}{before}def test_it(device):\n    {body}")
    assert text.count("@npu_support.skip_npu") == len(found)
    return [skip.cause for skip in found]


@pytest.mark.parametrize(
    "body",
    [
        "cpp_extension.load_inline('a', cpp_sources=a, cuda_sources=b)",
        "torch.utils.cpp_extension.load_inline('a', a, with_cuda=True)",
        "load('a', ['a.cpp'], with_cuda=device.startswith('cuda'))",
        "load('a', ['a.cpp'], extra_cuda_cflags=['-O2'])",
        "load('a', sources=['a.cpp', os.path.join(root, 'kernel.cu')])",
        "sources = [root / 'kernel.cu']; load('a', sources)",
        "code = '#include <ATen/cuda/Exceptions.h>'; cpp_extension.load_inline('a', code)",
        "options = {'extra_cuda_cflags': ['-O2']}; load('a', ['a.cpp'], **options)",
        "options = dict(with_cuda=True); load('a', ['a.cpp'], **options)",
    ],
)
def test_a_test_that_builds_one_is_skipped(body):
    assert skips(body) == ["CUDA C++ extensions"]


def test_so_is_one_whose_helper_does():
    helper = "def build():\n    return load('a', ['a.cpp'], with_cuda=True)\n"
    assert skips("build()", helper) == ["CUDA C++ extensions"]


def test_so_is_one_whose_source_is_a_global():
    source = "CODE = '#include <cuda_runtime.h>'\n"
    assert skips("cpp_extension.load_inline('a', CODE)", source) == ["CUDA C++ extensions"]


@pytest.mark.parametrize(
    "body",
    [
        "load('a', ['a.cpp'])",
        "load('a', ['a.cpp'], with_cuda=False)",
        "cpp_extension.load_inline('a', a, cuda_sources=None)",
        "torch.load('weights.cu')",
        "trace(with_cuda=True)",
        "self.assertEqual(hipify('#include <cuda.h>'), '#include <hip.h>')",
        "if TEST_WITH_ROCM: load('a', ['a.cpp'], with_cuda=True)",
    ],
)
def test_other_tests_run(body):
    assert skips(body) == []


test_a_build_at_import_does_not_stop_the_file = changes(
    "extensions",
    (
        IMPORTS + "module = load('a', ['a.cu'])",
        IMPORTS + "module = npu_support.missing(\"CUDA C++ extensions\")('a', ['a.cu'])",
    ),
)
