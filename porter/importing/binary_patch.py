"""Applies git's patch for a binary file, with git."""

from contextlib import suppress

from porter.importing.patch_reader import FilePatch
from porter.workspace.git import GitFailed, run_git_in_temporary, temporary_repository


def apply_binary(patch: FilePatch, source: bytes) -> bytes | None:
    """The new content, or None if the patch was made on other content or leaves the data out."""
    # Under a name of our own, the patch cannot write anywhere else.
    header = b"diff --git a/data b/data\n"
    if patch.creates:
        header += b"new file mode 100644\n"
    body = patch.binary[max(patch.binary.find(b"\nindex "), 0) + 1 :]
    with suppress(GitFailed), temporary_repository() as folder:
        if not patch.creates:
            (folder / "data").write_bytes(source)
        run_git_in_temporary(folder, "apply", given=header + body)
        return (folder / "data").read_bytes()
    return None
