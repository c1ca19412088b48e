import ast
import sysconfig
from pathlib import Path

import pytest

from porter.syntax.outline import outline


def by_ast(body, prefix=""):
    for node in body:
        if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            yield prefix + node.name, node
            if isinstance(node, ast.ClassDef):
                yield from by_ast(node.body, f"{prefix}{node.name}::")
        elif isinstance(node, ast.stmt | ast.ExceptHandler):
            yield from by_ast(ast.iter_child_nodes(node), prefix)


@pytest.mark.parametrize("name", ["typing.py", "argparse.py", "doctest.py", "unittest/mock.py"])
def test_it_agrees_with_ast_on_the_standard_library(name):
    source = Path(sysconfig.get_path("stdlib"), name).read_bytes()
    scopes = list(outline(source).scopes.items())[1:]
    nodes = list(by_ast(ast.parse(source).body))
    assert [found.partition("#")[0] for found, _ in scopes] == [wanted for wanted, _ in nodes]
    for (_, scope), (_, node) in zip(scopes, nodes, strict=True):
        assert scope.start < min(n.lineno for n in [node, *node.decorator_list])
        beyond = source.split(b"\n")[node.end_lineno : scope.end]
        assert scope.end >= node.end_lineno
        assert all(line.strip()[:1] in (b"", b"#") for line in beyond)


def test_strings_comments_and_markers_end_no_test():
    source = b'''\
class A:
    # about b
    @skip(
"x")
    def test_b(self):
        code = """
def not_a_test():
"""
# stray
<<<<<<< ours
        def inner(): pass

    def test_b(self): pass
'''
    assert outline(source).owners == ["A", *["A::test_b"] * 10, "A", "A::test_b#2"]
