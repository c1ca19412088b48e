"""Applies git's patch for a binary file, with git."""

import subprocess
import tempfile
from pathlib import Path

from porter.importing.patch_reader import FilePatch


def apply_binary(patch: FilePatch, source: bytes) -> bytes | None:
    """The new content, or None if the patch was made on other content or leaves the data out."""
    # Under a name of our own, the patch cannot write anywhere else.
    header = b"diff --git a/data b/data\n"
    if patch.creates:
        header += b"new file mode 100644\n"
    body = patch.binary[max(patch.binary.find(b"\nindex "), 0) + 1 :]
    with tempfile.TemporaryDirectory() as folder:
        target = Path(folder, "data")
        if not patch.creates:
            target.write_bytes(source)
        subprocess.run(["git", "init", "-q", "--template="], cwd=folder, capture_output=True)
        done = subprocess.run(
            ["git", "apply"], input=header + body, cwd=folder, capture_output=True
        )
        return None if done.returncode else target.read_bytes()
