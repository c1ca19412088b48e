"""Ranks are forked unless they could tell, and a test gets the devices that it asks for."""

import os
import sys

import psutil
import pytest
from conftest import Project
from runner_kit import by_name, generate

from porter.results.outcomes import Result
from porter.runner.pool import rank_check, time_left
from porter.runner.pool.jobs import Job
from porter.runner.session import too_few_devices

# A rank that fits writes no line to `imports`, because it has the server's torch.
COUNTER = '''"""Counts."""
import os
AFTER = "torch"
def probe():
    os.environ.get("NCCL_READ_EARLY")
    is_rank = "PORTER_WORKER" in os.environ
    open("imports", "a").write((os.environ["PYTEST_CURRENT_TEST"] if is_rank else "server") + "\\n")
def fix(): pass
'''
PROCESSES = """
    PREAMBLE
    import atexit, os, random, signal, sys, time
    from unittest import mock
    import numpy, torch, torch.multiprocessing as mp
    from torch.testing._internal import common_distributed, common_utils

    IMPORTED_BY, WORLD_SIZE = os.getpid(), os.environ.get("WORLD_SIZE")
    SPAWN = mp.get_context("spawn")
    kept_open = []

    def start(target, *arguments):
        process = SPAWN.Process(target=target, args=arguments)
        process.start()
        return process

    def exit_code(process):
        process.join()
        return process.exitcode

    def describe(rank, queue):
        assert IMPORTED_BY == os.getpid() and not torch.npu.is_initialized()
        numbers = random.random(), numpy.random.rand(), torch.rand(1).item()
        queue.put((os.getppid(), WORLD_SIZE, numbers, torch.ones(2, device="npu").sum().item()))

    def test_forked():
        torch.ones(1)
        with mock.patch.dict(os.environ, WORLD_SIZE="2"):
            mp.spawn(describe, (queue := SPAWN.SimpleQueue(),), nprocs=2)
        first, second = queue.get(), queue.get()
        assert first[:2] == second[:2] == (os.getpid(), "2") and first[3] == 2
        are_seeded = not hasattr(common_utils, "parse_cmd_line_args")
        assert [a == b for a, b in zip(first[2], second[2])] == [are_seeded] * 3

    def end(code):
        atexit.register(lambda: kept_open[0].write("at exit"))
        kept_open.append(open("left-open", "w"))
        sys.exit(code)

    def sleep():
        open("pids", "a").write(f"{os.getpid()} ")
        time.sleep(600)

    def complain():
        print("said by the rank")
        os.abort()

    def test_exit_codes():
        assert exit_code(start(end, 7)) == 7 and open("left-open").read() == "at exit"
        (sleeper := start(sleep)).terminate()
        assert exit_code(sleeper) == -signal.SIGTERM

    def test_crash(): assert exit_code(start(complain)) == 0
    def test_leaves_a_rank_and_crashes():
        start(sleep)
        while not os.path.exists("pids"): time.sleep(0.01)
        os._exit(3)

    def count(): sys.exit(torch.npu.device_count())

    def test_other_variable():
        with mock.patch.dict(os.environ, ASCEND_RT_VISIBLE_DEVICES="1"):
            assert exit_code(start(count)) == 1

    def test_what_does_not_fit():
        from porter.runner.pool.rank_check import RankCheck, spawn
        check, own = RankCheck(__file__), SPAWN.Process(target=count)
        def fits(process=own): return check.fits(process, spawn.get_command_line(pipe_handle=9))
        assert fits() and not fits(SPAWN.Process(target=os.getcwd))
        for name, expected in [("NCCL_READ_LATE", True), ("NCCL_READ_EARLY", False)]:
            with mock.patch.dict(os.environ, {name: "1"}):
                assert fits() == expected
        os.putenv("UNKNOWN", "1")
        assert not fits()
        os.unsetenv("UNKNOWN")
        before = os.umask(0o111)
        assert not fits()
        os.umask(before)
        assert fits()
    """
