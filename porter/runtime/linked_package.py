"""Makes a torch_npu package of links: a checkout's Python files, and what only the wheel has.

torch_npu finds its libraries and headers beside its own files, so both must be in one folder.
"""

import hashlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import mkdtemp

from porter.errors import PorterError
from porter.workspace.checkout import PACKAGE
from porter.workspace.layout import ignored_private_folder

# What torch_npu's setup.py compiles, generates or takes from a submodule. No other file is taken
# from the wheel, or a module that the checkout has deleted would still be there.
_BUILT = (
    *("_C.*", "lib", "include", "csrc", "version.py", "op_plugin", "_op_plugin_docs.py"),
    *("utils/custom_ops.py", "utils/exposed_api.py", "testing/_npu_testing_utils.py"),
    *("dynamo/torchair", "dynamo/npugraph_ex", "_inductor/ascendc"),
)
_INIT = "__init__.py"


def link(checkout: Path, wheel: Path) -> Path:
    """The package's folder. It is made once for each set of files, and is never changed."""
    source = checkout / PACKAGE
    absent = (name for name in _BUILT if not (source / name / _INIT).exists())
    built = {path.relative_to(wheel): path for name in absent for path in wheel.glob(name)}
    mixed = {folder for path in built for folder in path.parents}
    links = dict(_own_files(source, mixed)) | built
    # Code that looks for the libraries follows this file to its real folder, so it is a copy.
    init = links.pop(Path(_INIT)).read_bytes()
    digest = hashlib.sha256(repr(sorted(links.items())).encode() + init).hexdigest()[:12]
    try:
        home = ignored_private_folder(checkout) / "linked" / digest
        # The name tells porter's other parts, and debuggers, that this is not the tests' code.
        package = home / "site-packages" / PACKAGE
        if not home.exists():
            home.parent.mkdir(exist_ok=True)
            draft = Path(mkdtemp(dir=home.parent))
            _write(draft / package.relative_to(home), links, init, wheel)
            _publish(draft, home)
    except OSError as error:
        raise PorterError(
            f"porter cannot write to {checkout / '.porter'} ({error.strerror}), where it joins the "
            "checkout with the installed torch_npu. Make that folder writable."
        ) from None
    return package


def _own_files(source: Path, mixed: set[Path]) -> Iterator[tuple[Path, Path]]:
    for folder in mixed:
        for path in (source / folder).glob("*"):
            if (name := folder / path.name) not in mixed and path.name != "__pycache__":
                yield name, path


def _write(package: Path, links: dict[Path, Path], init: bytes, wheel: Path) -> None:
    for name, target in links.items():
        (package / name).parent.mkdir(parents=True, exist_ok=True)
        (package / name).symlink_to(target)
    (package / _INIT).write_bytes(init)
    (package / _INIT).chmod(0o444)  # an edit would be lost
    for libraries in wheel.parent.glob(f"{PACKAGE}.libs"):
        package.with_name(libraries.name).symlink_to(libraries)


def _publish(draft: Path, home: Path) -> None:
    draft.chmod(home.parent.stat().st_mode)
    try:
        os.rename(draft, home)
    except OSError:
        shutil.rmtree(draft)
        if not home.exists():  # or else another process was first
            raise
