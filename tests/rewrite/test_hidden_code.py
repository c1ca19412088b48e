"""A CUDA reference that decides what runs is ported, leads to a visible skip, or is reported."""

import textwrap

import pytest
from rule_examples import HARNESS, HEADER, PATH, clean

from porter.checks.guards import hiding
from porter.rewrite.engine import port
from porter.workspace.rule_options import Options

IMPORTS = """\
import contextlib, functools, importlib, itertools, re, shutil, subprocess, sys
from torch.testing._internal import common_cuda
from torch.testing._internal.common_cuda import IS_THOR, PLATFORM_SUPPORTS_NEW_THING
from torch.testing._internal.common_cuda import PLATFORM_SUPPORTS_CUDNN_ATTENTION as FUSED
from torch.utils.cpp_extension import CUDA_HOME
"""
TOP = HEADER + HARNESS + IMPORTS


def source(example):
    """An example is a test's body, or `before --- body --- after` with code around its class."""
    before, body, after = example.split("---") if "---" in example else ("", example, "")
    body = textwrap.indent(clean(body), " " * 8)
    test = f"class TestIt(Base):\n    def test_it(self, device):\n{body}"
    return f"{TOP}{clean(before)}{test}{clean(after)}".encode()


def ported(example):
    return port(source(example), PATH, Options())


def reported(example):
    return hiding(ported(example).references)


# Each is true, or has items, on some GPU, and is false or empty on an NPU.
QUESTIONS = [
    "SM90OrLater",
    "IS_THOR",
    "FUSED",
    "PLATFORM_SUPPORTS_NEW_THING",
    "common_cuda.IS_SM12X",
    "common_cuda.evaluate_platform_supports_fp8()",
    "CUDA_HOME is not None",
    "torch.backends.cudnn.version()",
    "torch.backends.cudnn.is_acceptable(x)",
    "torch.backends.cusparselt.is_available()",
    "torch.backends.cuda.is_flash_attention_available()",
    "torch.cuda.get_device_capability() >= (9, 0)",
    "torch.cuda.get_device_capability()[0] > 8",
    "torch.cuda.get_device_capability() in [(8, 6), (8, 9)]",
    "torch.cuda.get_device_properties(0).major == 9",
    "torch.cuda.get_device_properties(0).multi_processor_count > 80",
    "'H100' in torch.cuda.get_device_name()",
    "torch.cuda.is_tf32_supported()",
    "torch.cuda.nccl.version() >= (2, 19)",
    "torch.version.cuda >= '12.4'",
    "int(torch.version.cuda.split('.')[0]) > 12",
    "hasattr(torch.cuda, 'gds')",
    "hasattr(torch._C, '_cuda_getArchFlags')",
    "getattr(torch.version, 'cuda', None)",
    "getattr(torch.cuda, 'tunable', None) is not None",
    "not self.no_cudnn",
    "not self.no_magma",
    "self.cudnn_version",
    "os.environ.get('CUDA_HOME')",
    "os.path.exists('/usr/local/cuda')",
    "os.path.exists('/dev/nvidia0')",
    "shutil.which('nvcc')",
    "subprocess.run(['nvidia-smi']).returncode == 0",
    "importlib.util.find_spec('cupy')",
    "'USE_CUDA=ON' in torch.__config__.show()",
    "'USE_CUDNN=1' in torch.__config__.show()",
    "device[:4] == 'cuda'",
    "device[0:4] in ('cuda', 'xpu')",
    "str(x.device)[:5] == 'cuda:'",
    "device[5:] == '0'",
    "name[:4] == 'cuda'",
    "device.startswith('cu')",
    "device.title().startswith('Cuda')",
    "device.upper().startswith('CUDA')",
    "device.upper() in 'CUDA:0 XLA:0'",
    "device.partition(':')[0] in 'cuda;rocm'.split(';')",
    "re.search('(?i)CUDA', device)",
    "re.compile('^(cuda|hip)').match(device)",
    "fnmatch(device, 'cuda*')",
    "dict(cuda=1).get(kind)",
    "kind in dict(cuda=1)",
    "{'CUDA': 1}.get(kind.upper())",
    "'.cuda.' in x.type()",
    "x.type().startswith('torch.cuda.Float')",
    "self._testMethodName.endswith('_cuda')",
    "self._testMethodName == 'test_it_cuda'",
    "type(self).__name__.endswith('CUDA')",
    "any(kind == each for each in ['cuda/0', 'cuda/1'])",
    "event.name == 'cudaLaunchKernel'",
    "event.cuda_time > 0",
    "device[-6:-2] == 'cuda'",
    "device == 'cu' 'da:0'",
    "kind in shlex.split('cpu   cuda')",
    "is_one_of(device, 'cuda;xla')",
    "collections.Counter(cuda=2)[kind]",
    "__import__('torch').version.cuda",
    "eval('torch.backends.cudnn.version()')",
    "'+cu' in torch.__version__",
    "'cuda' in torch.__config__.show().lower()",
    "ctypes.util.find_library('cudart')",
]