HARNESS = """
    PREAMBLE
    import sys, unittest, torch, torch.distributed as dist
    from torch.testing._internal.common_distributed import MultiProcessTestCase

    class Ranks(MultiProcessTestCase):
        world_size = 2

        def setUp(self):
            super().setUp()
            self._spawn_processes()

        def join(self, backend, device):
            torch.npu.set_device(device)
            store = dist.FileStore(self.file_name, size := self.world_size)
            dist.init_process_group(backend, store=store, rank=self.rank, world_size=size)

    class TestTwo(Ranks):
        def test_skipped_in_a_rank(self): raise unittest.SkipTest("torch_npu lacks a thing")
        def test_fails_in_a_rank(self): assert self.rank == 0, "the second rank's fault"

        def test_carried_through_the_host(self):
            self.join("gloo", 0)
            model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1).npu())
            model(torch.full((1,), 2.0 + 2 * self.rank, device="npu")).backward()
            assert model.module.weight.grad.item() == 3
            parts = [torch.zeros(1, device="npu") for _ in range(2)]
            dist.all_gather(parts, torch.full((1,), self.rank + 1.0, device="npu"))
            dist.all_reduce(on_host := torch.ones(1))
            assert [part.item() for part in parts] == [1, 2] and on_host.item() == 2

        def test_of_gloo_itself(self):
            self.join("gloo", 0)
            dist.all_reduce(torch.ones(1, device="npu"))

    class TestMore(Ranks):
        world_size = 3

        def sum_of_all(self, device):
            self.join("hccl", device)
            dist.all_reduce(x := torch.ones(1, device="npu"))
            assert (x.item(), torch.npu.device_count()) == (3, 4)

        @npu_support.skip_if_lt_x_npu(3)
        def test_guarded(self): self.sum_of_all(self.rank)
        def test_unguarded(self): self.sum_of_all(self.rank)
        def test_sharing(self): self.sum_of_all(self.rank % torch.npu.device_count())

        @npu_support.skip_if_lt_x_npu(32)
        def test_too_many(self): pass
    """

