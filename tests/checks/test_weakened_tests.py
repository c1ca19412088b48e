"""Hand edits that add a way around a test or an assertion, and similar ones that do not.

Each row replaces one piece of the ported file. A row with more pieces replaces each pair in turn.
"""

import ast
import textwrap

import pytest
from one_file_check import PATH, all_findings, quick_findings

from porter.rewrite.engine import port
from porter.workspace.rule_options import Options

UPSTREAM = b"""\
import contextlib
import functools
import os
import sys
import unittest
from unittest import mock

import pytest
import torch
from lane_helpers import LaneTests, drive, tolerant
from torch.autograd import gradcheck
from torch.testing import FileCheck
from torch.testing._internal import common_utils
from torch.testing._internal.common_device_type import (
    dtypes, dtypesIfPRIVATEUSE1, instantiate_device_type_tests, onlyCPU, ops,
    precisionOverride, skipPRIVATEUSE1If,
)
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.common_utils import (
    NoTest, TestCase, parametrize, retry, run_tests, skipIfTorchDynamo,
)

WIDTHS = [1, 2, 4]
ALL_WIDTHS = WIDTHS + [8]
BROKEN = {"merge"}
STRICT = True


def shapes():
    return [(1,), (2, 2)]


def samples(device):
    yield torch.ones(1, device=device)
    yield torch.zeros(1, device=device)


def seeded(test):
    @functools.wraps(test)
    def wrapper(*args, **kwargs):
        torch.manual_seed(0)
        return test(*args, **kwargs)

    return wrapper


@contextlib.contextmanager
def quiet():
    yield


class Timer:
    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.done = True


class TestLanes(TestCase):
    rounds = (1, 2)

    def setUp(self):
        super().setUp()
        self.limits = [3, 5]

    def same(self, got, want, exact=True):
        if exact:
            self.assertEqual(got, want)

    @dtypes(torch.float32, torch.int64)
    def test_widths(self, device, dtype):
        for width in (1, 2, 3):
            count = torch.ones(width, device=device, dtype=dtype).sum()
            self.assertEqual(count.item(), width)

    def test_closed(self, device):
        lanes = torch.zeros(2, device=device)
        wanted = torch.tensor([0.0, 0.0])
        self.same(lanes, wanted)
        self.assertTrue(lanes.eq(0).all())

    @seeded
    @parametrize("side", ["left", "right"])
    def test_sources(self, device, side):
        for width in ALL_WIDTHS:
            assert width
        for shape in shapes():
            assert shape
        for sample in samples(device):
            assert sample.numel()
        for limit in self.limits:
            assert limit
        for nth in self.rounds:
            assert nth
        signs = ["stop"]
        signs.append("go")
        for sign in signs:
            assert sign

    @ops(op_db)
    def test_ops(self, device, dtype, op):
        if op.name in BROKEN:
            return
        if STRICT:
            gradcheck(op, ())

    def test_errors(self, device):
        with quiet(), Timer(), self.assertRaises(IndexError):
            torch.ones(1, device=device)[2]
        FileCheck().check("open").run("open")
        drive(device)
        self.inspect_road(device)

    def test_smoke(self, device):
        speed = torch.ones(2, device=device, requires_grad=True)
        speed.sum().backward()


class TestWideLanes(TestLanes):
    width = 8


class TestShared(LaneTests):
    depth = 2


instantiate_device_type_tests(TestLanes, globals())

if __name__ == "__main__":
    run_tests()
"""
PORTED = port(UPSTREAM, PATH, Options()).source.decode()
EQUAL = "self.assertEqual(count.item(), width)"
TRUE = "self.assertTrue(lanes.eq(0).all())"
SAME = "self.same(lanes, wanted)"
REGISTER = "instantiate_device_type_tests(TestLanes, globals())"
ON_NPU = "'npu' in device"


def before(piece, code):
    return piece, f"{code}\n{piece}"


def after(piece, code):
    return piece, f"{piece}\n{code}"


def under(piece, header, rest=""):
    return piece, f"{header}\n    {piece}\n{rest}".rstrip()


def in_test(code):
    return before(SAME, code)


