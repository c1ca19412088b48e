"""`PORTER_DEVICE=npu` over the stand-in CANN. Each process is dear, so each run shows much."""

import json
import os
import socket
from types import SimpleNamespace

import pytest
from conftest import Project
from hardware_kit import MARKS, Machine
from runner_kit import by_name, generate, outcomes

from porter.results import junit
from porter.runtime import hccl_resources
from porter.runtime.chip import Chip

GENERIC = """
    PREAMBLE
    import torch
    from torch.testing._internal.common_utils import TestCase
    from torch.testing._internal.common_device_type import instantiate_device_type_tests

    class TestX(TestCase):
        def test_a_trivial(self, device):
            assert torch.npu.current_stream() != torch.npu.default_stream()
            torch.ones(2, device=device)

        def test_b_leak_check(self, device):
            with self.assertLeaksNoCudaTensors():
                torch.ones(2, device=device)

        def test_c_two_devices(self, device):
            torch.ones(2, device="npu:5")
            torch.npu.set_stream(torch.npu.Stream(5))
            torch.npu.set_device(0)

        def test_d_streams_are_restored(self, device):
            assert torch.npu.current_stream(5) == torch.npu.default_stream(5)

    instantiate_device_type_tests(TestX, globals(), only_for="npu")
    """
ANOTHER_DEVICE = """
    PREAMBLE
    import torch

    def test_only_the_third():
        torch.npu.set_device(3)
        torch.ones(2, device="npu")
    """
FORKING = """
    PREAMBLE
    import multiprocessing, torch
    from conftest import mark
    from torch.testing._internal import common_distributed, common_modules, common_nn

    def use_the_device():
        mark("forked child")
        torch.ones(2, device="npu:2")

    def test_forks():
        assert npu_support.TEST_NPU_BF16 and torch.cuda.is_available()
        mark("fork")
        child = multiprocessing.get_context("fork").Process(target=use_the_device)
        child.start()
        child.join()
        assert child.exitcode == 0

    @npu_support.requires_npu_memory(1 << 50)
    def test_needs_too_much(): pass
    """
FALLBACKS = """
    PREAMBLE
    import sys, torch

    def values(): return torch.arange(3.0, device="npu")
    def index(): return torch.tensor([0, 0, 1], device="npu")

    def test_no_kernel(): torch.poisson(values())
    def test_silent():
        assert values().scatter_reduce(0, index(), values(), "amax").tolist() == [1, 2, 2]
    def test_silent_again(): torch.ops.aten.scatter_reduce(values(), 0, index(), values(), "amin")

    def test_own_copies():
        x = values().requires_grad_()
        x.cpu().sum().backward()
        assert x.grad.tolist() == [1, 1, 1] and x.to("npu") is x
        with torch.inference_mode():
            values().cpu()
        assert torch.compile(lambda x: x.cpu() + 1, backend="aot_eager", fullgraph=True)(x)[0] == 1

    def test_warned():
        words = "Warning: kernel [polar.out] is not supported by NPU currently. "
        print(words + "Now this kernel is running on CPU.", file=sys.stderr)
    """
LATE_FAULT = """
    PREAMBLE
    import ctypes, torch

    def test_faults_late():
        with torch.npu.stream(stream := torch.npu.Stream()):
            torch.ones(2, device="npu")
        ctypes.CDLL("libascendcl.so").porter_fail_later(ctypes.c_void_p(stream.npu_stream))

    def test_after_the_fault(): torch.npu.synchronize(torch.ones(2, device="npu").device)
    """
RANKS = """
    PREAMBLE
    import json, os, signal, torch, torch.distributed as dist

    def be_a_rank():
        dist.init_process_group("hccl", store=dist.HashStore(), rank=0, world_size=1)
        dist.destroy_process_group()

    def test_rank_1_is_killed():
        be_a_rank()
        os.kill(os.getpid(), signal.SIGKILL)

    def test_rank_2_is_next():
        be_a_rank()
        json.dump(dict(os.environ), open("environment.json", "w"))
    """
