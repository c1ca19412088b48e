"""Helpers that let a rule's tests read as tables of examples."""

import textwrap

import pytest

from porter.rewrite.engine import port
from porter.rewrite.passes.preamble import LINES
from porter.workspace.rule_options import Options

PATH = "test/test_example.py"
PREAMBLE = "".join(line + "\n" for line in LINES)
HEADER = """\
import os
import unittest
import torch
import torch.distributed as dist
"""
HARNESS = """\
from torch.testing._internal.common_cuda import TEST_CUDNN, TEST_MULTIGPU, SM80OrLater, SM90OrLater
from torch.testing._internal.common_device_type import dtypesIfCUDA, onlyCUDA, skipCUDAIf
from torch.testing._internal.common_distributed import requires_nccl, skip_if_lt_x_gpu
from torch.testing._internal.common_utils import TEST_CUDA, TEST_CUDA_GRAPH
from torch.testing._internal.inductor_utils import GPU_TYPE, HAS_GPU, requires_gpu
"""


def clean(code):
    return textwrap.dedent(code).strip("\n").rstrip() + "\n"


def run(code, header=HEADER + HARNESS, **options):
    """Port an example. Returns its new text and the port, with the header's references left out."""
    result = port((header + clean(code)).encode(), PATH, Options(**options))
    compile(result.source, PATH, "exec")
    assert port(result.source, PATH, Options(**options)).source == result.source
    text = result.source.decode().replace(PREAMBLE, "", 1)
    assert text.startswith(header)
    own = [each for each in result.references if each.line > header.count("\n")]
    return text[len(header) :], own, result.skips


def changes(rule, *pairs, **options):
    """A test that `rule` turns each `before` into its `after`."""

    @pytest.mark.parametrize(("before", "after"), pairs)
    def test(before, after):
        text, references, _ = run(before, **options)
        assert text == clean(after), text
        assert rule in {each.rule for each in references}

    return test


def leaves(state, *examples, **options):
    """A test that each example stays as it is, with its references in `state` at worst."""

    @pytest.mark.parametrize("code", examples)
    def test(code):
        text, references, _ = run(code, **options)
        assert text == clean(code), text
        assert {each.state for each in references} | {"kept"} == {state, "kept"}, references
        assert references

    return test
