"""Runs each file in a pytest process of its own, replaced if it crashes, hangs or is poisoned."""

import contextlib
from collections import deque
from dataclasses import dataclass, replace
from multiprocessing.connection import wait
from pathlib import Path

from porter.errors import PorterError
from porter.results import outcomes
from porter.results.known_failures import KnownFailures
from porter.results.outcomes import Place, Result
from porter.runner import processes
from porter.runner.pool import devices, messages
from porter.runner.pool.jobs import Job
from porter.runner.pool.progress import INTERRUPTED, Progress
from porter.runner.pool.unfinished_tests import result_of_unfinished
from porter.runner.pool.worker_handle import Handle
from porter.runner.rerun import RerunCommand

IMPORT_SECONDS = 120  # beyond the timeout: torch, the simulator's first build, an OpInfo file
EXIT_SECONDS = 30
STACK_SECONDS = 2
AT_EXIT = "(exit)"


@dataclass
class Pool:
    generated: Path
    arguments: list[str]
    timeout: float
    known: KnownFailures | None
    place: Place
    progress: Progress
    collect_only: bool
    rerun: RerunCommand

    def run(self, jobs: list[Job], workers: int) -> None:
        processes.adopt_orphans()
        visible = devices.find() if workers > 1 and not self.collect_only else []
        if len(visible) < 2:
            _Pass(self, jobs, [None] * workers).run()
            return
        self.progress.say(f"{workers} workers, each on one of cards {', '.join(visible)}:")
        for job in jobs:
            job.needs_all_cards = job.path.startswith("test/distributed/")
        single = [job for job in jobs if not job.needs_all_cards]
        _Pass(self, single, [visible[n % len(visible)] for n in range(workers)]).run()
        if multiple := [job for job in jobs if job.needs_all_cards]:
            self.progress.say(f"Multi-device tests, on all {len(visible)} cards:")
            for job in multiple:
                job.queue, job.shareable = None, False
            # Each process simulates cards of its own, but real ones would be fought over.
            _Pass(self, multiple, [None] * (workers if self.place.device == "sim" else 1)).run()