GETENV_SPY = r"""
#include <dlfcn.h>
#include <stdio.h>
extern "C" char* getenv(const char* name) {
  dprintf(1, "\ngetenv %s\n", name);
  return ((char* (*)(const char*))dlsym(RTLD_NEXT, "getenv"))(name);
}
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("ranks"))
    generate(project, {"test_processes.py": PROCESSES, "test_harness.py": HARNESS})
    (project.root / "runtime_patches").mkdir()
    (project.root / "runtime_patches/counter.py").write_text(COUNTER)
    project.porter("test", "--porter-device", "sim", code=1)
    return project


def test_a_forked_rank_behaves_as_a_spawned_one(project):
    found = by_name(project)
    assert found["test_forked"].outcome == "passed", found["test_forked"].detail
    for name in ("test_exit_codes", "test_other_variable", "test_what_does_not_fit"):
        assert found[name].outcome == "passed-off-device", found[name].detail
    assert "said by the rank" in found["test_crash"].output
    assert "the second rank's fault" in found["test_fails_in_a_rank"].detail


def test_only_a_rank_that_does_not_fit_imports_torch(project):
    importers = (project.root / "imports").read_text().splitlines()
    names = [line.rpartition("::")[2] for line in importers]
    assert sorted(names) == ["server", "server", "test_other_variable (call)"]  # 2 and 4 devices


def test_no_native_library_has_read_a_variable_that_may_change(project, tmp_path):
    (source := tmp_path / "spy.cpp").write_text(GETENV_SPY)
    project.run("g++", "-shared", "-fPIC", source, "-o", spy := tmp_path / "spy.so")
    imports = "import torch.testing._internal.common_fsdp"
    script = f"from porter.runtime import layer; layer.activate(); {imports}"
    environment = {**os.environ, "LD_PRELOAD": str(spy), "PORTER_DEVICE": "sim"}
    lines = project.run(sys.executable, "-c", script, env=environment, cwd=tmp_path).splitlines()
    read = {line.removeprefix("getenv ") for line in lines if line.startswith("getenv ")}
    assert "HCCL_EXEC_TIMEOUT" in read
    assert not set(filter(rank_check.READ_LATER.fullmatch, read))


def test_no_rank_is_left_behind(project):
    pids = [int(pid) for pid in (project.root / "pids").read_text().split()]
    assert pids and not any(map(psutil.pid_exists, pids))
    assert not [p for p in psutil.process_iter(["cwd"]) if p.info["cwd"] == str(project.root)]


def test_a_ranks_reason_for_a_skip_is_kept(project):
    result = by_name(project)["test_skipped_in_a_rank"]
    assert (result.outcome, result.message) == ("skipped-missing-api", "torch_npu lacks a thing")


def test_gloo_carries_tensors_but_is_not_said_to_work(project):
    carried, own = map(
        by_name(project).get, ["test_carried_through_the_host", "test_of_gloo_itself"]
    )
    assert (carried.outcome, carried.patches) == ("passed", ("gloo-device-tensors",)), (
        carried.detail
    )
    assert own.message == "torch_npu lacks gloo for NPU tensors"


def test_a_test_gets_more_devices_or_is_not_simulated(project):
    found = by_name(project)
    for name in ("test_guarded", "test_unguarded", "test_sharing"):
        assert found[name].outcome == "passed", found[name].detail
    assert found["test_too_many"].outcome == "not-simulated"
    assert "at least 32 NPUs" in found["test_too_many"].message


def test_a_number_of_devices_that_the_user_chose_stays(project):
    environment = {**os.environ, "PORTER_SIM_DEVICES": "2"}
    other = Project(project.root.parent / "other")
    source = "PREAMBLE\n@npu_support.skip_if_lt_x_npu(4)\ndef test_four(): pass\n"
    generate(other, {"test_a.py": source})
    other.porter("test", "--porter-device", "sim", env=environment)
    assert by_name(other)["test_four"].outcome == "not-simulated"


@pytest.mark.parametrize(
    ("reason", "wanted"),
    [
        ("requires at least 4 NPUs", 4),
        ("Need at least 8 CUDA devices", 8),
        ("requires 4 GPUs, found 2", 4),
        ("HCCL test requires 3+ GPUs", 3),
        ("needs four or more GPUs", 4),
        ("device_count() < 4", 4),
        ("Not enough accelerator devices", 3),
        ("HCCL test requires 2+ GPUs", 0),
        ("only one GPU detected", 0),
        ("Not enough device memory", 0),
        ("needs an H100 GPU", 0),
        ("requires an SM 90 device", 0),
        ("requires a 24 GB GPU", 0),
        ("needs CUDA 12 GPUs", 0),
        ("fails on 8 GPUs", 0),
    ],
)
def test_how_many_devices_a_skip_asks_for(reason, wanted):
    assert too_few_devices.by_skip(reason, 2) == wanted


@pytest.mark.parametrize(("device", "wanted"), [(2, 3), (7, 8), (99, 0)])
def test_how_many_devices_a_failure_asks_for(device, wanted):
    message = f"Invalid device id {device}, the valid range is [0, 2)."
    assert too_few_devices.by_failure(Result("a", "b", "failed", message), 2) == wanted


def test_the_time_left_comes_only_from_measured_times(tmp_path):
    def job(tests=0, ended=0, ran=0, seconds=0.0, **others):
        names = [str(number) for number in range(tests)]
        chosen, settled = set(names) or None, set(names[:ended])
        counts = {"tests_that_ran": ran, "test_seconds": seconds}
        return Job(tmp_path, "a", chosen=chosen, settled=settled, **counts, **others)

    large_and_quick = job(1000, 1000, 1000, 10, done=True, expected_seconds=100)
    slow = job(100, 20, 2, 30)  # 18 of its tests were skipped
    assert time_left.in_words([large_and_quick, job()], 10) == ""
    assert time_left.in_words([large_and_quick, slow], 40) == "about 20 min left"
    assert time_left.in_words([large_and_quick, slow], 20) == "about 10 min left"  # two workers
    assert time_left.in_words([slow, job()], 30) == "at least 20 min left"
    timed = job(is_timed=True, expected_seconds=600)
    assert time_left.in_words([slow, timed], 30) == "about 30 min left"
