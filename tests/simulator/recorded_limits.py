"""What the simulator has recorded, for tests that run without porter's plugin."""

import tempfile
from pathlib import Path

from porter.results import notes

_folder = tempfile.TemporaryDirectory()
_file = notes.NoteFile(Path(_folder.name, "notes"))


def limits_met(kinds=(notes.REFUSED, notes.INEXACT)):
    """The limits met since the last call. The first call starts the recording."""
    _file.receive_notes()
    return list(dict.fromkeys(note.what for note in _file.read_new() if note.kind in kinds))
