"""The harness registers its threaded process group for the CPU and CUDA only, so the NPU is
missing from the configuration of groups in MultiThreadedTestCase.
"""

from functools import partial

from porter.runtime.patches._test_backends import accept_npu, refuses_npu

AFTER = "torch.testing._internal.distributed.multi_threaded_pg"

probe = partial(refuses_npu, "threaded")
fix = partial(accept_npu, "threaded")
