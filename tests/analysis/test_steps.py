"""The statements on the way to the line that is marked `# here`."""

import textwrap

import pytest

from porter.analysis.steps import as_source, definition, steps_to


def steps(body):
    source = "class Test:\n    def test(self, device):\n" + textwrap.indent(body, " " * 8)
    return steps_to(source, source[: source.index("# here")].count("\n") + 1)


@pytest.mark.parametrize(
    ("body", "script"),
    [
        ('"""Words."""\na = 1\nf(a)  # here\nb = 2', "a = 1\nf(a)"),
        ("if a:\n  b()\nelse:\n  c()\n  d()  # here", "c()\nd()"),
        ("try:\n  a()  # here\nfinally:\n  b()", "a()"),
        ("with a() as b:\n  c()\n  d(1,\n    2)  # here", "with a() as b:\n    c()\n    d(1, 2)"),
        ("with a():  # here\n  b()", "with a():\n    b()"),
        (
            "for a in b:\n  if a:\n    c()\n  else:\n    d()  # here\n  e()",
            "for a in b:\n    if not a:\n        d()",
        ),
        ("if a:\n  return\nreturn b()  # here", "b()"),
        ("a = 1\ndef inner():\n  b = 2\n  c()  # here\ninner()", "b = 2\nc()"),
        ("a = 0\ndef f():\n  nonlocal a\nf()  # here", "a = 0\n\ndef f():\n    global a\nf()"),
        ('if a:\n  f("""x\n  y""")  # here', "f('x\\n          y')"),
    ],
)
def test_the_steps_run_at_the_top_of_a_script(body, script):
    assert as_source(steps(body)) == script


@pytest.mark.parametrize(
    ("statement", "kind", "uses", "binds"),
    [
        ("a = b.c.d(e)", "assignment", "b.c e", "a"),
        ("a += 1", "other", "a", "a"),
        ("a[0] = b", "other", "a b", ""),
        ("a = [b for b in c if d]", "assignment", "c d", "a"),
        ("for a in b: c(a)", "other", "b c", "a"),
        ("def f(a): return a + self.b + c", "assignment", "self.b c", "f"),
        ("self.assertTrue(a)", "check", "self.assertTrue a", ""),
        ("with self.assertRaises(A): b()", "check", "self.assertRaises A b", ""),
    ],
)
def test_each_step_names_what_it_uses_and_binds(statement, kind, uses, binds):
    step, _ = steps(f"{statement}\npass  # here")
    assert step.kind == kind
    assert {".".join(filter(None, use)) for use in step.uses} == set(uses.split())
    assert step.binds == set(binds.split())


def test_a_method_keeps_its_strings_and_loses_its_docstring():
    method = '    def f(self):\n        """Words."""\n        return """a\n    b"""\n'
    assert as_source([definition(method)]) == "def f(self):\n    return 'a\\n    b'"