# Each keeps `reached` from running if `{}` is false.
WAYS = [
    "if {}:\n    reached()",
    "first()\nif {}:\n    reached()\nlast()",
    "if not ({}):\n    return\nreached()",
    "if not ({}):\n    print('skipping')\n    return None\nreached()",
    "if bool({}) is False:\n    return\nreached()",
    "if ({}) and size > 1:\n    reached()",
    "if size > 1 and not ({}):\n    return\nreached()",
    "if not ({}):\n    pass\nelse:\n    reached()",
    "if not ({}):\n    other()\nelif size:\n    reached()",
    "if not ({}):\n    if size:\n        return\nreached()",
    "if not ({}):\n    sys.exit(0)\nreached()",
    "first()\nif {}:\n    result = reached()",
    "while {}:\n    reached()\n    break",
    "for size in (1, 2):\n    if not ({}):\n        continue\n    reached()",
    "for size in (1, 2):\n    reached()\n    if not ({}):\n        break",
    "({}) and reached()",
    "not ({}) or reached()",
    "reached() if {} else None",
    "result = reached() if {} else None",
    "result = ({}) and reached()",
    "def maybe():\n    if {}:\n        return reached()\nmaybe()",
    "if {}:\n    check(a)\n    check(b)\nelse:\n    check(a)",
    "assert not ({}) or reached()",
    "self.assertTrue(not ({}) or reached())",
    "[reached() for size in (1, 2) if {}]",
    "for size in [size for size in (1, 2) if {}]:\n    reached()",
    "for size in ([1] if {} else []):\n    reached()",
    "for size in range(int(bool({}))):\n    reached()",
    "for size in [1] * bool({}):\n    reached()",
    "for size in filter(lambda size: {}, (1, 2)):\n    reached()",
    "sizes = [1]\nif {}:\n    sizes.append(2)\nfor size in sizes:\n    reached()",
    "sizes = [1, 2]\nif not ({}):\n    sizes.remove(2)\nfor size in sorted(sizes):\n    reached()",
    "sizes = [1, 2]\nif not ({}):\n    del sizes[1]\nfor a, b in zip(sizes, sizes):\n    reached()",
    "on = {}\nalso = on\nif also:\n    reached()",
    "on, off = {}, False\nif on:\n    reached()",
    "if (on := {}):\n    reached()",
    "on = False\nif {}:\n    on = True\nif on:\n    reached()",
    "on = True\non &= bool({})\nif on:\n    reached()",
    "flags = dict(on={})\nif flags['on']:\n    reached()",
    "flags = {{'on': {}}}\nif flags.get('on'):\n    reached()",
    "flags = {{}}\nflags['on'] = {}\nif flags['on']:\n    reached()",
    "if all([size, {}]):\n    reached()",
    "self.on = {}\nif self.on:\n    reached()",
    "self.on = {}\nif getattr(self, 'on'):\n    reached()",
    "on = lambda: {}\nif on():\n    reached()",
    "def on():\n    return {}\nif on():\n    reached()",
    "def on():\n    if {}:\n        return True\n    return False\nif on():\n    reached()",
    "def maybe(on):\n    if on:\n        reached()\nmaybe({})",
    "def maybe(*, on={}):\n    if on:\n        reached()\nmaybe()",
    "def maybe():\n    if not ({}):\n        return\n    reached()\nmaybe()",
    "def sizes():\n    if {}:\n        yield 1\nfor size in sizes():\n    reached()",
    "check = reached if {} else print\ncheck()",
    "{{True: reached}}.get(bool({}), print)()",
    "[print, reached][bool({})]()",
    "match bool({}):\n    case True:\n        reached()",
    "self.common(model, check_lowp={})",
    "run_if({}, reached)",
    "any(reached() for size in (1, 2) if {})",
    "list(map(reached, [1] if {} else []))",
    "def check(): pass\nself.addCleanup(check if {} else print)",
    "with contextlib.nullcontext() if {} else contextlib.suppress(AssertionError):\n    reached()",
    "if not ({}):\n    self.assertEqual = print\nself.assertEqual(a, b)",
    "class Tool:\n    def go(self, on):\n        if on: reached()\n--- Tool().go({}) ---",
    "class Base:\n    def run(self):\n        if {}: return super().run()\n--- reached() ---",
    "--- reached() --- TestIt.__test__ &= bool({})",
    "ON = {}\n--- if ON: reached() ---",
    "class Base:\n    on = {}\n--- if self.on: reached() ---",
    "class Base:\n    @property\n    def on(self): return {}\n--- if self.on: reached() ---",
    "def setUpModule():\n    global ON\n    ON = {}\n--- if ON: reached() ---",
    "Base = unittest.TestCase if {} else object\n--- reached() ---",
    "Base = unittest.TestCase\nif not ({}):\n    Base = object\n--- reached() ---",
    "if not ({}):\n    raise SystemExit\n--- reached() ---",
    "--- reached() --- TestIt.__test__ = bool({})",
    "--- reached() --- __test__ = bool({})",
    "--- reached() --- setattr(TestIt, '__test__', {})",
    "--- reached() ---\nif not ({}):\n    TestIt.__test__ = False",
    "--- reached() ---\nif not ({}):\n    del TestIt",
    "--- reached() ---\nif not ({}):\n    del TestIt.test_it",
    "--- reached() ---\nif not ({}):\n    TestIt.test_it = None",
    "--- reached() ---\nif not ({}):\n    delattr(TestIt, 'test_it')",
    "--- reached() ---\nif not ({}):\n    globals().pop('TestIt')",
    "--- reached() ---\nif not ({}):\n    del globals()['TestIt']",
    "--- reached() ---\nif not ({}):\n    class TestIt: pass",
    "--- reached() ---\nif {}:\n    class TestMore(TestIt): pass",
    "--- reached() ---\nif {}:\n    from more import TestMore",
    "--- reached() ---\nif {}:\n    TestIt.test_more = reached",
    "--- reached() ---\nif {}:\n    instantiate_device_type_tests(TestIt, globals())",
    "--- reached() ---\ninstantiate_device_type_tests(TestIt, globals(), only_for=a if {} else b)",
    "--- pass ---\n@parametrize('size', [1] + ([2] if {} else []))\ndef test_more(size): reached()",
    "--- pass ---\n@dtypes(a, *([b] if {} else []))\ndef test_more(dtype): reached()",
    "--- pass ---\n@parametrize('on', [{}])\ndef test_more(on):\n    if on: reached()",
    "def maybe(f):\n    return f if {} else None\n--- pass ---\n@maybe\ndef test_more(): reached()",
    "--- pass ---\nclass TestMore:\n    if {}:\n        def test_more(self): reached()",
    "--- pass ---\ndef load_tests(loader, tests, pattern):\n    return tests if {} else None",
]


