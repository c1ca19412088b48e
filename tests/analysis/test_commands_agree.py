"""One table of inputs, on which `apply`, `check`, `find` and `test` must agree."""

import ast
import json
import re
import textwrap

import pytest

from porter.analysis.conditions import Conditions
from porter.analysis.imports import imported_modules
from porter.checks.edits.clauses import NEVER, clauses
from porter.results import junit
from porter.results.outcomes import MISSING_API, PASSES
from porter.rewrite.engine import port
from porter.runner.pool.devices import needing_several
from porter.syntax.source import Source
from porter.workspace.rule_options import Options

LACKING = "torch.cuda.tunable.enable(False)"
HEAD = "import unittest\n\nimport pytest\nimport torch\n\n"
TESTS = """
    class TestA(unittest.TestCase):
        def test_yes(self): pass

    def test_yes_alone(): pass
    """
# The tests that reach USE have `yes` in their names.
USES = {
    "set_up_module": "\n    def setUpModule(): USE\n" + TESTS,
    "tear_down_module": "\n    def tearDownModule(): USE\n" + TESTS,
    "pytest_module": "\n    def setup_module(module): USE\n" + TESTS,
    "autouse": "\n    @pytest.fixture(autouse=True)\n    def ready(): USE; yield\n" + TESTS,
    "class_fixtures": """
        class Base(unittest.TestCase):
            def setUp(self): USE

        class TestA(Base):
            def test_yes_inherited(self): pass

        class TestB(unittest.TestCase):
            @classmethod
            def tearDownClass(cls): USE
            def test_yes_class(self): pass

        class TestC:
            def setup_method(self): USE
            def test_yes_pytest(self): pass

        class TestD(unittest.TestCase):
            def setUp(self): super().setUp()
            def test_no(self): pass
        """,
    "requested_fixture": """
        @pytest.fixture
        def ready(): USE

        def test_yes(ready): pass
        def test_no(): pass
        """,
    "helpers": """
        def inner(): USE
        def outer(): inner()

        class Base(unittest.TestCase):
            def prepare(self): outer()
            @staticmethod
            def shared(): USE

        class TestA(Base):
            def test_yes_self(self): self.prepare()
            def test_yes_super(self): super().prepare()
            def test_yes_class(self): Base.shared()
            def test_yes_field(self): f"{outer()}"
            def test_no_text(self): "outer()"  # outer()

        class TestB(Base):
            def prepare(self): pass
            def test_no_replaced(self): self.prepare()
        """,
    "names": """
        def helper(): USE

        class TestA(unittest.TestCase):
            def helper(self): pass
            def test_yes_global(self): helper()
            def test_no_method(self): self.helper()
            def test_no_parameter(self, helper=int): helper()
            def test_no_loop(self): [helper() for helper in [int]]
            def test_no_keyword(self): dict(helper=1)

            def test_no_local(self):
                helper = int
                helper()
        """,
}


def files(use):
    texts = {name: HEAD + textwrap.dedent(text) for name, text in USES.items()}
    return {f"test_{name}.py": text.replace("USE", use) for name, text in texts.items()}


def short(file, test):
    return file.removeprefix("test/"), test.rpartition("::")[2]


ALL = {(f, test) for f, text in files("").items() for test in re.findall(r"def (test\w+)", text)}
USERS = {(file, test) for file, test in ALL if "yes" in test}


def test_apply_skips_the_users_and_find_lists_them(project):
    project.upstream(files(LACKING))
    project.porter("apply", "--all")
    rows = project.porter("find", "torch.cuda.tunable").splitlines()[:-1]
    assert {short(*row.split()[0].split("::", 1)) for row in rows} == USERS
    assert all("skipped: torch_npu lacks" in row for row in rows)
    project.porter("test", "--porter-device", "sim")
    results = junit.read(project.root / ".porter/results.xml")
    assert {short(r.file, r.test) for r in results if r.outcome == MISSING_API} == USERS
    assert {short(r.file, r.test) for r in results if r.outcome in PASSES} == ALL - USERS


def test_check_names_the_users_of_a_hand_edit(project):
    project.upstream(files("print()"))
    project.porter("apply", "--all")
    for name, text in files(LACKING).items():
        project.generated(name).write_text(text)
    project.porter("save", "--reason", "why")
    findings = json.loads(project.porter("check", "--format", "json", code=1))["findings"]
    needing = ((f["file"], re.search(r"which (\S+) needs", f["cause"])) for f in findings)
    assert {short(file, test[1]) for file, test in needing if test} == USERS


def test_the_runner_gives_the_users_all_devices():
    found = set()
    for file, text in files("torch.npu.device_count()").items():
        owner, tests = "", []
        for indent, kind, name in re.findall(r"(?m)^( *)(class|def) (\w+)", text):
            owner = f"{name}::" if kind == "class" else owner if indent else ""
            tests += [owner + name] if name.startswith("test") else []
        found |= {short(file, test) for test in needing_several(text.encode(), tests)}
    assert found == USERS


FLAGS = """
from torch.testing._internal.common_cuda import SM90OrLater
from torch.testing._internal.common_utils import IS_WINDOWS, TEST_WITH_ASAN
HAS_IT = torch.npu.is_available()
TEST_XPU = ask()
"""


@pytest.mark.parametrize(
    ("condition", "truth"),
    [
        ("npu_support.TEST_NPU", True),
        ("HAS_IT and not IS_WINDOWS", True),
        ("torch.accelerator.is_available()", True),
        ("hasattr(torch, 'npu')", True),
        ("torch.npu.device_count()", True),
        ("torch.npu.get_device_capability() >= (8, 0)", True),
        ("-1 < 0", True),
        ("SM90OrLater", False),
        ("TEST_WITH_ASAN", False),
        ("self.device_type == 'xpu'", False),
        ("'a' in ('b', 'c')", False),
        ("npu_support.TEST_MULTINPU", None),
        ("torch.npu.device_count() > 1", None),
        ("TEST_XPU", None),  # the file's own value counts, and not the name
        ("[*cases]", None),
    ],
)
def test_the_rules_and_the_checks_agree_on_a_condition(condition, truth):
    for branch, taken in (f"if {condition}:", True), (f"if {condition}: pass\n    else:", False):
        text = f"{HEAD}{FLAGS}def test_a(self):\n    {branch} {LACKING}\n".encode()
        is_dead = truth is (not taken)
        assert bool(port(text, "test/test_a.py", Options()).skips) is not is_dead
        node = ast.parse(condition, mode="eval").body
        assert (NEVER in clauses(node, taken, Conditions(Source(text)))) is is_dead


@pytest.mark.parametrize(
    ("text", "modules"),
    [
        ("import a.b as c, d  # e", "a.b d"),
        ("from . import a\nfrom ..b import *", ".a ..b"),
        ("from a import (\n    b,  # (c)\n    d as e,\n)", "a.b a.d"),
        ("from a import b, \\\r\n    c\r\n", "a.b a.c"),
        ("\ufeffimport a", "a"),
        ("try: import a\nexcept ImportError: pass", "a"),
        ('run("import a; import b\\nb.c()")', "a b"),
        ("+from a import (\n+    b,\n c,\n+)", "a.b a.c"),
        ('run(f"from a import {name}")', "a"),
        ("# We import this module to see it work.", ""),
    ],
)
def test_the_imports_of_any_text(text, modules):
    assert list(imported_modules(text)) == modules.split()
