"""Runs each file in a pytest process of its own, replaced if it crashes, hangs or is poisoned."""

import os
from collections import deque
from contextlib import closing
from dataclasses import dataclass, field, replace
from multiprocessing.connection import wait

from porter.errors import PorterError
from porter.plural import counted
from porter.results import outcomes
from porter.results.known_failures import KnownFailures
from porter.results.outcomes import Place, Result
from porter.runner import processes
from porter.runner.pool import devices, messages
from porter.runner.pool.fork_health import ForkHealth, may_come_from_the_device
from porter.runner.pool.jobs import AT_EXIT, Job
from porter.runner.pool.progress import INTERRUPTED, Progress
from porter.runner.pool.unfinished_tests import result_of_unfinished
from porter.runner.pool.worker_handle import ForkServers, WorkerHandle
from porter.runner.rerun import RerunCommand
from porter.runner.suite import Suite
from porter.simulator import machine

IMPORT_SECONDS = 120  # beyond the timeout: torch, the simulator's first build, an OpInfo file
EXIT_SECONDS = 30
STACK_SECONDS = 2
LARGER_MACHINES = (4, 8, 16)  # simulated devices. Each size costs an import of torch.


@dataclass
class Pool:
    suite: Suite
    arguments: list[str]
    timeout: float
    known: KnownFailures | None
    place: Place
    progress: Progress
    collect_only: bool = False
    forks: ForkHealth = field(init=False)
    most_devices: int = field(init=False)

    def run(self, jobs: list[Job], workers: int | None) -> None:
        """With no number of workers, there is one for each real device, or else for each CPU."""
        if not jobs or self.progress.stopped:
            return
        processes.adopt_orphans()
        with closing(ForkServers(self.suite)) as servers:
            self.forks = ForkHealth(servers, self.place.device, self._say_forking_is_off)
            self.most_devices = devices.most_simulated(self.place.device)
            if workers is None and self.place.device != "npu":
                workers = len(os.sched_getaffinity(0))
            shares_devices = (
                workers != 1 and not self.collect_only and self.suite.kind != "upstream"
            )
            count = servers.count_devices(lambda: self.progress.stopped) if shares_devices else 0
            visible = devices.visible(count) if count else []
            workers = workers or len(visible) or 1
            if len(visible) < 2:
                _Pass(self, servers, jobs, [None] * workers).run()
            else:
                self._run_on_several(servers, jobs, workers, visible)
            self._run_on_more(servers, jobs, workers)

    def _say_forking_is_off(self, why: str) -> None:
        self.progress.run.facts["forking"] = why = " ".join(why.split())[:300]
        self.progress.say(f"Each file now imports torch itself. Forking is {why}")

    def _run_on_several(
        self, servers: ForkServers, jobs: list[Job], workers: int, visible: list[str]
    ) -> None:
        names = ", ".join(visible)
        self.progress.say(f"{counted(workers, 'worker')}, each on one of the devices {names}:")
        for job in jobs:
            job.needs_all_devices = job.path.startswith("test/distributed/")
        single = [job for job in jobs if not job.needs_all_devices]
        _Pass(self, servers, single, [visible[n % len(visible)] for n in range(workers)]).run()
        multiple = [job for job in jobs if job.needs_all_devices]
        if multiple and not self.progress.stopped:
            self.progress.say(f"Multi-device tests, on all {len(visible)} devices:")
            for job in multiple:
                job.queue, job.shareable = None, False
            # Each process simulates devices of its own, but real ones would be fought over.
            at_once = workers if self.place.device == "sim" else 1
            _Pass(self, servers, multiple, [None] * at_once).run()

    def _run_on_more(self, servers: ForkServers, jobs: list[Job], workers: int) -> None:
        """Many tests start a rank on every device, so only those that ask get a larger machine."""
        for count in sorted({min(each, self.most_devices) for each in LARGER_MACHINES}):
            asking = [j for j in jobs if any(n <= count for n in j.devices_wanted.values())]
            if asking and not self.progress.stopped:
                self.progress.say(f"Tests that need more devices, on {count} simulated NPUs:")
                for job in asking:
                    job.queue = None
                    job.devices_wanted = {t: n for t, n in job.devices_wanted.items() if n > count}
                at_once = min(workers, machine.ranks_that_fit() // count)
                _Pass(self, servers, asking, [None] * at_once, count).run()


class _Pass:
    def __init__(
        self,
        pool: Pool,
        servers: ForkServers,
        jobs: list[Job],
        slots: list[str | None],
        simulated: int = 0,
    ) -> None:
        self.pool = pool
        self.servers = servers
        self.progress = pool.progress
        self.rerun = RerunCommand(pool.suite, pool.place.device, run_known=pool.known is None)
        self.waiting = deque(jobs)
        self.slots = slots  # the one device that each sees, or None for all
        self.simulated = simulated  # the number of devices, if it is not the usual one
        self.one_device = slots[0] is not None
        self.workers: dict[int, WorkerHandle] = {}

    def run(self) -> None:
        try:
            while (self.waiting or self.workers) and not self.progress.stopped:
                self._fill_slots()
                channels = [w.channel for w in self.workers.values() if not w.channel.closed]
                wait(channels, 0.2 if len(channels) == len(self.workers) else 0.005)
                for worker in list(self.workers.values()):
                    self._look_after(worker)
                # A worker that has not told its pid yet must not be taken for an orphan.
                if all(pids := [worker.pid or 0 for worker in self.workers.values()]):
                    processes.reap_orphans(pids)
                self._time_running_tests()
                self.progress.show_time_left()
            for worker in self.workers.values():
                while self.progress.stopped == INTERRUPTED and (message := worker.receive()):
                    if isinstance(message, messages.Finished):
                        self._settle(worker.job, message.result)
        finally:
            for worker in self.workers.values():
                worker.kill()

    def _time_running_tests(self) -> None:
        for job in {worker.job for worker in self.workers.values()}:
            job.running_seconds = sum(each.seconds for each in self._on(job) if each.held)

    def _fill_slots(self) -> None:
        for slot, device in enumerate(self.slots):
            if slot in self.workers:
                continue
            if job := self.waiting.popleft() if self.waiting else self._worth_sharing():
                steps = () if self.pool.forks.is_broken else job.preloads
                if device is not None:
                    steps = (f"{devices.VISIBLE}={device}", *steps)
                elif self.simulated:
                    steps = (f"{machine.DEVICES}={self.simulated}", *steps)
                self.workers[slot] = WorkerHandle(job, steps, self.servers.request_worker(steps))

    def _on(self, job: Job) -> list[WorkerHandle]:
        return [worker for worker in self.workers.values() if worker.job is job]

    def _worth_sharing(self) -> Job | None:
        """A file with so much left to run that one more import of it pays."""
        for job in (worker.job for worker in self.workers.values()):
            if job.queue and job.shareable:
                busy = self._on(job)
                left = job.seconds_in_tests / (len(job.settled) + len(busy)) * len(job.queue)
                if left / len(busy) > 2 * max(job.import_seconds, 2):
                    return job
        return None

    def _look_after(self, worker: WorkerHandle) -> None:
        ended = worker.has_ended()  # first, so that its last words are heard
        while not self.progress.stopped and (message := worker.receive()):
            if not self._handle(worker, message):
                self._dismiss(worker)
                return
        if self.progress.stopped:
            return
        if worker.pid is None and worker.channel.closed:
            raise self.servers.failure()
        limit = self._limit(worker)
        if ended or worker.seconds > limit + STACK_SECONDS:
            if worker.hung or not ended:
                self._record_death(worker, f"{outcomes.TIMED_OUT} after {limit:g} s")
            elif worker.held or worker.tests is None or worker.exit_code not in (0, 1, 5):
                self._record_death(worker, f"{outcomes.CRASHED}: {worker.cause_of_death()}")
            self._dismiss(worker)
        elif worker.seconds > limit and not worker.hung:
            worker.ask_for_stack()

    def _limit(self, worker: WorkerHandle) -> float:
        if worker.tests is None:
            return self.pool.timeout + IMPORT_SECONDS
        return self.pool.timeout if worker.held else EXIT_SECONDS

    def _handle(self, worker: WorkerHandle, message: object) -> bool:
        """Act on a message. False if the worker is of no more use."""
        job = worker.job
        match message:
            case PorterError():
                raise message
            case messages.Forked(pid):
                root = f"--rootdir={self.pool.suite.root}"
                worker.start(pid, job.file, [*self.pool.arguments, root], self.pool.most_devices)
            case messages.Unfit(preloads):
                job.preloads = preloads
                return False
            case messages.Facts(values):
                self.progress.learn(values)
            case messages.ResultSoFar():
                worker.so_far = message
            case messages.Collected() | messages.Finished() if self._fork_failed(worker, message):
                return False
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

    def _fork_failed(
        self, worker: WorkerHandle, message: messages.Collected | messages.Finished
    ) -> bool:
        """If so, the result is dropped, and a process that imports torch itself tries again."""
        if isinstance(message, messages.Collected):
            is_suspect = any(map(may_come_from_the_device, message.uncollected))
        else:
            is_suspect = message.poisoned or may_come_from_the_device(message.result)
            if message.device_works:
                self.pool.forks.saw_it_work(worker)
        return is_suspect and self.pool.forks.explains_failure_of(worker)

    def _plan(self, job: Job, collected: messages.Collected) -> None:
        tests, complaints = job.choose(collected.tests)
        if self.pool.collect_only:
            self.progress.list_tests(job.path, tests)
            tests = []
        later = set(job.devices_wanted)
        if self.one_device and devices.mentions_several(job.source):
            job.needs_all_devices = True
            later = devices.needing_several(job.source, tests)
        job.queue = deque(test for test in tests if test not in later)
        for result in [] if job.is_unchanged else collected.uncollected:
            self._settle(job, result)
        if not collected.uncollected and not self._runs_again(job):
            self.progress.complaints += complaints

    def _feed(self, worker: WorkerHandle) -> None:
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
        return self.one_device and job.needs_all_devices

    def _settle(self, job: Job, result: Result) -> None:
        """Record a result, unless it may be another when the test sees more devices."""
        skipped = result.outcome in (outcomes.SKIPPED, outcomes.CUDA_GUARD)
        failed = result.outcome == outcomes.FAILED
        fatal = result.message.startswith(outcomes.FATAL)
        if self.one_device and (skipped or failed) and not fatal:
            blamed = devices.blames_device_count(result.message, skipped=skipped)
            job.needs_all_devices |= blamed
            if blamed or (job.needs_all_devices and (skipped or not result.test)):
                return
        if self.simulated < result.devices_wanted <= self.pool.most_devices:
            job.devices_wanted[result.test] = result.devices_wanted
        elif result.test not in job.settled:
            job.settled.add(result.test)
            job.tests_that_ran += result.outcome in (*outcomes.PASSES, outcomes.FAILED)
            self.progress.record(result)

    def _fail(self, job: Job, test: str, message: str, worker: WorkerHandle | None = None) -> None:
        blank = Result(job.path, test, "", place=self.pool.place)
        rerun = self.rerun.of(job.path if test == AT_EXIT else blank.id)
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

    def _record_death(self, worker: WorkerHandle, cause: str) -> None:
        job = worker.job
        if (worker.held or worker.tests is None) and self.pool.forks.explains_failure_of(worker):
            return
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

    def _dismiss(self, worker: WorkerHandle) -> None:
        worker.kill()
        self.workers = {slot: each for slot, each in self.workers.items() if each is not worker}
        sessions = {each.pid: each.scratch for each in self.workers.values() if each.pid}
        processes.kill_strays({**sessions, self.servers.session: ""})
        job = worker.job
        job.running_seconds = 0.0
        if job.queue is None:  # its fork did not fit
            self.waiting.appendleft(job)
            return
        job.queue.extendleft(reversed(worker.held))
        busy = self._on(job)
        if job.queue and all(each.told_to_end for each in busy):
            if job not in self.waiting:
                self.waiting.appendleft(job)
        elif not job.queue and not (busy or self._runs_again(job) or job.devices_wanted):
            job.done = True
            self.progress.file_done(job.path)
