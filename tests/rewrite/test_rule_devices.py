from rule_examples import changes, leaves

test_changes = changes(
    "devices",
    ("torch.ones(1, device='cuda')", "torch.ones(1, device='npu')"),
    ('x.to("cuda:1")', 'x.to("npu:1")'),
    ('f"cuda:{i}"', 'f"npu:{i}"'),
    ('f"cuda:{torch.cuda.current_device()}"', 'f"npu:{torch.npu.current_device()}"'),
    ('"cuda:%d" % i, "cuda:{}".format(i)', '"npu:%d" % i, "npu:{}".format(i)'),
    ('"cuda:" + str(i)', '"npu:" + str(i)'),
    ('d.type == "cuda" or "cuda" in d', 'd.type == "npu" or "npu" in d'),
    ('torch.autocast("cuda")', 'torch.autocast("npu")'),
    ('def f(device="cuda"): pass', 'def f(device="npu"): pass'),
    ('only_for = ("cpu", "cuda")', 'only_for = ("cpu", "npu")'),
    ('d = {"cuda": 1}', 'd = {"npu": 1}'),
    ('p = f"rank:{r}/cuda:{r}"', 'p = f"rank:{r}/npu:{r}"'),
    ("""f"{x.to('cuda')}" """, """f"{x.to('npu')}" """),
)

test_keeps = leaves(
    "kept",
    'x = "barracuda"',
    'torch.load("my_cuda.pt")',
    'os.path.join(root, "cuda")',
    'root / "cuda" / name',
    'x = "https://example.org/cuda/index.html"',
    'x = "rpc/cuda/test_agent"',
    'x = name + "_cuda"',
    'x = "{cuda}".format(cuda=1)',
    'parametrize("cuda", [True, False])',
    'run_tests(needs="cuda")',
    '[o for o in optim_db if "cuda" in o.supports_fused_on]',
    'torch.compile(f, backend="cudagraphs")',
    'x: "f32[1]cuda:0" = y',
)

test_reports_lists_of_faults = leaves(
    "reported",
    'xfail("ge", device_type="cuda")',
    'skips = defaultdict(set)\nskips["cuda"] = {"ge"}',
    'DecorateInfo(unittest.expectedFailure, device_type="cuda")',
)
