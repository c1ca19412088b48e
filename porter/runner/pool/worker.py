"""One pytest process of `porter test`: it imports one file and runs the tests that it is given.

Its output goes to a file that the pool holds, so that a crash loses none of it.
"""

import faulthandler
import os
import signal
import sys
from collections.abc import Generator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NoReturn

import pytest

from porter.errors import PorterError
from porter.results import notes, outcomes
from porter.results.outcomes import Result
from porter.runner import processes
from porter.runner.pool import messages
from porter.runner.pool.fork_check import ForkCheck
from porter.runner.pool.ranks import RankServer
from porter.runner.session import device_health, too_few_devices
from porter.runner.session.hooks import COLLECTION, CONTEXT
from porter.runner.session.outcome_recorder import RUNNING_TEST
from porter.runtime import activity, layer
from porter.syntax.test_ids import SEPARATOR, split_first


class Worker:
    def __init__(self, channel: Connection, log: Path, task: messages.WorkerTask) -> None:
        self.channel = channel
        self.log = log.open(errors="replace")
        self.file = task.file
        self.most_devices = task.most_devices
        self.ranks = RankServer(task.file) if task.forks_ranks else None
        self.fork_check = ForkCheck(task.preloads, self._start_again)
        self.output = ""
        self.facts: dict[str, str] = {}

    def _start_again(self, preloads: tuple[str, ...]) -> NoReturn:
        self.channel.send(messages.Unfit(preloads))
        os._exit(0)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, Any]:
        # These are the pool's business.
        vars(config.option).update(xmlpath=None, maxfail=0, numprocesses=0, dist="no", verbose=-2)
        vars(config.option).update(lf=False, failedfirst=False)
        if config.option.tbstyle in ("no", "line"):
            config.option.tbstyle = "auto"  # not shown, but still kept for triage
        config.args = [str(self.file)]
        return (yield)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        # The stack is written from the signal handler, so even a hang in native code shows it.
        faulthandler.register(signal.SIGUSR2, sys.stderr, chain=True)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_report_teststatus(self) -> Generator[None, Any, tuple[str, str, str]]:
        yield
        return "", "", ""  # no progress letters among the tests' output

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        """Ask for the devices with a skip. The pool then runs the test again."""
        if self.most_devices and (given := item.config.stash[CONTEXT].simulated_devices):
            wanted = too_few_devices.by_world_size(getattr(item, "instance", None), given)
            if 0 < wanted <= self.most_devices:
                pytest.skip(f"requires at least {wanted} NPUs")

    @pytest.hookimpl(optionalhook=True)
    def pytest_porter_progress(self, result: Result, probing: bool) -> None:
        self.channel.send(messages.ResultSoFar(result, probing))

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        if (reason := str(excinfo.value)).startswith("porter: "):
            self.channel.send(PorterError(reason.removeprefix("porter: ")))
        print(f"pytest was stopped by {excinfo.exconly()}")

    def pytest_internalerror(self, excrepr: object) -> None:
        print(excrepr)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        self.output += self.log.read()
        report.sections.append(("Captured output", self.output))
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self.fork_check.finish()
        if self.ranks:
            self.ranks.take_over_spawning()
        items = {split_first(item.nodeid)[1]: item for item in session.items}
        self._tell_facts(session)
        self.channel.send(
            self._describe(session, {name: _origin(item) for name, item in items.items()})
        )
        pid = os.getpid()
        # pytest must know the next test, to tear down only what that one does not share.
        current = self.channel.recv()
        while current is not None:
            upcoming = self.channel.recv()
            self.log.read()
            self.output = ""
            item = items.pop(current)
            notes.write(notes.STARTED, current)
            item.ihook.pytest_runtest_protocol(item=item, nextitem=items.get(upcoming))
            if os.getpid() != pid:
                os._exit(1)  # a fork that fell out of its test must not go on to the next
            test = item.stash[RUNNING_TEST]
            assert test.result is not None
            self._tell_facts(session)
            works = bool(activity.used_devices()) and not test.poisoned
            self.channel.send(messages.Finished(test.result, test.poisoned, works))
            while test.poisoned:
                signal.pause()  # until the pool kills this process
            current = upcoming
        return True

    def _tell_facts(self, session: pytest.Session) -> None:
        if (facts := session.config.stash[CONTEXT].facts()) != self.facts:
            self.facts = facts
            self.channel.send(messages.Facts(facts))

    def _describe(self, session: pytest.Session, tests: dict[str, str]) -> messages.Collected:
        output = self.log.read()
        uncollected = [
            each.failed(each.message, each.detail, output)
            if each.outcome == outcomes.FAILED
            else each
            for each in session.config.stash[COLLECTION].uncollected
        ]
        return messages.Collected(tests, uncollected, session.config.stash[CONTEXT].place)


def _origin(item: pytest.Item) -> str:
    """`functools.wraps` keeps this name through the harness's decorators and copies."""
    owner = getattr(item.parent, "obj", None)
    function = getattr(owner, getattr(item, "originalname", ""), None)
    return str(getattr(function, "__qualname__", "")).replace(".", SEPARATOR)


def main(channel: Connection) -> int:
    """Run in a fresh fork of a server. The caller ends the process with the status returned."""
    processes.die_with_parent()
    os.register_at_fork(after_in_child=channel.close)
    channel.send(messages.Forked(os.getpid()))
    task = channel.recv()
    if isinstance(task, messages.CountDevices):
        channel.send(_count_devices())
        return 0
    if isinstance(task, messages.TryDevice):
        channel.send(device_health.probe([0]))
        return 0
    os.setsid()  # only now does the pool know this session, and spare it as no stray
    os.environ[processes.SCRATCH] = task.scratch
    log = Path(task.scratch, messages.OUTPUT)
    with log.open("ab") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    sys.argv = [str(task.file)]
    arguments = [str(task.file), *task.arguments, "--capture=no", "--no-summary", "--assert=plain"]
    arguments += ["-o", f"cache_dir={task.scratch}/cache"]
    status = pytest.main(arguments, plugins=[Worker(channel, log, task)])
    processes.exit_as_python_does()
    return status


def _count_devices() -> int | PorterError:
    try:
        layer.activate()
    except PorterError as error:
        return error
    return sys.modules["torch"].npu.device_count()
