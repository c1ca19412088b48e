"""The releases of torch that porter runs on, each with the torch_npu release that goes with it.

The Makefile runs `python -m porter.releases 2.7.1` before anything is installed, so this module
imports no other package.
"""

import re
import sys

# The newest torch_npu for each torch, oldest first.
PAIRS = {
    "2.7.1": "2.7.1.post11",
    "2.8.0": "2.8.0.post5",
    "2.9.0": "2.9.0.post9",
    "2.9.1": "2.9.1",
    "2.10.0": "2.10.0.post7",
    "2.11.0": "2.11.0.post3",
    "2.12.0": "2.12.0.post3",
    "2.13.0": "2.13.0",
    "2.14.0": "2.14.0",
    "2.15.0": "2.15.0.post1",
}
DEFAULT = "2.13.0"
# The release of triton-ascend with which torch_npu's inductor backend was seen to be simulated.
TRITON = {
    "2.7.1": "3.2.0",
    "2.9.0": "3.2.0",
    "2.10.0": "3.2.0",
    "2.11.0": "3.2.0",
    "2.13.0": "3.6.0.post4",
}


def numbers(version: str) -> tuple[int, ...]:
    """(2, 7, 1) for 2.7.1, 2.7.1.post2, 2.7.1rc1, v2.7.1 and 2.7.1+cpu. Empty for other text."""
    found = re.match(r"v?(\d{1,4})\.(\d{1,4})(?:\.(\d{1,4}))?", version.strip())
    return tuple(int(part) for part in found.groups() if part) if found else ()


def base(version: str) -> str:
    """2.7.1 for 2.7.1.post2, 2.7.1rc1 and 2.7.1+cpu."""
    return ".".join(map(str, numbers(version)))


def series(version: str) -> str:
    """2.7 for 2.7.1 and 2.7.0a0. The tests of one series fit every release in it."""
    return ".".join(map(str, numbers(version)[:2]))


def nearest(version: str) -> str:
    """The torch release of the table that fits `version` best."""
    if base(version) in PAIRS:
        return base(version)
    wanted = numbers(version)[:2]
    return next((torch for torch in PAIRS if numbers(torch)[:2] >= wanted), list(PAIRS)[-1])


def triton(version: str) -> str | None:
    """The release of triton-ascend for this torch, if one is known that this Python can have."""
    release = TRITON.get(base(version))
    return None if release == "3.2.0" and sys.version_info >= (3, 12) else release


def triton_requirements(version: str) -> list[str]:
    """For `pip install --no-deps`: the package asks for much that it does not import."""
    return [f"triton-ascend=={triton(version)}", "pybind11"] if triton(version) else []


if __name__ == "__main__":
    wanted = sys.argv[1] if sys.argv[1:] else DEFAULT
    if wanted not in (nearest(wanted), series(nearest(wanted))):
        sys.exit(f"porter runs on torch {', '.join(PAIRS)}, and not on {wanted}.")
    print(nearest(wanted), PAIRS[nearest(wanted)], *triton_requirements(nearest(wanted)))
