"""Inductor, HCCL and the runtime patches for them. Each file of cases has processes to itself."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from pairs import IS_DEFAULT, needs_triton, on_default_pair

COMPILE, TRITON, HCCL = (
    Path(__file__).with_name(f"{name}_cases.py") for name in ("compile", "triton", "hccl")
)
PATCHES = """inductor-dropout dropout-gradient dtensor-rng-op inductor-helpers distributed-helpers
    sharded-tensor-test-base fsdp-test-base fake-process-group threaded-process-group"""
# Ported tests import transfer_to_npu before torch_npu._inductor. This is the other order.
INDUCTOR_FIRST = "from porter.simulator.start import start; start(); import torch_npu._inductor"
CASE_FOR_BOTH_ORDERS = "test_the_cpu_still_compiles_beside_the_npu"
# The rest of that file is about the fallback, or compiles nothing.
FOR_BOTH_BACKENDS = ("dropout", "dtensor_rng", "inductor_helpers", "trains_as", "are_not_simulated")


def cases(file):
    return re.findall(r"^def (test_\w+)", file.read_text(), re.MULTILINE)


class Run:
    def __init__(self, folder, file, *options, first="", **environment):
        code = f"{first}\nimport porter.runtime.npu_support, pytest; pytest.main()"
        options = ["-vv", "-rA", "--tb=short", "--show-capture=no", "--noconftest", *options]
        self.log = folder / f"rank{environment.get('RANK', '')}.log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-c", code, file, "-p", "no:cacheprovider", *options],
                env={
                    **os.environ,
                    "PORTER_DEVICE": "sim",
                    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
                    **environment,
                },
                cwd=folder,
                stdout=log,
                stderr=log,
            )

    def expect(self, outcome, case):
        code = self.process.wait()
        output = self.log.read_text()
        if f"::{case} SKIPPED" in output:
            reasons = re.findall(r"^SKIPPED \S+ \S+ (.*)", output, re.MULTILINE)
            assert all(re.match("this (torch|triton-ascend) has", each) for each in reasons), output
            pytest.skip("the case is for another release of torch or of triton-ascend")
        outcomes = set(re.findall(rf"^([A-Z]+) \S+::{case}\b", output, re.MULTILINE))
        assert (code, outcomes) == (0, {outcome}), output


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return {"TORCHINDUCTOR_CACHE_DIR": str(tmp_path_factory.mktemp("inductor"))}


@pytest.fixture(scope="module")
def patched(tmp_path_factory, cache):
    return Run(tmp_path_factory.mktemp("patched"), COMPILE, **cache)


@pytest.fixture(scope="module")
def unpatched(tmp_path_factory, cache):
    folder = tmp_path_factory.mktemp("unpatched")
    chosen = f"fixed or {CASE_FOR_BOTH_ORDERS}" if IS_DEFAULT else CASE_FOR_BOTH_ORDERS
    return Run(
        folder, COMPILE, "-k", chosen, first=INDUCTOR_FIRST, PORTER_PATCHES_OFF=PATCHES, **cache
    )


@pytest.fixture(scope="module")
def own_backend(tmp_path_factory, cache):
    chosen = " or ".join([TRITON.name, *FOR_BOTH_BACKENDS])
    folder = tmp_path_factory.mktemp("triton")
    return Run(folder, COMPILE, TRITON, "-k", chosen, PORTER_SIM_TRITON="on", **cache)


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    shared = {"STORE": str(folder / "store"), "TMPDIR": str(folder)}
    return [Run(folder, HCCL, RANK=rank, **shared) for rank in "01"]


@pytest.mark.parametrize("case", cases(COMPILE))
def test_holds_with_the_patches(patched, case):
    patched.expect("PASSED", case)


@needs_triton
@pytest.mark.parametrize(
    "case", [*cases(TRITON), *(c for c in cases(COMPILE) if any(w in c for w in FOR_BOTH_BACKENDS))]
)
def test_holds_on_torch_npus_own_backend(own_backend, case):
    own_backend.expect("PASSED", case)


@on_default_pair
@pytest.mark.parametrize("case", [case for case in cases(COMPILE) if "fixed" in case])
def test_fails_without_them(unpatched, case):
    unpatched.expect("FAILED", case)


def test_inductor_can_be_imported_before_transfer_to_npu(unpatched):
    unpatched.expect("PASSED", CASE_FOR_BOTH_ORDERS)


@pytest.mark.parametrize("case", cases(HCCL))
def test_on_two_ranks(ranks, case):
    for rank in ranks:
        rank.expect("PASSED", case)


def test_the_ranks_leave_no_files_behind(ranks):
    assert [rank.process.wait() for rank in ranks] == [0, 0]
    assert not list(ranks[0].log.parent.glob("porter-hccl-*"))
