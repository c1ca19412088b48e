from rule_examples import changes, leaves


def beside(line, device="cuda"):
    return f"def test_it():\n    {line}\n    x.to('{device}')"


def skip(guard, reason):
    return f"@unittest.skipIf(not {guard}, '{reason}')\ndef test_it(): pass"


test_changes = changes(
    "prose",
    (beside("# Set up a CUDA graph"), beside("# Set up an NPU graph", "npu")),
    (beside('"""Runs on cuda."""'), beside('"""Runs on npu."""', "npu")),
    (beside("# as torch.cuda.CUDAGraph does"), beside("# as torch.npu.NPUGraph does", "npu")),
    (
        beside("# CUDA, like CUDA 11.0 and cuDNN: https://x.org/cuda"),
        beside("# NPU, like CUDA 11.0 and cuDNN: https://x.org/cuda", "npu"),
    ),
    (beside("# fails on CUDA, see #1234"), beside("# fails on CUDA, see #1234", "npu")),
    (skip("TEST_CUDA", "needs CUDA"), skip("npu_support.TEST_NPU", "needs NPU")),
    (
        skip("TEST_CUDA_GRAPH", "CUDA >= 11.0 or ROCm >= 5.3 required for graphs"),
        skip("npu_support.TEST_NPU_GRAPH", "NPU graph support is required"),
    ),
)

test_keeps = leaves(
    "kept",
    "# CUDA at the top of a file",
    '"""About CUDA."""',
    "def test_it():\n    # unlike CUDA\n    pass",
    "@unittest.skip('flaky with CUDA')\ndef test_it(): pass",
)

test_the_reason_of_a_kept_guard_stays = leaves(
    "reported", skip("SM90OrLater", "needs CUDA and sm90")
)