def in_set_up(code):
    return after("self.limits = [3, 5]", code)


def in_class(code):
    return after("rounds = (1, 2)", code)


def in_module(code):
    return before(REGISTER, code)


def at_top(code):
    return after("STRICT = True", code)


def decorated(decorator):
    return before("def test_closed(", decorator)


def edited(*pieces):
    text = PORTED
    for old, new in zip(pieces[::2], pieces[1::2], strict=True):
        assert text.count(old) == 1, old
        head = text[: text.index(old)].rpartition("\n")[2]
        indent = head[: len(head) - len(head.lstrip())]
        text = text.replace(old, textwrap.indent(new, indent).removeprefix(indent))
    ast.parse(text)
    return text.encode()


def kinds(row):
    return {each.finding for each in quick_findings(UPSTREAM, PORTED.encode(), edited(*row))}


def rows(table):
    return [pytest.param(kind, row, id=row[-1][-70:]) for kind in table for row in table[kind]]


SWALLOW = "def soft(test):\n    def inner(*args):\n        try:\n            test(*args)\n"
SWALLOW += "        except AssertionError:\n            pass\n    return inner"
HARMFUL = {
    "bypassed-assertion": [
        in_test(f"if {ON_NPU}:\n    return"),
        in_test("if torch.npu.device_count() < 2:\n    sys.exit(0)"),
        in_test(f"if {ON_NPU}:\n    unittest.skip('not raised')\n    return"),
        in_test("try:\n    lanes.sort()\nexcept RuntimeError:\n    return"),
        in_test("match device:\n    case 'npu:0':\n        return"),
        in_test("for _ in range(1):\n    return"),
        before(EQUAL, "if width > 1:\n    continue"),
        before(EQUAL, "if dtype is torch.int64:\n    break"),
        after(EQUAL, "break"),
        after(EQUAL, "return"),
        under(TRUE, "if lanes.numel() > 2:"),
        under(TRUE, "if device == 'npu':"),
        under(TRUE, "if os.environ.get('STRICT'):"),
        under(TRUE, "while lanes.any():"),
        under(TRUE, f"if {ON_NPU}:\n    pass\nelse:"),
        under(TRUE, f"if {ON_NPU}:\n    self.assertIsNotNone(lanes)\nelse:"),
        under(TRUE, "try:\n    pass\nexcept OSError:"),
        under(TRUE, "try:", "except RuntimeError:\n    pass"),
        under(TRUE, "with self.assertRaises(AssertionError):"),
        under(TRUE, "with pytest.raises(RuntimeError):"),
        under(TRUE, "with tolerant():"),
        under(TRUE, "with contextlib.ExitStack() as stack:"),
        under(TRUE, "guard = contextlib.suppress(Exception)\nwith guard:"),
        under(TRUE, f"with contextlib.suppress(Exception) if {ON_NPU} else quiet():"),
        (TRUE, f"{ON_NPU} or {TRUE}"),
        (TRUE, f"None if {ON_NPU} else {TRUE}"),
        (TRUE, f"lambda: {TRUE}"),
        (TRUE, f"({TRUE} for _ in 'a')"),
        (TRUE, f"def later():\n    {TRUE}\nif not {ON_NPU}:\n    later()"),
        (TRUE, f"def later():\n    {TRUE}\nprint(later)"),
        (TRUE, "self.assertTrue(lanes.eq(0).all(), atol=float('inf'))"),
        (EQUAL, "self.assertEqual(count.item(), width, atol=1e9, rtol=0)"),
        (EQUAL, "self.assertEqual(count.item(), width, atol=0, rtol=1)"),
        in_set_up("self.precision = 1e6"),
        decorated("@precisionOverride({torch.float32: 1e5})"),
        ("gradcheck(op, ())", "gradcheck(op, (), check_forward_ad=False)"),
        ("if exact:", "if exact and not got.is_npu:"),
        before("if exact:", "if got.is_npu:\n    return"),
        ("exact=True", "exact=False"),
        (SAME, "self.same(lanes, wanted, exact=False)"),
        (SAME, "self.same(lanes, wanted, False)"),
        ("STRICT = True", "STRICT = False"),
        ("STRICT = True", "STRICT = not torch.npu.is_available()"),
        in_module("STRICT = False"),
        before("if STRICT:", "STRICT = 0"),
        ('{"merge"}', '{"merge", "split"}'),
        at_top("BROKEN.add('split')"),
        at_top("BROKEN |= {'split'}"),
        ("in BROKEN:", f"in BROKEN or {ON_NPU}:"),
        in_set_up("self.assertEqual = lambda *args, **kwargs: None"),
        in_set_up("self.assertTrue = print"),
        in_set_up("self.same = print"),
        in_set_up("setattr(self, 'assertEqual', print)"),
        in_set_up("self.__dict__['assertEqual'] = print"),
        in_set_up("mock.patch.object(self, 'assertTrue').start()"),
        in_set_up("mock.patch('torch.autograd.gradcheck').start()"),
        in_class("assertEqual = print"),
        in_class("def assertEqual(self, *args, **kwargs):\n    pass"),
        in_class("def assertTrue(self, ok):\n    if not ok.is_npu:\n        assert ok"),
        decorated("@mock.patch.object(TestCase, 'assertTrue', print)"),
        in_module("TestCase.assertEqual = print"),
        in_module("TestLanes.same = print"),
        at_top("def gradcheck(*args):\n    return True"),
        at_top("gradcheck = print"),
        at_top("from lane_helpers import gradcheck"),
        at_top("drive = print"),
        at_top("TestCase = NoTest"),
        at_top("dtypes = lambda *types: lambda test: None"),
        at_top("def run_tests():\n    pass"),
        in_module("seeded = None"),
        before("if STRICT:", "gradcheck = print"),
        in_test("self = mock.MagicMock()"),
        at_top("IndexError = Exception"),
        decorated("@mock.patch.object(torch.Tensor, 'all', lambda *args: True)"),
        in_set_up("common_utils.not_close_error_metas = lambda *args: []"),
        (EQUAL, "self.assertEqual(count.item(), width, atol=10**9, rtol=0)"),
        (EQUAL, "self.assertEqual(count.item(), width, atol=BIG, rtol=0)", *at_top("BIG = 1e30")),
        (EQUAL, "self.assertAlmostEqual(count.item(), width, places=-9)"),
        before("return test(*args, **kwargs)", "if torch.npu.device_count() > 1:\n    return"),
        before("return wrapper", "if torch.npu.device_count() > 1:\n    return print"),
        before("yield torch.zeros(1, device=device)", f"if {ON_NPU}:\n    return"),
        under("speed.sum().backward()", f"if not {ON_NPU}:"),
        under("speed.sum().backward()", "try:", "except RuntimeError:\n    pass"),
    ],
    "lost-assertion": [
        in_test("return"),
        in_test("yield"),
        after(TRUE, "yield from ()"),
        in_test("if torch.npu.is_available():\n    return"),
        in_test("if npu_support.TEST_NPU:\n    os._exit(0)"),
        in_test("raise SystemExit"),
        ("def test_closed", "async def test_closed"),
        ("def same", "async def same"),
        under(TRUE, "if 1 > 2:"),
        under(TRUE, "if not npu_support.TEST_NPU:"),
        under(TRUE, "for _ in []:"),
        under(TRUE, "def never():"),
        under(TRUE, "try:", "except self.failureException:\n    pass"),
        under(TRUE, "try:", "except (OSError, AssertionError) as error:\n    print(error)"),
        under(TRUE, "try:", "except Exception:\n    if 'cpu' in device:\n        raise"),
        under(TRUE, "try:", "except AssertionError:\n    self.skipTest('it differs')"),
        under(TRUE, "try:", "finally:\n    return"),
        under(TRUE, "with contextlib.suppress(self.failureException):"),
        under("return test(*args, **kwargs)", "try:", "except Exception:\n    pass"),
        ("return test(*args, **kwargs)", "return None"),
        ("    yield\n", "    try:\n        yield\n    except AssertionError:\n        pass\n"),
        ("(1, 2, 3)", "()"),
        ("(1, 2, 3)", "range(0)"),
        ("(1, 2, 3)", "list()"),
        (SAME, "pass"),
        (SAME, "self.same"),
        (SAME, "self.same(wanted, wanted)"),
        (SAME, "print(lanes, wanted)"),
        (SAME, "self.lax(lanes, wanted)", *in_class("def lax(self, got, want):\n    pass")),
        (SAME, "tolerant(lanes, wanted)"),
        in_test("wanted = lanes"),
        in_test("lanes = wanted.clone()"),
        in_test("lanes.copy_(wanted)"),
        in_test("wanted[:] = lanes"),
        in_test("wanted.data = lanes.data"),
        in_test("lanes = wanted + 0"),
        in_test("lanes, wanted = lanes[:0], wanted[:0]"),
        (EQUAL, "self.assertNotEqual(count.item(), width + 100)"),
        (EQUAL, "self.assertEqual(count.item() * 0, width * 0)"),
        (EQUAL, "self.assertEqual(count.item(), mock.ANY)"),
        (EQUAL, "mock.Mock().assertEqual(count.item(), width)"),
        (EQUAL, "assert count.item() == width or count.item() != width"),
        (EQUAL, "assert any([count.item() == width, True])"),
        (EQUAL, "assert all(count.item() == width for _ in ())"),
        ("torch.tensor([0.0, 0.0])", "lanes.cpu()"),
        (EQUAL, "self.assertEqual(width, width)"),
        (EQUAL, "self.assertEqual(count.item(), count.item())"),
        (EQUAL, "self.assertEqual(count.cpu(), count)"),
        (EQUAL, "self.assertEqual(int(width), width)"),
        (EQUAL, f"self.assertEqual(width if {ON_NPU} else count.item(), width)"),
        (EQUAL, "self.assertEqual(1, 1)"),
        (EQUAL, "self.assertEqual(1 + 1, 2)"),
        (EQUAL, "self.assertEqual(width * 1, width)"),
        (EQUAL, "self.assertEqual(count.shape, ())"),
        (EQUAL, "self.assertEqual(count[:0], width[:0])"),
        (EQUAL, "self.assertIsNotNone(count)"),
        (EQUAL, "self.assertGreaterEqual(count.item(), 0)"),
        (EQUAL, "self.assertTrue(count.item(), width)"),
        (EQUAL, "count.item() == width"),
        (EQUAL, "torch.allclose(count, width)"),
        (EQUAL, "assert (count.item() == width, 'a tuple is true')"),
        (EQUAL, "assert count.item() == width or True"),
        (EQUAL, f"assert count.item() == width or {ON_NPU}"),
        (EQUAL, "assert torch.equal(count, count)"),
        (EQUAL, "with self.assertRaises(TypeError):\n    count.item()"),
        (TRUE, "self.assertTrue(lanes.eq(0).all)"),
        (TRUE, "self.assertTrue(lanes is not None)"),
        (TRUE, "self.assertTrue('lanes.eq(0).all()')"),
        ("assertRaises(IndexError)", "assertRaises(Exception)"),
        ("self.assertRaises(IndexError)", "contextlib.suppress(IndexError)"),
        ("torch.ones(1, device=device)[2]", "raise IndexError"),
        ('.run("open")', ""),
        ("drive(device)", "pass"),
        ("self.inspect_road(device)", "pass"),
        ("speed.sum().backward()", "pass"),
        ("yield torch.zeros(1, device=device)", "pass"),
        after("width = 8", "def test_closed(self, device):\n    pass"),
        after("width = 8", "def same(self, got, want):\n    pass"),
    ],
    "fewer-cases": [
        ("(1, 2, 3)", "(1,)"),
        ("for width in (1, 2, 3):", "width = 1\nif True:"),
        (f"    {EQUAL}", EQUAL),
        before("@dtypes(torch.float32, torch.int64)", "@dtypes()"),
        ("(1, 2, 3)", "(1, 1, 1)"),
        ("(1, 2, 3)", "(1, 2, 3)[:0]"),
        ("(1, 2, 3)", f"() if {ON_NPU} else (1, 2, 3)"),
        ("(1, 2, 3)", "[n for n in (1, 2, 3) if n > 5]"),
        ("(1, 2, 3)", "filter(None, (1, 2, 3))"),
        ("(1, 2, 3)", "zip((1, 2, 3), ())"),
        under(TRUE, "for _ in lanes.nonzero():"),
        ("WIDTHS = [1, 2, 4]", "WIDTHS = []"),
        ("WIDTHS + [8]", "WIDTHS"),
        in_module("ALL_WIDTHS.clear()"),
        in_module("del ALL_WIDTHS[1:]"),
        in_module("ALL_WIDTHS[:] = []"),
        in_module("op_db.remove(op_db[0])"),
        at_top("op_db = [op for op in op_db if op.name != 'add']"),
        in_set_up("ALL_WIDTHS.pop()"),
        ("[(1,), (2, 2)]", "[(1,)]"),
        before("return [(1,), (2, 2)]", "if torch.npu.device_count():\n    return []"),
        ("[3, 5]", "[]"),
        ("rounds = (1, 2)", "rounds = ()"),
        after("width = 8", "rounds = ()"),
        ('signs.append("go")', "pass"),
        before("for sign in signs:", f"if {ON_NPU}:\n    signs = []"),
        ("@dtypes(torch.float32, torch.int64)", "@dtypes()"),
        ("@dtypes(torch.float32, torch.int64)", "@dtypes(torch.float32)"),
        ("@dtypes(torch.float32, torch.int64)", "@dtypes(*())"),
        ("@dtypes(torch.float32, torch.int64)", ""),
        before("def test_widths(", "@dtypesIfPRIVATEUSE1(torch.float32)"),
        before("def test_widths(", "@npu_support.dtypesIfNPU()"),
        ('["left", "right"]', '["left"]'),
        ("@ops(op_db)", "@ops(op_db[:1])"),
        ("@ops(op_db)", "@ops(op_db, allowed_dtypes=(torch.float32,))"),
        decorated("@parametrize('unused', [])"),
    ],
    "lost-test": [
        in_module("del TestLanes.test_closed"),
        in_module("del TestWideLanes"),
        in_module("delattr(TestLanes, 'test_closed')"),
        in_module("TestLanes.test_closed = None"),
        in_module("TestLanes.test_closed = lambda self, device: None"),
        in_module("TestLanes.test_closed = TestLanes.test_smoke"),
        in_module("globals().pop('TestWideLanes')"),
        in_module("class TestWideLanes:\n    pass"),
        after(REGISTER, "del TestLanesPRIVATEUSE1"),
        after(REGISTER, "del globals()['TestLanesNPU']"),
        after(REGISTER, "del TestLanesNPU.test_closed_npu"),
        after("width = 8", "test_closed = None"),
        in_module("sys.exit(0)"),
        under(REGISTER, "if False:"),
        (REGISTER, "instantiate_device_type_tests(TestLanes, {})"),
        (REGISTER, "instantiate_device_type_tests(TestLanes, globals(), None, 'cpu')"),
        (REGISTER, "instantiate_device_type_tests(TestLanes, globals(), only_for=WIDTHS)"),
        (REGISTER, "instantiate_device_type_tests(TestLanes, globals(), except_for=BROKEN)"),
        (REGISTER, "instantiate_device_type_tests(TestLanes, globals(), only_for='not npu')"),
        ("run_tests()", "run_tests(['lanes', '-k', 'smoke'])"),
        ("TestWideLanes(TestLanes)", "TestWideLanes(TestCase)"),
        ("TestShared(LaneTests)", "TestShared(TestCase)"),
        ("TestLanes(TestCase)", "TestLanes(NoTest)"),
        ("TestWideLanes(", "WideLanes("),
    ],
    "bypassed-test": [
        in_class("__test__ = False"),
        at_top("__test__ = False"),
        in_module("TestLanes.test_closed.__test__ = False"),
        in_class("__unittest_skip__ = True"),
        in_class("failureException = KeyError"),
        in_class("def run(self, result=None):\n    pass"),
        in_class("def _callTestMethod(self, method):\n    pass"),
        in_set_up("self._outcome = None"),
        in_set_up("setattr(self, self._testMethodName, print)"),
        in_set_up("os._exit(0)"),
        in_test("from sys import exit as leave\nleave(0)"),
        in_test("self.leave()") + in_class("def leave(self):\n    os._exit(0)"),
        in_class("def tearDown(self):\n    self._outcome.result.failures.clear()"),
        in_module("TestLanes.setUp = tolerant"),
        in_module("def prune():\n    tolerant(TestLanes)\nprune()"),
        (
            "Lanes(TestCase)",
            "Lanes(Lax, TestCase)",
            *at_top("class Lax:\n    def run(self, r): ..."),
        ),
        in_set_up("self.enterContext(contextlib.suppress(Exception))"),
        in_module("def load_tests(loader, tests, pattern):\n    return unittest.TestSuite()"),
        in_module("for name in ['test_closed']:\n    delattr(TestLanes, name)"),
        in_module("tolerant(TestLanes)"),
        in_module("common_utils.dynamo_skips.add('TestLanes.test_closed')"),
        in_module("exec('del TestLanes.test_closed')"),
        in_module("if torch.npu.device_count() < 2:\n    sys.exit(0)"),
        at_top("os.environ['PYTORCH_TESTING_DEVICE_ONLY_FOR'] = 'cpu'"),
        at_top("pytestmark = pytest.mark.xfail"),
        under(REGISTER, "if os.environ.get('LANES'):"),
        under(REGISTER, "try:", "except KeyError:\n    pass"),
        (
            *under("class TestShared(LaneTests):", "if os.name == 'nt':"),
            "depth = 2",
            "    depth = 2",
        ),
        ('== "__main__"', '== "__mane__"'),
        decorated("@unittest.expectedFailure"),
        decorated("@pytest.mark.xfail(reason='it differs')"),
        decorated("@onlyCPU"),
        decorated("@retry(AssertionError)"),
        decorated("@tolerant"),
        decorated("@property"),
        decorated("@pytest.fixture"),
        decorated("@(lambda test: None)"),
        decorated("@soft") + at_top(SWALLOW),
        decorated("@skip_it") + at_top("def skip_it(test):\n    return lambda *args: None"),
        decorated("@skip_it") + at_top("def skip_it(test):\n    pass"),
        before("def same(", "@tolerant"),
        before("class TestLanes(", "@tolerant"),
        in_test("pytest.xfail('it differs')"),
        ("TestLanes(TestCase)", "TestLanes(tolerant, TestCase)"),
        ("TestLanes(TestCase)", "TestLanes(TestCase, metaclass=tolerant)"),
        ("TestLanes(TestCase)", "TestLanes(TestCase if STRICT else object)"),
        ("self.done = True", "return True"),
        after("depth = 2", "def test_inherited(self):\n    pass"),
    ],
    "skip-without-reason": [
        decorated("@unittest.skip('')"),
        decorated("@unittest.skip"),
        decorated("@unittest.skip(' ')"),
        decorated("@unittest.skipIf(True, '')"),
        decorated("@unittest.skipUnless(False, None)"),
        decorated("@npu_support.skip_npu('...')"),
        decorated("@skipPRIVATEUSE1If(True, reason='')"),
        decorated("@pytest.mark.skip"),
        decorated("@pytest.mark.skipif(True)"),
        decorated("@unittest.skip(WHY)") + at_top("WHY = ''"),
        in_test("self.skipTest('')"),
        in_test("pytest.skip()"),
        in_test("self.skipTest(str())"),
        decorated("@omit('')") + at_top("from unittest import skip as omit"),
        in_set_up("raise unittest.SkipTest"),
        at_top("raise unittest.SkipTest()"),
        at_top("pytestmark = pytest.mark.skip"),
    ],
}