def is_reported(example, question):
    """Whether the question's line is reported, before porting and in the ported file."""
    for text in (source(example), ported(example).source):
        hidden = hiding(port(text, PATH, Options(), as_written=text != source(example)).references)
        if not hidden:
            return False
    line = source(example).decode().split("\n")[reported(example)[0].line - 1]
    return question in line


@pytest.mark.parametrize("question", QUESTIONS)
def test_each_question_is_reported(question):
    ways = WAYS[0], WAYS[2], "on = {}\nfor size in (1, 2):\n    if on:\n        reached()"
    assert [way for way in ways if not is_reported(way.format(question), question)] == []


@pytest.mark.parametrize("way", WAYS)
def test_each_way_is_reported(way):
    questions = (
        "SM90OrLater",
        "torch.cuda.get_device_capability() >= (9, 0)",
        "device[:4] == 'cuda'",
    )
    assert [each for each in questions if not is_reported(way.format(each), each)] == []


@pytest.mark.parametrize(
    "example",
    [
        "try:\n    torch.cuda.tunable.enable()\nexcept Exception:\n    return\nreached()",
        "try:\n    torch.cuda.gds.GdsFile()\n    reached()\nexcept AttributeError:\n    pass",
        "with contextlib.suppress(ImportError):\n    import pycuda\n    reached()",
        "try:\n    import pycuda\nexcept ImportError:\n    return\nreached()",
        "try:\n    import cupy\n    ON = True\nexcept ImportError:\n    ON = False\n"
        "--- if ON: reached() ---",
        "--- pass ---\nif torch.cuda.tunable.is_enabled():\n    class TestMore(TestIt): pass",
        "try:\n    assert SM90OrLater\nexcept AssertionError:\n    return\nreached()",
        "try:\n    ctypes.CDLL('libcudart.so')\nexcept OSError:\n    return\nreached()",
        "version = torch.version\nif version.cuda:\n    reached()",
        "from torch.cuda import get_device_name as name\nif 'H100' in name():\n    reached()",
        "table = {}\ntable.update(cuda=1)\nif kind in table:\n    reached()",
        "table = defaultdict(int)\ntable['CUDA'] = 1\nif table[kind.upper()]:\n    reached()",
        "class Kind(Enum):\n    CUDA = 1\n--- if kind.upper() in Kind.__members__: reached() ---",
        "first()\nif device[:4] == 'cuda' and x != y:\n    self.fail('they differ')",
        "first()\nif SM90OrLater and x != y:\n    raise AssertionError('they differ')",
        "kind = device[:4]\nif kind == 'cuda':\n    reached()",
        "text = str(x.device)\nkind = text[:4]\nfirst()\nlast()\nif kind == 'cuda':\n    reached()",
        "KINDS = ['CUDA', 'XLA']\n--- if kind.upper() in KINDS: reached() ---",
        "match kind.upper():\n    case 'CUDA':\n        reached()",
        "class Base:\n    def check_cuda(self): reached()\n"
        "--- getattr(self, 'check_' + kind, print)() ---",
        "class Kinds:\n    cuda = True\n--- if getattr(Kinds, kind, False): reached() ---",
        "def test_cudnn():\n    if not TEST_CUDNN:\n        return\n    reached()\n--- pass ---",
        "if FUSED:\n    with sdpa_kernel(CUDNN_ATTENTION):\n        reached()",
    ],
)
def test_other_spellings_are_reported(example):
    assert reported(example)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("torch.has_cuda", "npu_support.TEST_NPU"),
        ("torch._C._has_cuda", "npu_support.TEST_NPU"),
        ("torch.backends.cuda.is_built()", "torch.npu.is_available()"),
        ("torch.version.cuda is not None", "npu_support.BASELINE_VERSION is not None"),
        (
            "torch.profiler.ProfilerActivity.CUDA in torch.profiler.supported_activities()",
            "torch_npu.profiler.ProfilerActivity.NPU in torch_npu.profiler.supported_activities()",
        ),
        ("TEST_CUDNN", "npu_support.TEST_NPU"),
        ("torch.backends.cudnn.is_available()", "torch.npu.is_available()"),
        ("self.has_cudnn()", "torch.npu.is_available()"),
        ("torch.cuda.has_magma", "npu_support.TEST_NPU"),
        ("common_cuda.PLATFORM_SUPPORTS_BF16_ATOMICS", "npu_support.TEST_NPU_BF16"),
        (
            "torch.cuda.get_device_capability() >= (7, 5)",
            "npu_support.get_device_capability() >= (7, 5)",
        ),
        ("kind in 'cpu cuda'.split()", "kind in 'cpu npu'.split()"),
        (r"re.match(r'cuda(:\d+)?$', device)", r"re.match(r'npu(:\d+)?$', device)"),
        ("re.match('^(cpu|cuda)', device)", "re.match('^(cpu|npu)', device)"),
        ("dict(cpu=0, cuda=3).get(kind)", "dict(cpu=0, npu=3).get(kind)"),
        ("kind.upper() in ['CUDA', 'XLA']", "kind.upper() in ['NPU', 'XLA']"),
    ],
)
def test_what_is_understood_is_ported(before, after):
    result = ported(f"if {before}:\n    reached()")
    assert f"if {after}:".encode() in result.source
    assert not hiding(result.references)


