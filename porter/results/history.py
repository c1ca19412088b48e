"""What earlier runs have shown: how long each file takes, and the last outcome of each test."""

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
    # By file and test, the outcome and the device. An empty test name is the file itself.
    outcomes: dict[str, dict[str, tuple[str, str]]] = field(default_factory=dict)

    @classmethod
    def load(cls, folder: Path) -> "RunHistory":
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(read(folder / NAME) or b"", type=cls)
        return cls()

    def failed_in(self, path: str) -> set[str]:
        tests = self.outcomes.get(path, {})
        return {test for test, (outcome, _) in tests.items() if outcome == FAILED}

    def add(self, results: Iterable[Result]) -> None:
        results = list(results)
        for path in {result.file for result in results}:
            self.outcomes.setdefault(path, {}).pop("", None)  # the file was imported this time
        for result in sorted(results, key=lambda result: result.outcome == FAILED):
            self.outcomes[result.file][result.test] = result.outcome, result.place.device

    def save(self, folder: Path, results: Iterable[Result], whole_files: dict[str, float]) -> None:
        self.seconds.update(whole_files)
        for path in whole_files:
            self.outcomes.pop(path, None)
        self.add(results)
        write_atomic(folder / NAME, msgspec.json.encode(self, order="sorted"))
