import ast
import sysconfig
from pathlib import Path

import pytest

from porter.syntax import tokens
from porter.syntax.outline import outline
from porter.syntax.source import Source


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


@pytest.mark.parametrize(
    "line",
    [
        b"""x = f"{d["("]}" """,
        b"""x = f"{d["#"]} {f"{g("[")}"}" + (\n1)""",
        b"""x = f'{"\'\'\'"}'""",
        b"x = f'{a +\n b}'",
        b"x = 1 + \\\n2",
        b"x = [\n1,\n]",
        b"<<<<<<< hand edit: don't (\n        f(a,\n=======\n        f(b,\n>>>>>>> now\n c)",
    ],
)
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_what_a_test_holds_does_not_hide_the_next_test(line, newline):
    source = b"class A:\n    def test_a(self):\n        %b\n\n    def test_b(self):\n        pass"
    found = outline((source % line.replace(b"<<<<<<<", b"pass\n<<<<<<<")).replace(b"\n", newline))
    assert [scope.name for scope in found.tests] == ["A::test_a", "A::test_b"]
    assert found.owners[-4:] == ["A::test_a", "A", "A::test_b", "A::test_b"]


def test_text_that_is_not_python_has_an_outline():
    assert outline(b'print(f"{ never closed\n').owners == [""]
    assert outline(b"").owners == []


def test_bases_assignments_and_nodes():
    source = Source(b"""\
A, B = 1, 2
call(a=1)
class Base(unittest.TestCase, metaclass=M):
    size: int = 2
    def test_a(self): pass
    def test_b(self): pass
if A:
\tclass Child(Generic[A, B], mod.Base):
\t\t@skip
\t\tdef test_b(self):
\t\t\tclass Local:
\t\t\t\tdef test_c(self): pass
""")
    found = source.outline
    assert found.scopes["Child"].bases == ("Generic", "Base")
    assert [s.name for s in found.methods("Child").values()] == ["Base::test_a", "Child::test_b"]
    assert [(a.owner, *a.names) for a in found.assignments] == [("", "A", "B"), ("Base", "size")]
    assert source.node(found.scopes["Child::test_b"]).decorator_list[0].id == "skip"
    assert found.members("Child::test_b") == []


def test_split_keeps_strings_and_comments_whole():
    assert tokens.split(b'a = f"{b["c"]}" # d e') == [b"a", b"=", b"f", b'"{b["c"]}"', b"# d e"]