class _Pass:
    def __init__(self, pool: Pool, jobs: list[Job], slots: list[str | None]) -> None:
        self.pool = pool
        self.progress = pool.progress
        self.waiting = deque(jobs)
        self.slots = slots  # the one card that each sees, or None for all
        self.one_card = slots[0] is not None
        self.workers: dict[int, Handle] = {}

    def run(self) -> None:
        try:
            while (self.waiting or self.workers) and not self.progress.stopped:
                self._fill_slots()
                channels = [w.channel for w in self.workers.values() if not w.channel.closed]
                wait(channels, 0.2 if len(channels) == len(self.workers) else 0.02)
                for worker in list(self.workers.values()):
                    self._attend(worker)
                processes.reap_orphans([worker.process.pid for worker in self.workers.values()])
            for worker in self.workers.values():
                while self.progress.stopped == INTERRUPTED and (message := _receive(worker)):
                    if isinstance(message, messages.Finished):
                        self._settle(worker.job, message.result)
        finally:
            for worker in self.workers.values():
                worker.kill()
            processes.kill_strays({})

    def _fill_slots(self) -> None:
        for slot, card in enumerate(self.slots):
            if slot in self.workers:
                continue
            job = self.waiting.popleft() if self.waiting else self._worth_sharing()
            if job is not None:
                env = {} if card is None else {devices.VISIBLE: card, messages.ONE_CARD: "1"}
                file = self.pool.generated / job.path
                self.workers[slot] = Handle(job, file, self.pool.arguments, env)

    def _on(self, job: Job) -> list[Handle]:
        return [worker for worker in self.workers.values() if worker.job is job]

    def _worth_sharing(self) -> Job | None:
        """A file with so much left to run that one more import of it pays."""
        for job in (worker.job for worker in self.workers.values()):
            if job.queue and job.shareable:
                crew = self._on(job)
                spent = job.test_seconds + sum(worker.seconds for worker in crew if worker.held)
                left = spent / (len(job.settled) + len(crew)) * len(job.queue)
                if left / len(crew) > 2 * job.import_seconds:
                    return job
        return None

    def _attend(self, worker: Handle) -> None:
        ended = worker.process.poll() is not None  # first, so that its last words are heard
        while not self.progress.stopped and (message := _receive(worker)):
            if not self._heed(worker, message):
                self._dismiss(worker)
                return
        if self.progress.stopped:
            return
        limit = self._limit(worker)
        if ended or worker.seconds > limit + STACK_SECONDS:
            if worker.hung or not ended:
                self._mourn(worker, f"{outcomes.TIMED_OUT} after {limit:g} s")
            elif worker.held or worker.tests is None or worker.process.returncode not in (0, 1, 5):
                self._mourn(worker, f"{outcomes.CRASHED}: {worker.cause_of_death()}")
            self._dismiss(worker)
        elif worker.seconds > limit and not worker.hung:
            worker.ask_for_stack()

    def _limit(self, worker: Handle) -> float:
        if worker.tests is None:
            return self.pool.timeout + IMPORT_SECONDS
        return self.pool.timeout if worker.held else EXIT_SECONDS

    def _heed(self, worker: Handle, message: object) -> bool:
        """Act on a message. False if the worker is of no more use."""
        job = worker.job
        match message:
            case messages.Refused(reason):
                raise PorterError(reason)
            case messages.Facts(values):
                self.progress.learn(values)
            case messages.ResultSoFar():
                worker.so_far = message
            case messages.Collected():
                self.pool.place = message.place if message.place.chip else self.pool.place
                worker.tests = set(message.tests)
                if job.queue is None:
                    job.import_seconds = worker.seconds
                    self._plan(job, message)
                elif len(self._on(job)) > 1 and not worker.tests.issuperset(job.queue):
                    job.shareable = False
                    return False
                self._feed(worker)
            case messages.Finished(result, poisoned):
                worker.held.popleft()
                job.test_seconds += worker.seconds
                self._settle(job, self._excused(result) if poisoned else result)
                if poisoned or worker.hung:
                    return False
                self._feed(worker)
        return True

    def _plan(self, job: Job, collected: messages.Collected) -> None:
        job.needs_all_cards |= collected.mentions_cards
        tests, complaints = job.choose(collected.tests)
        if self.pool.collect_only:
            self.progress.list_tests(job.path, tests)
            tests = []
        job.queue = deque(test for test in tests if test not in collected.needing_cards)
        self.progress.expect(len(job.queue))
        for result in collected.failures:
            self._settle(job, result)
        if not collected.failures and not self._runs_again(job):
            self.progress.complaints += complaints

    def _feed(self, worker: Handle) -> None:
        job = worker.job
        assert job.queue is not None and worker.tests is not None
        worker.begin_step()
        while len(worker.held) < 2 and not worker.told_to_end:
            test = job.queue.popleft() if job.queue else None
            if test is None or test in worker.tests:
                worker.give(test)
            else:
                self._fail(job, test, "A second import of the file did not collect this test")

    def _runs_again(self, job: Job) -> bool:
        return self.one_card and job.needs_all_cards

    def _settle(self, job: Job, result: Result) -> None:
        """Record a result, unless it may be another when the test sees every card."""
        skipped = result.outcome in (outcomes.SKIPPED, outcomes.CUDA_GUARD)
        failed = result.outcome == outcomes.FAILED
        fatal = result.message.startswith(outcomes.FATAL)
        if self.one_card and (skipped or failed) and not fatal:
            blamed = devices.blames_cards(result.message, skipped=skipped)
            job.needs_all_cards |= blamed
            if blamed or (job.needs_all_cards and (skipped or not result.test)):
                self.progress.expect(-1)
                return
        if result.test not in job.settled:
            job.settled.add(result.test)
            self.progress.record(result)

    def _fail(self, job: Job, test: str, message: str, worker: Handle | None = None) -> None:
        blank = Result(job.path, test, "", place=self.pool.place)
        rerun = self.pool.rerun.of(job.path if test == AT_EXIT else blank.id)
        blank = replace(blank, rerun=rerun)
        result = result_of_unfinished(blank, message, worker) if worker else blank.failed(message)
        self._settle(job, self._excused(result))

    def _excused(self, result: Result) -> Result:
        """Only an entry that foretells a crash or a timeout excuses one."""
        known = self.pool.known
        entry = known and result.outcome == outcomes.FAILED and known.find(result.id, result.place)
        if not entry:
            return result
        foretold = entry.category in ("crash", "timeout") and entry.expects(result)
        if entry.action == "skip" or foretold:
            return replace(result, outcome=outcomes.KNOWN, message=entry.explanation)
        return result

    def _mourn(self, worker: Handle, cause: str) -> None:
        job = worker.job
        if worker.held:
            job.test_seconds += worker.seconds
            self._fail(job, worker.held.popleft(), cause, worker)
        elif worker.tests is not None:
            self._fail(job, AT_EXIT, f"{cause}, after its last test", worker)
        elif job.queue is None:
            job.queue = deque()
            self._fail(job, "", f"{cause}, while importing the file", worker)
        elif len(self._on(job)) > 1:
            job.shareable = False
        else:
            while job.queue:
                self._fail(job, job.queue.popleft(), f"{cause}, while importing it again", worker)

    def _dismiss(self, worker: Handle) -> None:
        worker.kill()
        self.workers = {slot: each for slot, each in self.workers.items() if each is not worker}
        processes.kill_strays({each.process.pid: each.scratch for each in self.workers.values()})
        job = worker.job
        assert job.queue is not None
        job.queue.extendleft(reversed(worker.held))
        crew = self._on(job)
        if job.queue and all(each.told_to_end for each in crew):
            if job not in self.waiting:
                self.waiting.appendleft(job)
        elif not job.queue and not crew and not self._runs_again(job):
            self.progress.file_done(job.path)


def _receive(worker: Handle) -> object:
    if not worker.channel.closed and worker.channel.poll():
        with contextlib.suppress(EOFError, OSError):
            return worker.channel.recv()
        worker.channel.close()
    return None
