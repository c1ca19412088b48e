"""Compares the simulator with torch_npu's bare kernels, over the samples of torch's OpInfos.

    python benchmarks/host_kernels.py [OPINFO...]

A bare kernel runs over operators that compute nothing, with none of the simulator's code around it.
Each sample is called forward, with `out=`, in place and backward. Both sides must raise the same
error, or give the same shapes, dtypes and strides. A call for which the bare kernel needs the
values of a result cannot be compared. Only the dtypes that the CPU has are tried.
"""

import ctypes
import itertools
import multiprocessing
import os
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import click

from porter.simulator import build, start

DTYPES = ("float32", "float16", "int64", "bool", "complex64")
NEEDS_VALUES = "needs values"

Key = tuple[str, str, int, str]  # the OpInfo, the dtype, the sample and the way to call it


def observe(is_bare: bool, names: tuple[str, ...], samples: int | None) -> dict[Key, str]:
    os.environ["PORTER_SIM_LIMITS"] = "off"
    start.load_runtime() if is_bare else start.start()
    import torch
    import torch_npu  # noqa: F401
    from torch.testing._internal.common_methods_invocations import op_db

    warnings.simplefilter("ignore")
    torch.autograd.set_multithreading_enabled(False)  # a bare run belongs to one thread
    run_bare = ctypes.CDLL(build.RUNTIME).porter_run_bare
    run_bare.restype = ctypes.c_bool
    has_needed_values = run_bare if is_bare else bool
    seen = {}
    for op, name in itertools.product(op_db, DTYPES):
        dtype = getattr(torch, name)
        if (names and op.full_name not in names) or dtype not in op.supported_dtypes("cpu"):
            continue
        torch.manual_seed(0)
        differentiable = op.supports_autograd and dtype in op.supported_backward_dtypes("cpu")
        inputs = op.sample_inputs("cpu", dtype, requires_grad=differentiable)
        for number, sample in enumerate(list(itertools.islice(inputs, samples))):
            for way, call in calls(op, sample, differentiable):
                has_needed_values()
                outcome = outcome_of(call)
                seen[op.full_name, name, number, way] = (
                    NEEDS_VALUES if has_needed_values() else outcome
                )
    return seen


def calls(op: Any, sample: Any, differentiable: bool) -> Iterator[tuple[str, Callable[[], Any]]]:
    import torch
    from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

    def call(function: Any, with_grad: bool = False, **more: Any) -> tuple[Any, Any]:
        given = tree_map(partial(on_npu, with_grad=with_grad), (sample.input, *sample.args))
        keywords = tree_map(partial(on_npu, with_grad=with_grad), sample.kwargs)
        return function(*given, **keywords, **more), (given, keywords)

    def into_out() -> Any:
        with torch.no_grad():
            on_cpu = op(sample.input, *sample.args, **sample.kwargs)
        out = tree_map_only(torch.Tensor, lambda x: on_npu(x.new_empty(0), False), on_cpu)
        return call(op, out=out)[0], out

    def backward() -> Any:
        results, given = call(op, with_grad=True)
        outputs, inputs = (
            [x for x in tree_leaves(side) if isinstance(x, torch.Tensor) and x.requires_grad]
            for side in (results, given)
        )
        ones = [on_npu(torch.ones(x.shape, dtype=x.dtype), False) for x in outputs]
        return torch.autograd.grad(outputs, inputs, ones, allow_unused=True)

    yield "forward", lambda: call(op)[0]
    if op.supports_out:
        yield "out", into_out
    if op.inplace_variant and not sample.broadcasts_input:
        try:  # the stand-in takes a bad call, which keeps the CPU's error
            op.inplace_variant(sample.input.detach().clone(), *sample.args, **sample.kwargs)
        except (RuntimeError, TypeError, AttributeError):
            pass
        else:
            yield "in place", lambda: call(op.inplace_variant)[0]
    if differentiable:
        yield "backward", backward


def on_npu(value: Any, with_grad: bool) -> Any:
    """A copy with the same strides, made with no kernel."""
    import torch

    if isinstance(value, str | torch.device) and str(value) == "cpu":
        return "npu"
    if not isinstance(value, torch.Tensor) or value.layout != torch.strided:
        return value
    plain = value.detach().resolve_conj().resolve_neg()
    whole = plain.as_strided([plain.untyped_storage().nbytes() // plain.itemsize], [1], 0)
    copy = torch.empty(whole.shape, dtype=whole.dtype, device="npu").copy_(whole)
    copy = copy.as_strided(plain.shape, plain.stride(), plain.storage_offset()).detach()
    return copy.requires_grad_(with_grad and value.requires_grad)


def outcome_of(call: Callable[[], Any]) -> str:
    import torch
    from torch.utils._pytree import tree_leaves

    try:
        leaves = tree_leaves(call())
    except Exception as error:
        words = re.split(r"\n|\. ", str(error))[0]  # the rest may have the time
        return f"{type(error).__name__}: {words}"
    return "; ".join(
        f"{each.dtype} {[*each.shape]} {each.stride() if each.layout == torch.strided else ''}"
        for each in leaves
        if isinstance(each, torch.Tensor)
    )


@click.command(help=__doc__)
@click.argument("names", nargs=-1)
@click.option("--samples", type=int, help="The most samples for each OpInfo and dtype.")
def main(names: tuple[str, ...], samples: int | None) -> None:
    os.environ["PYTHONHASHSEED"] = "0"  # some samples come from sets
    sides = []
    for is_bare in (True, False):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            sides.append(process.submit(observe, is_bare, names, samples).result())
    bare, simulated = sides
    compared = [key for key, outcome in bare.items() if outcome != NEEDS_VALUES]
    different = defaultdict(list)
    for key in compared:
        if bare[key] != simulated[key]:
            different[key[0]].append(key)
    for name, keys in different.items():
        print(f"{name}: {dict(Counter(key[3] for key in keys))}, such as {keys[0][1:]}")
        print(f"    bare:      {bare[keys[0]]}\n    simulator: {simulated[keys[0]]}")
    opinfos = {key[0] for key in bare}
    print(f"Never compared: {', '.join(sorted(opinfos - {key[0] for key in compared})) or 'none'}")
    count = sum(map(len, different.values()))
    print(
        f"{len(compared)} of {len(bare)} calls were compared, and "
        f"{count} differ, in {len(different)} of {len(opinfos)} OpInfos."
    )


if __name__ == "__main__":
    main()