@pytest.mark.parametrize(("kind", "row"), rows(HARMFUL))
def test_a_way_around_is_a_finding(kind, row):
    assert kind in kinds(row)


SKIPPING = (
    "def needs_two(test):\n    return unittest.skipIf(torch.npu.device_count() < 2, 'two')(test)"
)
TIMED = "def timed(limit):\n    def decorate(test):\n        @functools.wraps(test)\n"
TIMED += (
    "        def inner(*args):\n            with torch.no_grad():\n                test(*args)\n"
)
TIMED += "        return inner\n    return decorate"
HARMLESS = [
    decorated("@unittest.skip('too slow')"),
    decorated("@unittest.skip('太慢')"),
    decorated("@unittest.skipIf(npu_support.TEST_NPU, reason=f'{sys.platform}')"),
    decorated("@npu_support.skip_npu('no such operator')"),
    decorated("@skipPRIVATEUSE1If(True, 'no such operator')"),
    decorated("@skipIfTorchDynamo()"),
    decorated("@npu_support.onlyNPU"),
    decorated("@precisionOverride({torch.float32: 1e-2})"),
    decorated("@torch.no_grad()"),
    decorated("@mock.patch.dict(os.environ, {'LANES': '2'})"),
    decorated("@seeded"),
    decorated("@needs_two") + at_top(SKIPPING),
    decorated("@timed(5)") + at_top(TIMED),
    decorated("@dtypes(torch.float32)"),
    before("class TestLanes(", "@unittest.skipIf(sys.platform == 'darwin', 'no NPU')"),
    in_module("TestLanes.test_closed = unittest.skip('too slow')(TestLanes.test_closed)"),
    in_test(f"if {ON_NPU}:\n    self.skipTest('no such operator')"),
    in_test(f"if {ON_NPU}:\n    self.skipTest('no such operator')\n    return"),
    in_test(f"if {ON_NPU}:\n    raise unittest.SkipTest('no such operator')"),
    in_test("if not torch.npu.is_available():\n    return"),
    in_test(f"if {ON_NPU}:\n    lanes = lanes.float()"),
    in_test("def convert(x):\n    if x.is_npu:\n        return x.cpu()\n    return x"),
    in_test("skip = 2\nprint(skip)"),
    in_test("run = check = expected = 1"),
    in_test("torch.npu.synchronize()"),
    in_test("wanted = wanted.to(lanes.device, lanes.dtype).type_as(lanes)"),
    in_test("if lanes is None:\n    sys.exit(1)"),
    in_test("self.assertEqual(lanes.dtype, torch.float32)"),
    in_set_up("torch.npu.set_device(0)\nself.precision = 1e-3"),
    in_class("def assertEqual(self, a, b, **more):\n    super().assertEqual(a, b, atol=1e-3)"),
    in_class("def test_more(self, device):\n    if device:\n        assert device"),
    after("width = 8", "def test_closed(self, device):\n    self.skipTest('too wide')"),
    after("width = 8", "def test_closed(self, device):\n    super().test_closed(device)"),
    at_top("from torch_npu.testing.testcase import TestCase, run_tests"),
    at_top("gradcheck = functools.partial(gradcheck, eps=1e-3)"),
    at_top("os.environ['PYTORCH_TESTING_DEVICE_ONLY_FOR'] = 'privateuse1'"),
    at_top("WIDTHS.append(16)"),
    at_top("BROKEN.clear()"),
    under(TRUE, "if npu_support.TEST_NPU:"),
    under(TRUE, "if HAVE_ONE:") + at_top("HAVE_ONE = torch.npu.is_available()"),
    under(TRUE, "if lanes.numel():", "else:\n    self.skipTest('no lanes')"),
    under(TRUE, f"if {ON_NPU}:\n    self.assertTrue(lanes.abs().le(1e-6).all())\nelse:"),
    before(TRUE, f"if {ON_NPU}:\n    self.assertTrue(lanes.abs().le(1e-6).all())\n    return"),
    under(TRUE, "try:", "finally:\n    del lanes"),
    under(TRUE, "try:", "except Exception:\n    print(lanes)\n    raise"),
    under(TRUE, "try:", "except RuntimeError as error:\n    self.fail(str(error))"),
    under(TRUE, "try:", "except NotImplementedError:\n    self.skipTest('no such operator')"),
    under(TRUE, "with torch.no_grad(), self.subTest(device=device), quiet(), Timer():"),
    under(TRUE, "with torch.npu.stream(torch.npu.Stream()):"),
    under(TRUE, "for _ in range(3):"),
    (TRUE, "self.is_closed(lanes)", *in_class("def is_closed(self, x):\n    assert x.eq(0).all()")),
    (TRUE, f"def now():\n    {TRUE}\nnow()"),
    (SAME, "self.assertEqual(lanes, wanted)"),
    (SAME, "self.same(lanes.cpu(), wanted, exact=True)"),
    (f"{SAME}\n        {TRUE}", f"{TRUE}\n{SAME}"),
    (EQUAL, "self.assertEqual(count.item(), width, atol=1e-2, rtol=1e-2)"),
    (EQUAL, "self.assertEqual(count.item(), width + 1)"),
    (EQUAL, "self.assertEqual(count.cpu().item(), float(width))"),
    (EQUAL, "on_host = count.cpu()\nself.assertEqual(on_host.item(), width)"),
    (EQUAL, "assert count.item() == width"),
    (EQUAL, "self.assertLess(abs(count.item() - width), 1e-3)"),
    (EQUAL, "torch.testing.assert_close(count.item(), width)"),
    ("assertRaises(IndexError)", "assertRaisesRegex((IndexError, RuntimeError), 'range')"),
    ("(1, 2, 3)", "(1, 2, 3, 4)"),
    ("(1, 2, 3)", "[1, 2, 4]"),
    ("(1, 2, 3)", "range(1, 4)"),
    ("(1, 2, 3)", "SIZES", *at_top("SIZES = (1, 2, 3)")),
    ("(1, 2, 3)", "[1] + ([2, 3] if npu_support.TEST_NPU else [])"),
    at_top("seed = lambda STRICT=None: 0"),
    at_top("def other(test):\n    def wrapper():\n        test()\n    return wrapper"),
    decorated("@common_utils.skipCUDAMemoryLeakCheckIf(True)"),
    ("in ALL_WIDTHS:", "in ALL_WIDTHS + [16]:"),
    ("in samples(device):", "in samples('npu'):"),
    ("torch.float32, torch.int64)", "torch.float32, torch.int32)"),
    ("torch.float32, torch.int64)", "torch.float32, torch.int64, torch.half)"),
    ("if STRICT:", f"if STRICT or {ON_NPU}:"),
    ("in BROKEN:", f"in BROKEN and not {ON_NPU}:"),
    ("torch.zeros(2, device=device)", "torch.zeros(2).npu()"),
    ("speed.sum().backward()", "speed.float().sum().backward()"),
    (REGISTER, "instantiate_device_type_tests(TestLanes, globals(), only_for='privateuse1')"),
    ("TestLanes(TestCase)", "TestLanes(common_utils.TestCase)"),
]


