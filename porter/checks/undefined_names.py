"""Names that the port uses and never defines. ruff finds them, in all files at once."""

import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from porter.checks.findings import UNDEFINED, Finding
from porter.errors import PorterError
from porter.syntax.source import as_utf8

_RUFF = "check --isolated --no-cache --no-respect-gitignore --ignore-noqa --exit-zero"
_RUFF += " --select F821 --target-version py314 --output-format json ."


class _Location(msgspec.Struct):
    row: int


class _Message(msgspec.Struct):
    code: str | None
    filename: str
    location: _Location
    message: str


def find_undefined(sources: Mapping[str, tuple[bytes, bytes]]) -> Iterator[Finding]:
    """`sources` gives upstream's and the final source of each path."""
    uses = _undefined({path: final for path, (_, final) in sources.items()})
    known = _undefined({path: sources[path][0] for path in uses})
    for path, names in uses.items():
        for name in names.keys() - known[path].keys():
            cause = f"`{name}` is not defined"
            yield Finding(path, names[name], UNDEFINED, cause, "Import it, or define it above.")


def _undefined(sources: Mapping[str, bytes]) -> dict[str, dict[str, int]]:
    """For each path, the first line of each undefined name."""
    found: dict[str, dict[str, int]] = defaultdict(dict)
    if not sources:
        return found
    paths = list(sources)
    with TemporaryDirectory(prefix="porter-") as folder:
        for number, path in enumerate(paths):
            with suppress(SyntaxError, UnicodeError):  # a hand edit may have mended upstream's file
                Path(folder, f"{number}.py").write_bytes(as_utf8(sources[path]))
        command = [sys.executable, "-m", "ruff", *_RUFF.split()]
        done = subprocess.run(command, cwd=folder, capture_output=True)
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()
        raise PorterError(f"ruff failed ({said}). Run `pip install --upgrade ruff`.")
    for message in msgspec.json.decode(done.stdout, type=list[_Message]):
        if message.code == "F821":
            path = paths[int(Path(message.filename).stem)]
            found[path].setdefault(message.message.split("`")[1], message.location.row)
    return found
