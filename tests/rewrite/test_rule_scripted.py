from rule_examples import changes, leaves, run


def scripted(code):
    return f"@torch.jit.script\ndef f(x):\n    return {code}"


test_changes = changes(
    "scripted",
    (scripted("x.cuda().cpu()"), scripted('x.to("npu").cpu()')),
    (
        "def f(x): return x.cuda()\nself.checkScript(f, (y.cuda(),))",
        'def f(x): return x.to("npu")\nself.checkScript(f, (y.npu(),))',
    ),
)

test_reports = leaves(
    "reported",
    scripted("x.is_cuda"),
    scripted("x.cuda(1)"),
    scripted("torch.cuda.current_device()"),
)


def test_a_namesake_in_another_test_is_not_scripted():
    code = "def test_a():\n    def f(x): x.cuda()\ndef test_b():\n    torch.jit.script(f)"
    assert "x.npu()" in run(code)[0]