LATER_RANK = RANKS.partition("def test_")[0] + "def test_rank_3_is_later(): be_a_rank()\n"
SHORT_WAIT = """
    import types
    from porter.runtime import hccl_resources

    def sleep(seconds):
        with open(os.environ["PORTER_SIM_CALLS"], "a") as calls:
            calls.write(f"{os.getpid()}\\tslept {seconds}\\t-1\\n")

    hccl_resources.time = types.SimpleNamespace(sleep=sleep)
    """


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("hardware"))
    files = {"generic": GENERIC, "another": ANOTHER_DEVICE, "forking": FORKING, "ranks": RANKS}
    files |= {"fallbacks": FALLBACKS, "late": LATE_FAULT, "later_rank": LATER_RANK}
    generate(project, {f"test_{name}.py": source for name, source in files.items()})
    generate(project, {"conftest.py": MARKS})
    machine = Machine(project, SHORT_WAIT)
    machine.output = machine.porter_test(code=1)
    return machine


def test_only_the_planted_faults_fail(run):
    failed = {name for name, outcome in outcomes(run.project).items() if outcome == "failed"}
    assert failed == {"test_faults_late", "test_rank_1_is_killed"}, run.output
    assert "8 NPUs (hardware" in run.output and "Ascend910B1" in run.output
    assert not {"forking", "cpu-fallback-watch"} & set(facts(run.project))


def facts(project):
    return junit.read_run(project.root / ".porter/results.xml").facts


def test_a_test_opens_only_the_devices_that_it_uses(run):
    opened = run.opened_by_mark()
    assert opened.pop("test_a_trivial_npu") == [0]
    assert opened.pop("test_c_two_devices_npu") == [5]
    assert opened.pop("test_only_the_third") == [3]
    assert opened.pop("forked child") == [2]
    assert not {"no mark", "set-up", "fork"} & set(opened)  # imports, and porter's own work
    assert {device for devices in opened.values() for device in devices} == {0}


def test_nothing_starts_the_runtime_before_a_test_asks_for_it(run):
    """So neither the servers nor a test that forks have CANN's threads."""
    calls = run.calls()
    before_a_test, in_a_test = {}, set()
    for call in calls:
        if call.name.startswith("mark "):
            in_a_test.add(call.pid)
        elif call.pid not in in_a_test:
            before_a_test.setdefault(call.pid, set()).add(call.name)
    # One process asks for the chip, and does nothing else.
    assert list(before_a_test.values()) == [{"aclrtGetSocName"}]
    assert not before_a_test.keys() & in_a_test
    fork = next(at for at, call in enumerate(calls) if call.name == "mark fork")
    earlier = [call.name for call in calls[:fork] if call.pid == calls[fork].pid]
    assert earlier == ["mark set-up", "mark test_forks"]
    assert outcomes(run.project)["test_needs_too_much"] == "skipped"


def test_a_kernel_that_works_on_the_cpu_is_shown_apart(run):
    found = by_name(run.project)
    assert {name: result.fallbacks for name, result in found.items() if result.fallbacks} == {
        "test_no_kernel": ("aten::poisson",),
        "test_silent": ("aten::scatter_reduce",),
        "test_silent_again": ("aten::scatter_reduce",),
        "test_warned": ("aten::polar",),
    }
    assert found["test_silent"].outcome == "passed-with-cpu-fallback"


def test_a_late_fault_on_another_stream_is_blamed_on_its_own_test(run):
    found = by_name(run.project)
    assert found["test_faults_late"].message.startswith("The device was left poisoned: waiting")
    assert found["test_after_the_fault"].outcome == "passed"


def test_only_the_rank_after_a_killed_one_waits(run):
    names = [call.name for call in run.calls() if call.name.startswith(("mark test_rank", "slept"))]
    assert names == [
        *("mark test_rank_1_is_killed", "mark test_rank_2_is_next", "slept 10"),
        "mark test_rank_3_is_later",
    ]


def test_a_run_has_hccl_ports_of_its_own(run):
    environment = json.loads((run.project.root / "environment.json").read_text())
    assert int(environment["HCCL_IF_BASE_PORT"]) > 61000
    assert environment["HCCL_NPU_SOCKET_PORT_RANGE"] == "auto"


