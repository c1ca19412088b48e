"""`porter doctor --self-check`, on the hardware path over the stand-in CANN."""

import re

from hardware_kit import Machine

from porter.results.outcomes import Result, Run
from porter.runner import self_check

# The stand-in has no compiler for Ascend's kernels, so inductor generates the CPU's.
INDUCTOR = "from porter.simulator import inductor; inductor.install()"


def test_it_checks_each_part_on_the_devices_that_it_was_given(project):
    machine = Machine(project, INDUCTOR, ASCEND_RT_VISIBLE_DEVICES="4,5")
    output = project.porter("doctor", "--self-check", env=machine.environment)
    parts = re.findall(r"^ok +([\w ]+):", output, re.MULTILINE)
    assert set(parts) == {"two workers", "layer", "forking", "compile", "HCCL"}
    assert output.endswith(f"{len(parts)} ok, 0 failed, 0 not checked.\n")
    assert "2 NPUs (hardware" in output
    assert str(project.root.parent) not in output


def test_only_a_pass_on_the_device_is_ok():
    results = [
        Result("test/layer.py", "test_a", "passed"),
        Result("test/layer.py", "test_b", "passed-off-device"),
        Result("test/forking.py", "test_a_planted_crash_is_seen", "passed"),
        Result("test/compiling.py", "", "").failed("ImportError: x", 'File "/home/u/a.py", line 1'),
        Result("test/distributed/hccl.py", "test_c", "skipped", "only one NPU is visible"),
    ]
    assert self_check.report(Run(results)) == [
        "ok          layer: a",
        "FAILED      layer: b (passed-off-device)",
        "FAILED      forking: a planted crash is seen (passed)",
        "FAILED      compile: the file does not load (failed - ImportError: x)",
        "NOT CHECKED HCCL: c (skipped - only one NPU is visible)",
        "",
        "==== test/compiling.py",
        'File "a.py", line 1',
    ]
