from rule_examples import leaves

test_keeps = leaves(
    "kept",
    "def test_cuda(): pass",
    "class TestCuda: pass",
    "cuda = 1\nprint(cuda)",
    "x_cuda = barracuda(use_cuda=True)",
    "def f():\n    global cuda_ready",
    "try: pass\nexcept E as cuda_error: pass",
    "match x:\n    case A(is_cuda=cuda_flag): pass",
    "event.self_cuda_time_total",
    'keys = ("CPU", "AutogradCUDA", "XLA")',
    f"known = {['torch.cuda.init', *map('torch.f{}'.format, range(20))]}",
)
