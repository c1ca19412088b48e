"""The harness's common_distributed takes hccl for Gaudi's backend and does not know the NPU, so
its test bases choose gloo, its hccl guards skip, and its guards for NCCL versions and multicast
raise. It also drops the reason when a rank skips a test.
"""

import functools
import unittest
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch_npu

from porter.results import notes
from porter.runtime.patches._function_strings import replace_strings
from porter.torch_compat import replace_existing

AFTER = "torch.testing._internal.common_distributed"
_NO_MULTICAST = "requires the multicast of NVIDIA's NVLink"


def probe() -> str | None:
    from torch.testing._internal.common_distributed import DistributedTestBase

    backend = DistributedTestBase.backend(None, "npu")
    return None if backend == "hccl" else f"DistributedTestBase.backend('npu') is {backend!r}"


def fix() -> None:
    from torch.testing._internal import common_distributed as helpers

    for method in (helpers.DistributedTestBase.backend, helpers.DistributedTestBase.create_pg):
        replace_strings(method, {"xpu": "npu", "xccl": "hccl"})
    for guard in (helpers.nccl_skip_if_lt_x_gpu, helpers.require_n_gpus_for_nccl_backend):
        replace_strings(guard, {"nccl": "hccl"})
    settings = ("TORCH_NCCL_BLOCKING_WAIT", "TORCH_NCCL_ASYNC_ERROR_HANDLING")
    replace_strings(
        helpers.with_nccl_blocking_wait, {name: name.replace("NCCL", "HCCL") for name in settings}
    )

    getattr(helpers, "DDP_RANK_DEVICES", []).append("npu")
    features = helpers.DistTestCases.backend_feature
    features["npu"] = {"hccl"}
    for backends in (*features.values(), *helpers.DistTestCases.skip_collective.values()):
        if "nccl" in backends:
            backends.add("hccl")

    if guard := getattr(helpers, "requires_accelerator_dist_backend", None):
        helpers.requires_accelerator_dist_backend = _knowing_hccl(guard)
    # An NCCL version says nothing about HCCL. If the feature is missing, the test will say so.
    helpers.requires_nccl_version = lambda version, msg: helpers.requires_nccl()
    replace_existing(helpers, requires_nccl_shrink=_requires_shrink)
    # It would ask CUDA's driver.
    replace_existing(helpers, requires_multicast_support=lambda: unittest.skip(_NO_MULTICAST))
    _note_skips_of_ranks(helpers.MultiProcessTestCase)


def _note_skips_of_ranks(base: Any) -> None:
    run_test = base.run_test

    @functools.wraps(run_test)
    def run_and_note_skip(*args: Any, **keywords: Any) -> None:
        try:
            run_test(*args, **keywords)
        except SystemExit as ending:
            if isinstance(ending.__context__, unittest.SkipTest):
                notes.write(notes.RANK_SKIPPED, str(ending.__context__))
            raise

    base.run_test = run_and_note_skip


def _knowing_hccl(guard: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(guard)
    def knowing(backends: Sequence[str] | None = None) -> Any:
        wanted = backends is None or bool({"hccl", "nccl"} & set(backends))
        if wanted and torch.distributed.is_hccl_available():
            return lambda test: test
        return guard(backends)

    return knowing


def _requires_shrink() -> Callable[..., Any]:
    own = vars(torch_npu._C._distributed_c10d.ProcessGroupHCCL)
    return unittest.skipUnless("shrink" in own, "torch_npu lacks ProcessGroupHCCL.shrink")
