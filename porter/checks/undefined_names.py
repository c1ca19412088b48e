"""Names that the port uses and never defines. ruff finds them, in all files at once."""

import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from porter.checks.examine import syntax_faults
from porter.checks.findings import UNDEFINED, Finding
from porter.checks.ported_file import PortedFile
from porter.errors import PorterError
from porter.syntax.source import as_utf8

_RUFF = "check --isolated --no-cache --no-respect-gitignore --ignore-noqa --exit-zero"
_RUFF += f" --select F821,F404 --target-version py3{sys.version_info.minor} --output-format json ."
_MAY_NOT_COMPILE = ""  # in place of a name


class _Location(msgspec.Struct):
    row: int


class _Message(msgspec.Struct):
    code: str | None
    filename: str
    location: _Location
    message: str


def find_undefined(files: Sequence[PortedFile]) -> Iterator[Finding]:
    """Also the syntax errors in code that no hand edit touches, as nothing else parses that."""
    uses = _undefined({file.path: file.final for file in files})
    known = _undefined({file.path: file.upstream for file in files if file.path in uses})
    for file in (file for file in files if file.path in uses):
        names = uses[file.path]
        if names.pop(_MAY_NOT_COMPILE, None) and (faults := syntax_faults(file)):
            yield from faults
            continue
        for name in names.keys() - known[file.path].keys():
            cause = f"`{name}` is not defined"
            line = next(filter(file.runs, names[name]), names[name][0])
            yield Finding(file.path, line, UNDEFINED, cause, "Import it, or define it above.")


def _undefined(sources: Mapping[str, bytes]) -> dict[str, dict[str, list[int]]]:
    """For each path, the lines of each undefined name."""
    found: dict[str, dict[str, list[int]]] = defaultdict(dict)
    if not sources:
        return found
    paths = list(sources)
    with TemporaryDirectory(prefix="porter-") as folder:
        for number, path in enumerate(paths):
            with suppress(SyntaxError, UnicodeError):  # a hand edit may have fixed upstream's file
                Path(folder, f"{number}.py").write_bytes(as_utf8(sources[path]))
        command = [sys.executable, "-m", "ruff", *_RUFF.split()]
        done = subprocess.run(command, cwd=folder, capture_output=True)
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()
        raise PorterError(f"ruff failed ({said}). Run `pip install --upgrade ruff`.")
    for message in msgspec.json.decode(done.stdout, type=list[_Message]):
        name = message.message.split("`")[1] if message.code == "F821" else _MAY_NOT_COMPILE
        found[paths[int(Path(message.filename).stem)]].setdefault(name, []).append(
            message.location.row
        )
    return found
