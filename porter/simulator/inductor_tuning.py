"""Makes inductor's autotuning choose the same each time, since a time here says nothing."""

import functools
from collections.abc import Callable
from typing import Any

from torch._inductor import config
from torch._inductor.runtime import benchmarking, triton_heuristics


@functools.cache
def install() -> None:
    """Autotuning takes the first configuration that compiles. Other choices are equally fast."""
    config.compile_threads = 1
    initialise = triton_heuristics.CachingAutotuner.__init__

    @functools.wraps(initialise)
    def keep_first(tuner: Any, *arguments: Any, **keywords: Any) -> None:
        initialise(tuner, *arguments, **keywords)
        if len(tuner.configs) > 1:
            usable = (each for each in tuner.configs if _compiles(tuner, each))
            tuner.configs = [next(usable, tuner.configs[0])]

    triton_heuristics.CachingAutotuner.__init__ = keep_first
    type(benchmarking.benchmarker).benchmark_gpu = _time_as_equal


def _compiles(tuner: Any, configuration: Any) -> bool:
    """torch_npu also offers configurations that only other chips have, and drops them."""
    try:
        tuner._precompile_config(configuration)
    except Exception:
        return False
    return True


def _time_as_equal(
    benchmarker: Any, call: Callable[[], object], *args: Any, **options: Any
) -> float:
    call()
    return 1.0
