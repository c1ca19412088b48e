"""The functions of Ascend's math library, which Triton's interpreter lacks."""

import functools
import re
from collections.abc import Callable
from typing import Any

import numpy
import torch

Function = Callable[..., Any]

# Where torch has no function of the same name, or has one that does something else.
_OTHERS: dict[str, Function] = {
    "cyl_bessel_i0": torch.special.i0,
    "cyl_bessel_i1": torch.special.i1,
    "exp10": lambda x: 10**x,
    "finite": torch.isfinite,
    "ilogb": lambda x: torch.frexp(x).exponent - 1,
    "j0": torch.special.bessel_j0,
    "j1": torch.special.bessel_j1,
    "ldexp": lambda x, exponent: x * torch.exp2(exponent.double()),
    "nearbyint": torch.round,
    "normcdf": torch.special.ndtr,
    "normcdfinv": torch.special.ndtri,
    "powi": torch.pow,
    "recip": torch.reciprocal,
    "rint": torch.round,
    "round": lambda x: torch.trunc(x + torch.copysign(torch.full_like(x, 0.5), x)),
    "y0": torch.special.bessel_y0,
    "y1": torch.special.bessel_y1,
    "erfcx": torch.special.erfcx,
}
_SAME = """abs acos acosh asin asinh atan atan2 atanh ceil copysign cos cosh erf erfc erfinv exp
    exp2 expm1 floor fmax fmin fmod hypot isinf isnan lgamma log log10 log1p log2 nextafter pow
    reciprocal relu rsqrt signbit sin sinh sqrt tan tanh trunc"""
_FUNCTIONS = {**{name: getattr(torch, name) for name in _SAME.split()}, **_OTHERS}


@functools.cache
def find(symbol: str) -> Function:
    """The function on arrays for a symbol such as `__hmf_tanhf` or `__hmf_fast_tanh_fp32`."""
    name = symbol.removeprefix("__hmf_").removeprefix("fast_")
    for candidate in (name, re.sub(r"(_fp\d+|_i\d+|f|Dh|Db)$", "", name)):
        if candidate in _FUNCTIONS:
            # The next number after a float32 is not the next after a float64.
            return functools.partial(_apply, _FUNCTIONS[candidate], candidate != "nextafter")
    raise NotImplementedError(f"libdevice's {symbol}")


def _apply(function: Function, widen: bool, *arrays: Any) -> Any:
    tensors = (torch.from_numpy(numpy.array(array)) for array in arrays)
    operands = [each.double() if widen and each.is_floating_point() else each for each in tensors]
    return function(*operands).numpy()
