"""The harness registers its fake process group without the NPU, so collectives on NPU tensors
find no backend.
"""

from functools import partial

from porter.runtime.patches._test_backends import accept_npu, refuses_npu

AFTER = "torch.testing._internal.distributed.fake_pg"

probe = partial(refuses_npu, "fake")
fix = partial(accept_npu, "fake")