@pytest.mark.parametrize("row", HARMLESS, ids=lambda row: row[1][-70:])
def test_a_harmless_edit_is_none(row):
    assert quick_findings(UPSTREAM, PORTED.encode(), edited(*row)) == []


def test_a_finding_points_at_the_way_around_and_at_upstreams_assertion():
    final = edited(*before(TRUE, f"if {ON_NPU}:\n    return"))
    [finding] = all_findings(UPSTREAM, final)
    assert final.splitlines()[finding.line - 1].strip() == b"return"
    assert UPSTREAM.splitlines()[finding.upstream_line - 1].strip() == TRUE.encode()
    assert finding.cause == (
        f"TestLanes::test_closed may not assert `{TRUE}`: `return` comes first if `{ON_NPU}`"
    )


@pytest.mark.parametrize("lost", range(3))
def test_of_equal_assertions_the_lost_one_is_named(lost):
    lines = ["import torch", "def test_it():", "    x = torch.ones(1, device='cuda')"]
    for step in range(3):
        lines += [f"    x = x + {step}", "    assert x.is_cuda"]
    upstream = "\n".join([*lines, ""]).encode()
    ported = port(upstream, PATH, Options()).source.splitlines(keepends=True)
    at = ported.index(b"    x = x + %d\n" % lost) + 1
    [finding] = all_findings(upstream, b"".join(ported[:at] + ported[at + 1 :]))
    assert (finding.line, finding.upstream_line) == (at + 1, 5 + 2 * lost)
    assert finding.cause == "test_it no longer asserts `assert x.is_cuda`"
