"""Says which of torch_npu's code a run tests, and which part of a checkout it cannot test."""

import os
import re
from pathlib import Path

from porter import releases
from porter.plural import counted
from porter.runtime import device, torch_npu_code
from porter.workspace.checkout import PACKAGE, versions
from porter.workspace.files import read
from porter.workspace.git import run_git

CODE = "torch_npu-code"
NOT_TESTED = "not-tested"
INSTALLED_WHEEL = "the installed wheel"
# What goes into the compiled files, and the settings that they read from their own folder.
_NATIVE = (
    *(f"{PACKAGE}/csrc", f"{PACKAGE}/acl*.json", "third_party", "torchnpugen", "codegen"),
    *("cmake", "CMakeLists.txt"),
)
_FILES_NAMED = 3


def facts(root: Path) -> dict[str, str]:
    """For the header and the JUnit file of a run of the tests in this folder."""
    if (checkout := torch_npu_code.choose(root)) is None:
        return {CODE: INSTALLED_WHEEL}
    wheel = torch_npu_code.wheel_folder()
    found = {CODE: f"the Python code of {checkout}{_state(checkout)}, on the installed binaries"}
    made, installed = versions(checkout), releases.base(device.installed_version(PACKAGE) or "")
    if made and installed not in map(releases.base, made):
        found["misfit"] = (
            f"the checkout is for torch_npu {', '.join(made)}, and not for {installed}"
        )
    if difference := native_difference(checkout, wheel):
        found[NOT_TESTED] = f"the checkout's C++ code. {difference}"
    return found


def _state(checkout: Path) -> str:
    if not (commit := _git(checkout, "rev-parse", "--short", "HEAD")):
        return ""
    is_edited = _git(checkout, "status", "--porcelain", "--", PACKAGE)
    return f" at {commit[0]}{' with uncommitted changes' if is_edited else ''}"


def native_difference(checkout: Path, wheel: Path) -> str:
    """Empty only if git shows that the wheel was built from the same native sources."""
    built = re.search(rb"git_version\s*=\s*['\"]([0-9a-f]{7,})", read(wheel / "version.py") or b"")
    commit = built[1].decode() if built else ""
    changed = _git(checkout, "diff", "--name-only", "--relative", commit, "--", *_NATIVE)
    if commit and changed is not None:
        changed += _git(checkout, "ls-files", "--others", "--exclude-standard", *_NATIVE) or []
        return f"It differs from the wheel's in {_some(changed, 'file')}" if changed else ""
    headers = wheel / "include" / PACKAGE
    names = (path.relative_to(headers.parent) for path in sorted(headers.rglob("*.h*")))
    changed = [
        str(name)
        for name in names
        if (own := read(checkout / name)) is not None
        and own.splitlines() != (headers.parent / name).read_bytes().splitlines()
    ]
    if changed:
        return f"It differs from the wheel's in at least {_some(changed, 'header')}"
    return f"It may differ from the wheel's: git does not have the wheel's commit {commit[:12]}"


def _some(paths: list[str], noun: str) -> str:
    names = ", ".join(map(os.path.basename, paths[:_FILES_NAMED]))
    return f"{counted(len(paths), noun)}: {names}{', ...' if paths[_FILES_NAMED:] else ''}"


def _git(checkout: Path, *arguments: str) -> list[str] | None:
    output = run_git(checkout, "--no-optional-locks", *arguments)
    return None if output is None else os.fsdecode(output).splitlines()