@pytest.mark.parametrize(
    "example",
    [
        "if not SM90OrLater:\n    self.skipTest('needs sm90')\nreached()",
        "if size and not SM90OrLater:\n    raise unittest.SkipTest('needs sm90')\nreached()",
        "if SM90OrLater:\n    reached()\nelse:\n    pytest.skip('needs sm90')",
        "if SM90OrLater:\n    self.skipTest('fails on sm90')\nreached()",
        "if SM90OrLater:\n    return\nreached()",
        "if not SM90OrLater:\n    reached()",
        "if not SM90OrLater:\n    self.skipTest('needs sm90')\nif IS_THOR:\n    reached()",
        "--- pass ---\n@unittest.skipIf(not SM90OrLater, 'sm90')\ndef test_more():\n"
        "    if IS_THOR: reached()",
        "torch.cuda.tunable.enable()\nif SM90OrLater:\n    reached()",
        "ON = SM90OrLater\n--- pass ---\n@unittest.skipUnless(ON, 'sm90')\ndef test_more(): pass",
        "tolerance = 1 if SM90OrLater else 2\nself.assertEqual(a, b, atol=tolerance)",
        "if SM90OrLater:\n    tolerance = 1\nself.assertEqual(a, b, atol=tolerance)",
        "if SM90OrLater:\n    check(a, atol=1)\nelse:\n    check(a, atol=2)",
        "first()\nif SM90OrLater:\n    with self.assertRaises(Error):\n        run()",
        "first()\nif SM90OrLater:\n    print('sm90')",
        "if TEST_WITH_ROCM and SM90OrLater:\n    reached()",
        "if torch.cuda.get_device_capability() < (7, 0):\n    return\nreached()",
        "major, minor = torch.cuda.get_device_capability()\nif major >= 8:\n    reached()",
        "if torch.cuda.get_device_properties(0).total_memory > 2**30:\n    reached()",
        "if torch.version.cuda >= '11.8':\n    reached()",
        "ways = [A]\nif FUSED:\n    ways.append(CUDNN_ATTENTION)\nfor way in ways:\n    reached()",
        "if device[:3] != 'cpu':\n    reached()",
        "if device[:4] == 'npu:':\n    reached()",
        "for use_cuda in (True, False):\n    if use_cuda:\n        reached()",
        "for library in ('cublas', 'cublaslt'):\n    if library == 'cublas':\n        reached()",
        "if config.triton.cudagraphs:\n    reached()",
        "if torch.backends.cudnn.enabled:\n    reached()",
        "if 'TORCH_CUDNN_SWITCH' in os.environ:\n    reached()",
        "if device[: len('cuda')] == 'cuda':\n    reached()",
        "for each in devices[:4]:\n    reached()",
        "assert SM90OrLater\nreached()",
        "try:\n    import cupy\nexcept ImportError:\n    self.skipTest('no cupy')\nreached()",
    ],
)
def test_what_loses_nothing_silently_is_not_reported(example):
    assert reported(example) == []


def test_the_report_names_the_reference_and_the_place_that_it_decides():
    [hidden] = reported("on = SM90OrLater\nfirst()\nif on:\n    reached()")
    assert (hidden.text, hidden.test) == ("SM90OrLater", "TestIt::test_it")
    assert (hidden.decides, hidden.decided_at) == ("whether a block runs", (hidden.line + 2,))


@pytest.mark.parametrize("code", ["FAST = SM90OrLater", "def is_fast():\n    return SM90OrLater"])
def test_a_helper_file_cannot_know_what_others_do_with_its_answer(code):
    [hidden] = hiding(port((TOP + code).encode(), "test/helper.py", Options()).references)
    assert hidden.decides == "a value that other files use"


def test_a_hand_edit_that_names_both_devices_hides_nothing():
    text = source("if kind == 'cuda' or kind == 'npu':\n    reached()")
    assert not hiding(port(text, PATH, Options(), as_written=True).references)


def test_a_long_chain_of_flags_is_followed():
    flags = "".join(f"on{n + 1} = on{n}\n" for n in range(1500))
    assert reported(f"on0 = SM90OrLater\n{flags}--- if on1500: reached() ---")
