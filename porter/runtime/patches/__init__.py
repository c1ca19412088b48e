"""The runtime patches, one in each file: `jit_script.py` is the patch `jit-script`. A file has

- a docstring, whose first paragraph says what is wrong, in words fit for a bug report;
- `AFTER`, the module after whose first import the patch is applied;
- `probe()`, which returns what it saw go wrong, or None if nothing is wrong. It raises `NotNeeded`
  if this torch lacks the feature. It runs in every process, so it is quick, and it neither
  initialises the device nor draws random numbers;
- `fix()`, after which `probe()` returns None. That makes a second application do nothing;
- `SCRIPT`, if it changes torch_npu's behaviour: a program for a bug report, which fails without the
  patch. Such a patch also calls `patch_use.note_use` where its code takes effect. A patch of the
  test harness has neither, nor has one that only puts torch's own functions back;
- optionally `NEEDED_TO_IMPORT = True`, if ported files cannot be imported or collected without it.
  Turning off `all` leaves such a patch on.

Files are imported after torch and torch_npu, and before transfer_to_npu. Whatever else a patch
needs, it imports inside its functions. A file whose name starts with `_` is not a patch.

The files in a workspace's `runtime_patches/` folder are part of this package too.
"""

import os
import pkgutil
import sys
from functools import cache
from pathlib import Path

from porter.errors import PorterError
from porter.syntax.test_ids import first_part

TRANSFER = "torch_npu.contrib.transfer_to_npu"
WORKSPACE = "PORTER_WORKSPACE"
OWN_FOLDER = "runtime_patches"


class NotNeeded(Exception):
    """The installed torch lacks the feature that a patch is for. The argument says which."""


def names() -> list[str]:
    _add_workspace_patches()
    return _names_in(__path__)


def chosen(text: str) -> set[str]:
    """The names that a user typed, with commas or spaces between them. One may be `all`."""
    wanted = {word.lower().replace("_", "-") for word in text.replace(",", " ").split()}
    if unknown := wanted - {"all", *names()}:
        raise PorterError(
            f"No runtime patch is called {', '.join(sorted(unknown))}. "
            f"Name `all`, or any of: {', '.join(names())}."
        )
    return wanted


def needed_to_import(name: str) -> bool:
    """It reads the file's text, because importing a patch imports torch."""
    files = (Path(folder, f"{name.replace('-', '_')}.py") for folder in __path__)
    return any(b"\nNEEDED_TO_IMPORT = True" in file.read_bytes() for file in files if file.exists())


def _names_in(folders: list[str]) -> list[str]:
    found = (module.name for module in pkgutil.iter_modules(folders))
    return sorted(name.replace("_", "-") for name in found if not name.startswith("_"))


@cache
def _add_workspace_patches() -> None:
    root = workspace_root()
    if root is None or not os.path.isdir(folder := os.path.join(root, OWN_FOLDER)):
        return
    for file in Path(folder).glob("[!.]*.py"):
        if not file.stem.isidentifier() or file.stem != file.stem.lower():
            raise PorterError(f"Rename {file}: use only small letters, digits and `_`.")
    if both := set(_names_in([folder])) & set(_names_in(__path__)):
        raise PorterError(
            f"porter has its own runtime patch named {min(both)}. Rename the one in {folder}."
        )
    os.environ[WORKSPACE] = str(root)  # child processes may run in another folder
    __path__.append(folder)


def workspace_root() -> Path | None:
    """The workspace of the ported file on the command line, or else of the current folder."""
    from porter.workspace.layout import find_root

    if named := os.environ.get(WORKSPACE):
        return Path(named)
    for argument in sys.argv:
        path = Path(os.path.abspath(first_part(argument)))
        if "generated" in path.parts and os.path.exists(path) and (root := find_root(path)):
            return root
    return find_root(Path.cwd())
