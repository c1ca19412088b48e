"""What must hold of any file: generated ones, and torch's own test harness."""

import ast
import importlib.util
import random
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from rule_examples import HARNESS, HEADER, PATH

from porter.errors import PorterError
from porter.rewrite.engine import port
from porter.workspace.rule_options import Options

WORD = re.compile(rb"(?i)cuda|nccl|nvtx|cudnn|cublas")
ATOMS = [
    "torch.cuda.Stream()", "torch.cuda.tunable.enable()", "torch.cuda.CUDAGraph", "x.is_cuda",
    "torch._C._cuda_getDevice()", "torch.version.cuda", "TEST_CUDA", "TEST_CUDNN", "GPU_TYPE",
    "dist.is_nccl_available()", "x_cuda", "'cuda'", "'cuda:0'", "'nccl'", "'cpu:gloo,cuda:nccl'",
    "'CUDA error'", "'CUDA'", "'é cuda:1 barracuda'", "'torch.cuda.FloatTensor'", "b'cuda'",
    "'CUDA_VISIBLE_DEVICES'", "'import torch; torch._C._cuda_init()'", "'needs CUDA and NCCL'", "1",
]  # fmt: skip
EXPRESSIONS = [
    "({}).cuda()", "f({}, use_cuda={})", "[{}, {}]", "({} if {} else {})", "({} == {})",
    "(not {})", "({} and {})", "(lambda x: {})", "[{} for x in {}]", "getattr({}, {})",
    "dict({{{}: {}}})", "g(  # CUDA\n{},\n)", "torch.cuda.graph(cuda_graph={})", "({})[{}]",
]  # fmt: skip
STATEMENTS = [
    "y = {}", "assert {}, {}", "self.assertEqual({}, {})", "self.assertRaisesRegex(E, {})",
    "if {}:\n    self.skipTest({})", "with {} as z:\n    helper({})  # on CUDA", "print({})",
    "from torch.cuda import Event, tunable", "'''About CUDA.'''",
]  # fmt: skip
DAMAGE = [
    sign.encode()
    for sign in [*"\"'{}()[]#\\\n\r\f\t\0 .,:!=*%é\xa0\uff431", "", "\\\n", "{x}", "f'"]
]
DECORATORS = ["onlyCUDA", "unittest.skipIf({}, {})", "skipCUDAIf({}, {})", "parametrize('a', [{}])"]


def filled(templates, rng, depth=2):
    template = rng.choice(templates)
    return template.format(*(expression(rng, depth) for _ in range(template.count("{}"))))


def expression(rng, depth):
    roll = rng.random()
    if not depth or roll < 0.4:
        return rng.choice(ATOMS)
    if roll < 0.5:
        return f'f"""cuda:{{{rng.choice(ATOMS)}}}\n{{{{ {{({rng.choice(ATOMS)})!r:>4}}"""'
    return filled(EXPRESSIONS, rng, depth - 1)


def generated(seed):
    rng = random.Random(seed)

    def block():
        code = "\n".join(filled(STATEMENTS, rng) for _ in range(rng.randint(1, 4)))
        return textwrap.indent(code, "    ")

    tests = (f"@{filled(DECORATORS, rng)}\ndef test_cuda_{n}(self):\n{block()}\n" for n in range(3))
    return (
        f"{HEADER}{HARNESS}{filled(STATEMENTS, rng)}\ndef helper(x):\n{block()}\n"
        f"class TestCuda:\n{textwrap.indent(''.join(tests), '    ')}"
    ).encode()


def tested(source):
    """The names of a file's definitions, and how many assertions it has."""
    nodes = list(ast.walk(ast.parse(source)))
    names = [node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    calls = sum(getattr(node, "attr", "").startswith("assert") for node in nodes)
    return names, calls + sum(isinstance(node, ast.Assert) for node in nodes)


tested.__test__ = False


def check(source):
    result = port(source, PATH, Options())
    mentioning = {n for n, line in enumerate(source.splitlines(), 1) if WORD.search(line)}
    assert mentioning <= {reference.line for reference in result.references}
    if result.source != source:
        assert tested(result.source) == tested(source)
        assert port(result.source, PATH, Options()).source == result.source
    return result.source


@pytest.mark.parametrize("seed", range(150))
def test_generated_files(seed):
    source = generated(seed)
    result = check(source)
    crlf = port(source.replace(b"\n", b"\r\n"), PATH, Options()).source
    assert crlf == result.replace(b"\n", b"\r\n")


def test_torch_s_own_harness():
    folder = Path(importlib.util.find_spec("torch").origin).parent / "testing" / "_internal"
    sources = [path.read_bytes() for path in sorted(folder.rglob("*.py"))]
    assert sum(check(source) != source for source in sources) > 20


def test_the_output_depends_on_neither_the_hash_seed_nor_the_files_before():
    sources = [generated(seed) for seed in range(30)]
    code = """
        import ast, sys
        from porter.rewrite.engine import port
        from porter.workspace.rule_options import Options
        print([port(source, "", Options()) for source in ast.literal_eval(input())[::-1]][::-1])
    """
    other = subprocess.run(
        [sys.executable, "-X", "utf8", "-c", textwrap.dedent(code)],
        input=repr(sources),
        env={"PYTHONHASHSEED": "7"},
        capture_output=True,
        encoding="utf-8",
        check=True,
    )
    assert other.stdout.strip() == repr([port(source, "", Options()) for source in sources])


@pytest.mark.parametrize("seed", range(150))
def test_a_damaged_file_is_ported_or_refused(seed):
    rng = random.Random(seed)
    source = bytearray(generated(seed))
    at = rng.choice([found.start() for found in WORD.finditer(source)]) + rng.randint(-8, 8)
    source[at : at + rng.randint(0, 2)] = rng.choice(DAMAGE)
    try:
        result = port(bytes(source), PATH, Options())
    except PorterError as error:
        assert PATH in str(error)
    else:
        assert port(result.source, PATH, Options()).source == result.source