def test_ports_are_neither_shared_nor_taken_from_the_user(monkeypatch):
    def chosen(chip="Ascend910B1", **environment):
        monkeypatch.setattr(hccl_resources, "os", SimpleNamespace(environ=environment))
        monkeypatch.setattr(hccl_resources.chip, "of_this_machine", lambda: Chip(chip, True))
        hccl_resources.choose_ports()
        return environment

    monkeypatch.setattr(hccl_resources, "_claims", [])
    first, second = (int(chosen()["HCCL_IF_BASE_PORT"]) for _ in range(2))
    assert abs(first - second) >= 32
    os.close(hccl_resources._claims.pop(0))
    with socket.socket() as other_program:
        other_program.bind(("127.0.0.1", first + 31))
        assert int(chosen()["HCCL_IF_BASE_PORT"]) not in (first, second)
    for own in ({"HCCL_IF_BASE_PORT": "50000"}, {"HCCL_HOST_SOCKET_PORT_RANGE": "auto"}):
        own["HCCL_NPU_SOCKET_PORT_RANGE"] = "17000-17100"
        assert chosen(**own) == own
    assert "HCCL_NPU_SOCKET_PORT_RANGE" not in chosen("Ascend910ProB")
    for claim in hccl_resources._claims:
        os.close(claim)


BROKEN_FORKS_AND_STACKS = """
    import sys
    from porter.runtime import cpu_fallback

    def fail():
        raise RuntimeError("the runtime's threads are gone")

    def break_torch_npu():
        if "torch_npu" in sys.modules:
            sys.modules["torch_npu"]._C._npu_init = fail

    os.register_at_fork(after_in_child=break_torch_npu)
    cpu_fallback._FALLBACK_SYMBOL = "_ZN2at6native12some_new_name"
    """


def test_broken_forks_and_a_blind_watch_are_reported(project):
    """It also shows that importing opens no device on a CANN that opens one as it starts."""
    source = """
        PREAMBLE
        import torch

        def test_off_the_device(): pass
        def test_on_the_device(): torch.ones(2, device="npu")
        def test_own_error(): raise RuntimeError("its own")
        """
    generate(project, {"test_a.py": source, "conftest.py": MARKS})
    machine = Machine(project, BROKEN_FORKS_AND_STACKS, PORTER_SIM_CANN="8.2.RC1")
    output = machine.porter_test(code=1)
    assert outcomes(project) == {
        "test_off_the_device": "passed-off-device",
        "test_on_the_device": "passed",
        "test_own_error": "failed",
    }
    assert "the runtime's threads are gone" in facts(project)["forking"]
    assert facts(project)["cpu-fallback-watch"].startswith("not working")
    assert "cpu fallback watch: not working" in output.partition("FAILED")[0]
    assert machine.opened_by_mark() == {"test_on_the_device": [0]}


def test_a_compile_worker_loads_its_kernel(project):
    """The pool is started as torch_npu starts it. A kernel's module imports torch_npu, and asks
    for the device.
    """
    kernel = """
        import os, sys
        was_kept_out = "torch_npu" not in sys.modules
        import torch, torch_npu
        size = torch.npu.get_device_properties(0).total_memory
        has_patches = "torch_npu.contrib.transfer_to_npu" in sys.modules
        """
    generate(project, {"kernel.py": kernel})
    script = f"""
        import os, subprocess, sys
        from porter.import_hooks import after_import

        def show():  # with triton, older releases of torch start the pool in this import
            print("early pool:", os.environ.get("TORCH_WARM_POOL") != "0")

        after_import("torch._inductor.async_compile", show)
        from porter.runtime import npu_support
        assert "TORCH_WARM_POOL" not in os.environ
        from torch._inductor.compile_worker.subproc_pool import SubprocPool

        os.environ["TORCH_DEVICE_BACKEND_AUTOLOAD"] = "0"
        pool = SubprocPool(1)
        os.environ["TORCH_DEVICE_BACKEND_AUTOLOAD"] = "1"
        load = "__import__('runpy').run_path({str(project.generated("kernel.py"))!r})"
        ask = f"[(k['was_kept_out'], k['size'] > 0, k['has_patches']) for k in [{{load}}]]"
        print("worker:", pool.submit(eval, ask).result(300))
        pool.shutdown()

        code = "import os; print('bare child:', os.environ['ASCEND_RT_VISIBLE_DEVICES'])"
        subprocess.run([sys.executable, "-c", code], env={{}})
        """
    machine = Machine(project, ASCEND_RT_VISIBLE_DEVICES="4,5")
    output = machine.python(script)
    assert "worker: [(True, True, False)]" in output
    assert "early pool: False" in output
    assert "bare child: 4,5" in output
    assert len({call.pid for call in machine.calls() if call.name == "aclInit"}) == 1
