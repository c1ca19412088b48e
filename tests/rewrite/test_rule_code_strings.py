from rule_examples import changes, leaves, run

test_changes = changes(
    "code-strings",
    (
        """s = "import torch; torch.cuda.CUDAGraph(); x.to('cuda')" """,
        """s = "import torch; torch.npu.NPUGraph(); x.to('npu')" """,
    ),
    (r's = "import torch\nx.to(\"cuda\").cuda()"', r's = "import torch\nx.to(\"npu\").npu()"'),
    (
        's = """\\\n    import torch\n    if x:\n        torch.cuda.init()\n"""',
        's = """\\\n    import torch\n    if x:\n        torch.npu.init()\n"""',
    ),
    (
        's = f"import torch; d = {{1: torch.cuda.{name}({n})}}"',
        's = f"import torch; d = {{1: torch.npu.{name}({n})}}"',
    ),
    (
        's = "import torch; torch._C._cuda_init()"',
        's = "import torch; import torch_npu; torch_npu._C._npu_init()"',
    ),
)

test_keeps = leaves(
    "kept",
    's = "import torch; use_cuda = True"',
    's = "import torch\\ndef f(torch): torch.cuda.init()"',
    's = "import torch  # CUDA"',
    's = "#include <cuda.h>\\nint f() { return cudaFree(0); }"',
)


def test_what_the_code_lacks_skips_the_test_that_runs_it():
    _, _, skips = run('def test_it():\n    run("import torch; torch.cuda.tunable.enable()")')
    assert [skip.cause for skip in skips] == ["torch.cuda.tunable"]


test_keeps_text_that_is_only_data = leaves(
    "kept",
    'self.assertEqual(len("model.cuda()"), 12)',
    'text = "torch.cuda.synchronize()"\nself.assertEqual(text.split(".")[1], name)',
    'self.assertEqual("x.is_cuda".upper(), shouted)',
    'def test_it():\n    assert tidy(" x.cuda()") == "x.cuda()"',
    'self.assertEqual(len("import torch; torch.cuda.init()"), 31)',
    'def size(text): return len(text)\nsize("x.cuda()")',
)

test_changes_text_that_is_run = changes(
    "code-strings",
    ('eval("x.cuda()")', 'eval("x.npu()")'),
    ('line = "x.cuda()"\nexec(dedent(head + line))', 'line = "x.npu()"\nexec(dedent(head + line))'),
    ('def go(text): exec(text)\ngo("x.cuda()")', 'def go(text): exec(text)\ngo("x.npu()")'),
)
