"""Says which runtime patch does the job of each hunk of a patch for torch itself.

A hunk is recognised by its file, and by a name in its changed lines.
"""

import os
import re
from collections import defaultdict
from typing import NamedTuple

from porter.importing.patch_reader import FilePatch, PatchHunk
from porter.patching.hunk_matching import DEFINITION
from porter.workspace.layout import Workspace

OWN_FOLDER = "runtime_patches"
_HARNESS = "testing/_internal"


class Replacement(NamedTuple):
    file: str  # under torch/
    names: str  # the hunk changes a line that has one of these
    by: str


RUNTIME_PATCHES = (
    Replacement("_inductor/codecache.py", "gcnArchName", "capability"),
    Replacement("_inductor/graph.py", "graphsafe_run_with_rng_state", "inductor-graphsafe-rng"),
    Replacement("_inductor/utils.py", "GPU_TYPES", "inductor-import-order"),
    Replacement("cuda/__init__.py", "is_bf16_supported", "tf32-query"),
    Replacement("utils/_triton.py", "get_device_capability get_device_properties", "capability"),
    Replacement("utils/benchmark/utils/compile.py", "get_device_capability", "capability"),
    Replacement(f"{_HARNESS}/common_cuda.py", "get_device_capability", "capability"),
    Replacement(f"{_HARNESS}/common_device_type.py", "only_for except_for", "device-type-tests"),
    Replacement(
        f"{_HARNESS}/common_device_type.py", "mem_get_info _has_sufficient_memory", "large-tensors"
    ),
    Replacement(f"{_HARNESS}/common_device_type.py", "onlyNPU", "only-npu"),
    Replacement(f"{_HARNESS}/common_device_type.py", "get_all_device_types", "all-device-types"),
    Replacement(f"{_HARNESS}/common_distributed.py", "get_device_capability", "capability"),
    Replacement(f"{_HARNESS}/common_distributed.py", "hccl", "distributed-helpers"),
    Replacement(f"{_HARNESS}/common_fsdp.py", "DEVICE_TYPE", "fsdp-test-base"),
    Replacement(f"{_HARNESS}/common_methods_invocations.py", "onlyCUDA onlyPRIVATEUSE1", "opinfo"),
    Replacement(f"{_HARNESS}/common_nn.py", "test_npu to_npu", "nn-module-tests"),
    Replacement(f"{_HARNESS}/common_utils.py", "TEST_NPU to_npu", "npu-harness-names"),
    Replacement(f"{_HARNESS}/common_utils.py", "_npu_setStream", "leak-and-stream-checks"),
    Replacement(
        f"{_HARNESS}/distributed/fake_pg.py", "register_backend devices", "fake-process-group"
    ),
    Replacement(f"{_HARNESS}/inductor_utils.py", "HAS_GPU", "inductor-helpers"),
    Replacement(f"{_HARNESS}/jit_utils.py", "_cuda_getCompiledVersion", "cuda-internals"),
    Replacement(f"{_HARNESS}/optests/autograd_registration.py", "all_device_types", "opcheck"),
)
# Hunks that need no runtime patch.
OTHER_MEANS = (
    Replacement("distributed/checkpoint/filesystem.py", "device_type", "transfer_to_npu does this"),
    Replacement(f"{_HARNESS}/common_device_type.py", "dtypesIfCUDA", "the rules do this"),
    Replacement(
        f"{_HARNESS}/common_utils.py",
        "TERMINATION",
        "`porter test` checks the device after each test",
    ),
    Replacement(
        f"{_HARNESS}/common_utils.py",
        "enforceNonDefaultStream",
        "not replaced; porter still moves a test off the default stream, on its own device only",
    ),
    Replacement(
        f"{_HARNESS}/common_methods_invocations.py",
        "DecorateInfo",
        "skips belong in known_failures.txt",
    ),
)


def replacement_of(file: FilePatch, workspace: Workspace) -> tuple[str, list[str]]:
    """The end of a sentence about the whole patch, and notes on what is left of it."""
    by_hunk = {hunk.number: _find(RUNTIME_PATCHES, file.path, hunk) for hunk in file.hunks}
    names = list(dict.fromkeys(name for found in by_hunk.values() for name in found))
    left = [hunk for hunk in file.hunks if not by_hunk[hunk.number]]
    if not names:
        result = "no runtime patch replaces it"
    else:
        subject = (
            f"patches {', '.join(names)} replace" if names[1:] else f"patch {names[0]} replaces"
        )
        part = f"{len(by_hunk) - len(left)} of its {len(by_hunk)} hunks" if left else "it"
        result = f"the runtime {subject} {part}"

    by_advice = defaultdict(list)
    for hunk in left:
        advice = _find(OTHER_MEANS, file.path, hunk) or [_own_patch_advice(file.path, workspace)]
        by_advice[advice[0]].append(str(hunk.number))
    notes = [
        f"{'lines' if numbers[1:] else 'line'} {', '.join(numbers)}: {advice}"
        for advice, numbers in by_advice.items()
    ]
    return result, notes


def _find(rows: tuple[Replacement, ...], path: str, hunk: PatchHunk) -> list[str]:
    rows = tuple(row for row in rows if path == f"torch/{row.file}")
    words = _names_in(hunk) if rows else set()
    return [row.by for row in rows if words.intersection(row.names.split())]


def _names_in(hunk: PatchHunk) -> set[str]:
    """The names in its changed lines, and those of the definitions that it shows above them."""
    above = hunk.hunk.before[: hunk.hunk.edits[0].start - hunk.hunk.start]
    defined = [found[1] for found in map(DEFINITION.match, above) if found]
    text = b" ".join([*defined, *(line.text for line in hunk.changed_lines)])
    return set(re.findall(r"\w+", text.decode(errors="replace")))


def _own_patch_advice(path: str, workspace: Workspace) -> str:
    if not path.endswith(".py"):
        return "a runtime patch cannot change this file; keep applying the patch if it is needed"
    module = path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    after = re.compile(rb"""^AFTER *= *["']%b["']""" % re.escape(os.fsencode(module)), re.MULTILINE)
    for own in sorted((workspace.root / OWN_FOLDER).glob("*.py")):
        if after.search(own.read_bytes()):
            return f"not replaced, unless {OWN_FOLDER}/{own.name} does it"
    return f"not replaced; if it is needed, write a runtime patch in {OWN_FOLDER}/"
