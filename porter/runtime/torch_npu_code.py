"""Chooses whose Python code `import torch_npu` gives: a checkout's, or the installed wheel's."""

import os
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import metadata
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path

from porter import releases
from porter.errors import PorterError
from porter.runtime import device, linked_package
from porter.workspace.checkout import PACKAGE, checkout_around, checkout_of, is_checkout, versions
from porter.workspace.layout import Workspace, find_root

VARIABLE = "PORTER_TORCH_NPU"
WHEEL = "wheel"
OPTION = "--porter-torch-npu"

_linked: Path | None = None
_checkout: Path | None = None


def default(root: Path | None) -> Path | None:
    """The checkout for the tests in this folder, or else for the current folder."""
    for start in filter(None, (root, Path.cwd())):
        workspace = find_root(start)
        if found := checkout_of(Workspace(workspace)) if workspace else None:
            return found
        if found := checkout_around(start.resolve()):
            return found
    return None


def choose(root: Path | None) -> Path | None:
    """The checkout to test, or None for the wheel. Child processes get the same."""
    wanted = os.environ.get(VARIABLE, "").strip()
    if not wanted:
        checkout = default(root)
    elif wanted.lower() == WHEEL:
        checkout = None
    elif not is_checkout(checkout := Path(wanted).expanduser().resolve()):
        raise PorterError(
            f"{wanted} is not a checkout of torch_npu. Set {OPTION} or {VARIABLE} to `{WHEEL}`, "
            f"or to the folder that has setup.py and {PACKAGE}/."
        )
    os.environ[VARIABLE] = str(checkout or WHEEL)
    return checkout


def wheel_folder() -> Path:
    """The installed package. In a checkout's top folder, Python would find the bare sources."""
    spec = find_spec(PACKAGE)
    folders = [Path(str(metadata.distribution(PACKAGE).locate_file(PACKAGE)))]
    folders += map(Path, (spec and spec.submodule_search_locations) or ())
    return next((each for each in folders if any(each.glob("_C.*.so"))), folders[0]).resolve()


@cache
def use(checkout: Path | None) -> None:
    """Call this before anything looks for torch_npu. A second call does nothing."""
    global _linked, _checkout
    package = wheel_folder()
    if checkout and package != checkout / PACKAGE:  # or else it was built in place
        if PACKAGE in sys.modules:
            raise PorterError(
                f"torch_npu was imported before porter could choose the code in {checkout}. "
                "Put `from porter.runtime import npu_support` above the first import of torch."
            )
        _checkout = checkout
        _linked = package = linked_package.link(checkout, package)
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _PackageFinder(package))


class _PackageFinder:
    def __init__(self, package: Path) -> None:
        self._folder = str(package.parent)

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [self._folder]) if name == PACKAGE else None


def with_own_paths(text: str) -> str:
    """A traceback that names the checkout's files, and not the links to them."""
    if _linked is None:
        return text
    return re.sub(rf'{re.escape(str(_linked))}/([^"\n]+\.py)', _own_path, text)


def _own_path(link: re.Match[str]) -> str:
    own = f"{_checkout}/{PACKAGE}/{link[1]}"
    return own if os.path.exists(own) else link[0]


@contextmanager
def explaining_misfit() -> Iterator[None]:
    """Around an import of torch_npu. An error in the checkout's code ends the run."""
    try:
        yield
    except Exception as error:
        if _checkout is None or isinstance(error, PorterError):
            raise
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        frames = traceback.extract_tb(cause.__traceback__)
        places = [(frame.filename, frame.lineno) for frame in frames]
        if isinstance(cause, SyntaxError):
            places.append((cause.filename or "", cause.lineno))
        own = [f"{file}:{line}" for file, line in places if file.startswith(str(_linked))]
        is_about_cann = isinstance(cause, ImportError) and (cause.path or "").endswith(".so")
        if not own or (is_about_cann and "cannot import name" not in str(cause)):
            raise
        seen = traceback.format_exception_only(cause)[-1].strip().partition("\n")[0]
        raise PorterError(
            f"The checkout's Python code does not load with {device.describe_pair()}.\n"
            f"{with_own_paths(f'{own[-1]}: {seen}')}\n"
            f"If your own change is not the cause, {_way_to_a_fit(_checkout)}. "
            "If the checkout is older than the wheel, a rebase may be enough. "
            f"To test the installed wheel instead, pass `{OPTION} {WHEEL}`."
        ) from None


def _way_to_a_fit(checkout: Path) -> str:
    installed = device.installed_version(PACKAGE) or ""
    made = versions(checkout)
    wanted = next((v for v in made if releases.base(v) == releases.base(installed)), None)
    build = "build a wheel from this checkout with `bash ci/build.sh`"
    if not made or wanted == installed:
        return build
    wanted = wanted or min(made, key=releases.numbers)
    # Between two releases, version.txt has a post number that is never published.
    base, post = releases.base(wanted), re.search(r"\.post(\d+)", wanted)
    wheel = (
        f"'torch_npu>={wanted},<={base}.post{int(post[1]) + 1}'" if post else f"torch_npu=={base}"
    )
    torch = "" if base == releases.base(installed) else f"{device.install_torch(base)} && "
    return f"run `{torch}pip install --no-deps {wheel}`, or {build}"
