"""A large file, whose functions are parsed on demand, is ported as if it were parsed whole."""

import ast
import importlib.util
from pathlib import Path

import pytest
from rule_examples import HARNESS, HEADER, PATH

from porter.analysis import lazy_source
from porter.errors import PorterError
from porter.rewrite.engine import port
from porter.syntax.nodes import Function
from porter.workspace.rule_options import Options

FILLER = "# filler\n" * (lazy_source.SMALL // 9 + 1)
BODIES = '''
ON = SM90OrLater
def tune():
    torch.cuda.tunable.enable()
class TestIt(unittest.TestCase):
    def test_through_a_helper(self):
        first()
        tune()
    def test_through_a_flag(
        self,
    ):
        if ON:
            reached()  # at the end
        # below the code
    async def test_text(self):
        first(); text = """
at the margin
"""
    if True:
\tdef test_tabs(self):
\t\tfirst()
\t\tlast()
'''.replace("    if True:\n", "if True:\n")


def ported_both_ways(source, monkeypatch):
    lazily = port(source, PATH, Options())
    with monkeypatch.context() as patched:
        patched.setattr(lazy_source, "SMALL", len(source))
        assert port(source, PATH, Options()) == lazily
    return lazily


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_values_are_followed_into_functions_that_do_not_say_cuda(newline, monkeypatch):
    source = (HEADER + HARNESS + FILLER + BODIES).replace("\n", newline).encode()
    result = ported_both_ways(source, monkeypatch)
    assert [skip.test for skip in result.skips] == ["TestIt::test_through_a_helper"]
    assert [each.test for each in result.references if each.decides] == [
        "TestIt::test_through_a_flag"
    ]


def test_the_completed_tree_is_the_whole_tree():
    code = (FILLER + BODIES).encode()
    source = lazy_source.LazySource(code)
    whole = ast.dump(ast.parse(code), include_attributes=True)
    assert ast.dump(source.tree, include_attributes=True) != whole
    for node in [node for node in ast.walk(source.tree) if isinstance(node, Function)]:
        source.parse_body(node)
    assert ast.dump(source.tree, include_attributes=True) == whole


def test_large_files_of_torch_s_harness(monkeypatch):
    folder = Path(importlib.util.find_spec("torch").origin).parent / "testing" / "_internal"
    for name in ("common_utils", "common_device_type", "common_distributed", "common_fsdp"):
        assert ported_both_ways((folder / f"{name}.py").read_bytes(), monkeypatch).references


@pytest.mark.parametrize("use", ["x.cuda()", "ON"])
def test_a_syntax_error_in_a_function_that_matters_is_refused_with_its_line(use):
    code = f"{HARNESS}{FILLER}ON = SM90OrLater\ndef test_it():\n    {use}\n    x = = 1\n"
    with pytest.raises(PorterError, match=rf":{code.count(chr(10))} does not parse"):
        port(code.encode(), PATH, Options())
