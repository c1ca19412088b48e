"""Names the packages that failed tests need, so that one command installs them all."""

import re
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import PathFinder
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from porter.results.outcomes import Result

# What upstream's CI installs for its tests, by the name that is imported. Any other name may be a
# typing mistake, or belong to a stranger's package on PyPI, so porter never suggests one.
_SAME_NAME = (
    "aiohttp", "dill", "einops", "expecttest", "flatbuffers", "hypothesis", "lark", "librosa",
    "ml_dtypes", "numba", "numpy", "onnx", "onnx_ir", "onnxruntime", "onnxscript", "opt_einsum",
    "optree", "pandas", "parameterized", "psutil", "pulp", "pwlf", "requests", "scipy",
    "setuptools", "tabulate", "tensorboard", "torchvision", "transformers", "urllib3", "zstandard",
)  # fmt: skip
_PACKAGES = {
    **{name: name.replace("_", "-") for name in _SAME_NAME},
    "cv2": "opencv-python",
    "etcd": "python-etcd",
    "PIL": "pillow",
    "xmlrunner": "unittest-xml-reporting",
    "yaml": "pyyaml",
    "z3": "z3-solver",
}
_NOT_FOUND = re.compile(r"[Nn]o module named '(\w+)")
_TOP_LEVEL_IMPORT = re.compile(r"^(?:import|from) (\w[\w.]*)", re.MULTILINE)


def pip_arguments(failure: Result, tests: Path) -> set[str]:
    """An import stops at the first missing package, so the rest of the file is searched too."""
    modules = _PACKAGES.keys() & _NOT_FOUND.findall(f"{failure.message}\n{failure.traceback}")
    if modules and not failure.test:
        modules |= _PACKAGES.keys() & _imported(tests / failure.file, tests, set())
    packages = {_PACKAGES[name] for name in modules if PathFinder.find_spec(name) is None}
    if "torchvision" in packages:  # pip would replace torch to suit the newest torchvision
        with suppress(PackageNotFoundError):
            packages.add(f"torch=={version('torch')}")
    return packages


def _imported(file: Path, tests: Path, seen: set[Path]) -> Iterator[str]:
    """The packages that a file and its helpers always import."""
    seen.add(file)
    folders = [folder for folder in file.parents if folder.is_relative_to(tests)]
    for module in _TOP_LEVEL_IMPORT.findall(file.read_text(errors="replace")):
        yield module.partition(".")[0]
        for helper in (folder / f"{module.replace('.', '/')}.py" for folder in folders):
            if helper not in seen and helper.is_file():
                yield from _imported(helper, tests, seen)
