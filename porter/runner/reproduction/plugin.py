"""A pytest plugin for triage's experiments. It writes down the drafts for each failed test."""

import hashlib
import os
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import msgspec
import pytest

from porter.import_hooks import after_import
from porter.runner.reproduction import drafts
from porter.runner.reproduction.drafts import Drafts
from porter.runner.session.hooks import CONTEXT
from porter.syntax.test_ids import npu_spelling

FOLDER = "PORTER_DRAFTS"
MOVE_TO = "PORTER_MOVE_TO"  # the default device of the tests that `move_to_npu` moves
_SUPPORT = "porter.runtime.npu_support"

_folder = os.environ.get(FOLDER, "")  # read now, because a test may clear the environment
_move_to = os.environ.get(MOVE_TO, "")
_seen: set[str] = set()


class Record(msgspec.Struct):
    found: Drafts
    was_moved: bool = False
    ran_torchscript: bool = False  # while it was moved


def read(folder: str, test_id: str) -> Record:
    file = _file(folder, test_id)
    if not file.exists():
        return Record(Drafts([]))
    return msgspec.msgpack.decode(file.read_bytes(), type=Record)


def _file(folder: str, test_id: str) -> Path:
    return Path(folder, hashlib.sha256(ascii(npu_spelling(test_id)).encode()).hexdigest())


def pytest_configure() -> None:
    if _folder or _move_to:
        after_import(_SUPPORT, _watch_moves)


def _watch_moves() -> None:
    @contextmanager
    def moved() -> Iterator[None]:
        _seen.add("move")
        torch = sys.modules["torch"]
        for kind in (torch._C.ScriptFunction, torch._C.ScriptMethod):
            kind.__call__ = _noted(kind.__call__)
        with torch.device(_move_to) if _move_to else nullcontext():
            yield

    support = vars(sys.modules[_SUPPORT])
    move = support["on_npu"]
    support["on_npu"] = lambda test: move(moved()(test))


def _noted(call: Callable[..., object]) -> Callable[..., object]:
    def note_and_call(*arguments: object, **keywords: object) -> object:
        _seen.add("TorchScript")
        return call(*arguments, **keywords)

    return note_and_call


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if _folder and report.failed and call.excinfo:
        context = item.config.stash[CONTEXT]
        file = _file(_folder, context.blank_result(item).id)
        if not file.exists():  # a result tells of the first failure
            found = drafts.of_error(call.excinfo.value, context.tests)
            record = Record(found, "move" in _seen, "TorchScript" in _seen)
            file.write_bytes(msgspec.msgpack.encode(record))
    return report
