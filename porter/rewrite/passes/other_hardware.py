"""Finds the files and the tests that are about something which only other hardware has."""

import ast
import re
from collections.abc import Iterable, Iterator

from porter.analysis.call_graph import Unit
from porter.analysis.data_flow import DataFlow
from porter.rewrite.sites.matches import RuleMatch

GPU_FUSER = "TorchScript's GPU fuser"

# Upstream's CI also tells such files by a word in their path, and runs them on their own machines.
_SUBJECTS = {
    "mps": "Apple's MPS",
    "xpu": "Intel's XPU",
    "ck": "AMD's Composable Kernel",
    "cutlass": "NVIDIA's CUTLASS",
    "cutedsl": "NVIDIA's CuTe DSL",
    "nvshmem": "NVIDIA's NVSHMEM",
    "ucc": "the UCC backend",
    "pallas": "JAX's Pallas",
}
_FUSION_CHECK = re.compile(rb"AllFused\b|prim::FusionGroup|TensorExprGroup")


def file_skip(path: str) -> list[str]:
    """The line that skips a whole file of tests, if it needs one. Many such files do not import."""
    if not path.rpartition("/")[2].startswith("test_"):
        return []
    subjects = [_SUBJECTS[word] for word in re.split(r"[/_.]", path) if word in _SUBJECTS]
    return [f'npu_support.skip_file("torch_npu lacks {subject}")' for subject in subjects[:1]]


def gpu_fuser_tests(matches: Iterable[RuleMatch], flow: DataFlow) -> list[Unit]:
    """The tests that use the device, and check that TorchScript has fused their operators."""
    graph = flow.graph
    checks = [graph.at(found.start()) for found in _FUSION_CHECK.finditer(graph.source.data)]
    if not checks:
        return []
    checking = graph.users(filter(None, checks))
    on_device = graph.users(filter(None, _using_the_device(matches, flow)))
    return [unit for unit in checking if unit.is_test and unit in on_device]


def _using_the_device(matches: Iterable[RuleMatch], flow: DataFlow) -> Iterator[Unit | None]:
    graph = flow.graph
    for located, _ in (match for match in matches if match.is_changed and not match.is_prose):
        unit = graph.at(located.start)
        if unit and not unit.is_test and _is_a_default(located.path[-1], unit.node):
            continue  # a test may give its helper the CPU instead
        if not (unit and graph.is_fixture(unit)):
            yield unit
            continue
        # Only some tests of a class read the list of devices that its fixture makes.
        assignments = (node for node in located.path if isinstance(node, ast.Assign))
        for target in (target for node in assignments for target in node.targets):
            for read in flow.reads_of(target, located.path):
                yield graph.at(graph.source.start(read[-1]))


def _is_a_default(value: ast.AST, function: ast.AST) -> bool:
    if not isinstance(function, ast.FunctionDef):
        return False
    return value in (*function.args.defaults, *function.args.kw_defaults)
