"""What earlier runs have shown: how long each file takes, and which tests failed last."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct, field

from porter.results.outcomes import FAILED, Result
from porter.workspace.files import read, write_atomic

NAME = "test_history.json"


class RunHistory(Struct):
    seconds: dict[str, float] = field(default_factory=dict)  # of each file that ran whole
    failed: set[str] = field(default_factory=set)  # test ids

    @classmethod
    def load(cls, folder: Path) -> "RunHistory":
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(read(folder / NAME) or b"", type=cls)
        return cls()

    def failed_in(self, path: str) -> set[str]:
        """The tests that failed in a file. An empty name is the file itself."""
        ids = (test_id.partition("::") for test_id in self.failed)
        return {test for file, _, test in ids if file == path}

    def save(self, folder: Path, results: Iterable[Result], whole_files: dict[str, float]) -> None:
        results = list(results)
        self.seconds.update(whole_files)
        imported = {result.file for result in results}
        self.failed = {
            test_id
            for test_id in self.failed - imported - {result.id for result in results}
            if test_id.partition("::")[0] not in whole_files
        }
        self.failed |= {result.id for result in results if result.outcome == FAILED}
        write_atomic(folder / NAME, msgspec.json.encode(self, order="sorted"))
