"""Files as they are really saved, newer syntax, and input past the limits."""

import pytest
from rule_examples import PATH, PREAMBLE

from porter.errors import PorterError
from porter.rewrite.engine import port
from porter.syntax import limits
from porter.workspace.rule_options import Options

BEFORE = """\
# 设备
import torch
def test_it():
    name = "设备"; x = torch.ones(1, device="cuda").cuda()  # on CUDA
    run('''
    import torch
    torch.cuda.init()
    ''')
    try: torch.cuda.tunable.enable(f"{x!r }")
    except KeyError : pass
"""
AFTER = f"""\
# 设备
{PREAMBLE}import torch
@npu_support.skip_npu("torch_npu lacks torch.cuda.tunable")
def test_it():
    name = "设备"; x = torch.ones(1, device="npu").npu()  # on NPU
    run('''
    import torch
    torch.npu.init()
    ''')
    try: torch.cuda.tunable.enable(f"{{x!r }}")
    except KeyError : pass
"""
SAVED = {
    "clean": lambda text: text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "gbk": lambda text: ("# coding: gbk\n" + text).encode("gbk"),
    "tabs": lambda text: text.replace("    ", "\t").encode(),
    "form feeds": lambda text: text.replace("    try", "\f\n    try").encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "final lone cr": lambda text: (text + "\r").encode(),
}


def ported(source):
    return port(source, PATH, Options()).source


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_ports_like_a_clean_file(save):
    assert ported(save(BEFORE)) == save(AFTER)


def test_a_sign_with_two_codes_keeps_the_one_that_it_had():
    head, sign = b"# coding: cp932\n", b"\x87\x90"
    assert sign.decode("cp932").encode("cp932") != sign
    line = b"y = '%s'\nx.cuda()\n" % sign
    assert ported(head + line) == head + PREAMBLE.encode() + line.replace(b"cuda", b"npu")


@pytest.mark.parametrize(
    "code",
    [
        "type Pair[T] = tuple[T, T]",
        "def f[T: int, *Ts, **P](a: T, *b: *Ts): x.cuda()",
        "class A[\n    T,\n    U = int,\n](B): y = 'cuda'",
        "class A[  # generic\n\n    T]: y = 'cuda'",
        "try: pass\nexcept* KeyError: x.cuda()",
        "try: pass\nexcept KeyError, OSError: x.cuda()",
        "a[*b, x.cuda()]",
        "a[f(1), *b, *c, lambda d, *, e: 1]",
        'f"{d["cuda"]} {x.to(f"cuda:{i}")}"',
        'f"{\n    x.cuda()  # a " in a comment\n}"',
        'f"{"\\n".join(x.cuda())}"',
        't"{x.cuda()!r:>{width}}"',
    ],
)
def test_syntax_newer_than_this_python(code):
    code += "\nx.cuda()\n"
    assert ported(code.encode()).decode() == PREAMBLE + code.replace("cuda", "npu")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (b"x.cuda()\ndef f(:\n", r"test_example\.py:2 does not parse"),
        (b"x.cuda()\ny = f'{x\n", r"test_example\.py:2 does not parse"),
        (b"x.cuda()\ny = f'{x.cuda() +}'\n", r"test_example\.py:2 does not parse"),
        (b"x.cuda()\nf'\0 cuda:{x}'", r"test_example\.py:2 does not parse"),
        (b"x.cuda()\n\n\ny = '\xff'\n", r"test_example\.py:4 is not valid utf-8"),
        (b"# coding: nonesuch\nx.cuda()\n", "unknown encoding"),
        (b"# coding: hex\nx.cuda()\n", "hex"),
        (b"x.cuda()" + b" " * limits.MAX_BYTES, "larger than 16 MiB"),
        (b"[" * 5000 + b"x.cuda()" + b"]" * 5000, "nests brackets"),
        (b"x.cuda()" + b" + f(a, b)" * 100_000, "chains more than"),
        (b"(x.cuda()" + b"\n.f()" * 100_000 + b")", "chains more than"),
        (b"not " * 100_000 + b"x.cuda()", "too deeply"),
        (b"if x.cuda(): pass\n" + b"elif y: pass\n" * 20_000, "too deeply"),
        (b"f'{" + b"x + " * 100_000 + b"x}'; x.cuda()", "chains more than"),
        (b'f"{' * 5000 + b"x.cuda()" + b'}"' * 5000, "too deeply"),
    ],
    ids=lambda value: repr(value[:24]),
)
def test_bad_input_is_refused_by_name(source, message):
    with pytest.raises(PorterError, match=message) as error:
        ported(source)
    assert PATH in str(error.value)


@pytest.mark.parametrize(
    "code",
    [
        "[" * limits.MAX_BRACKETS + "'cuda'" + "]" * limits.MAX_BRACKETS,
        "'cuda'" + " + y" * limits.MAX_CHAIN,
        "torch.cuda.init" + ".y" * (limits.MAX_CHAIN - 2),
        "x = (" + "'a' " * 5000 + "'cuda:0')",
        "x = [" + "a.b + 1, " * 5000 + "'cuda']",
        "x.cuda()  # " + "-" * 5000,
    ],
    ids=lambda code: code[:24],
)
def test_input_up_to_the_limits_is_ported(code):
    assert ported(code.encode()).decode() == PREAMBLE + code.replace("cuda", "npu")


def test_a_file_with_no_word_of_cuda_is_not_even_decoded():
    assert ported(b"y = '\xff'\n") == b"y = '\xff'\n"
