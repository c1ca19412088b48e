import importlib.util
import re
from pathlib import Path

from rule_examples import changes, leaves, run

from porter.rewrite.tables.messages import PRINTED_AS


def raises(text):
    return f"def test_it(self, device):\n    self.assertRaisesRegex(E, {text})"


test_changes = changes(
    "messages",
    (raises('"found cuda:0 and cpu"'), raises('"found npu:0 and cpu"')),
    (raises('"Expected a cuda device"'), raises('"Expected a npu device"')),
    (raises("\"the 'SparseCUDA' backend\""), raises("\"the 'Sparsenpu' backend\"")),
    (raises('"only available on CUDA"'), raises('"only available on NPU"')),
    (raises('"^Cannot pickle CUDA storage"'), raises('"^Cannot pickle NPU storage"')),
    (raises('"Tensors must be CUDA.*"'), raises('"Tensors must be NPU.*"')),
    (raises('"Some NCCL operations have"'), raises('"Some HCCL operations have"')),
    (raises('"Expected a CUDA device"'), raises('"Expected a npu device"')),
    (
        raises('"`torch.cuda.amp.custom_bwd.*` is deprecated"'),
        raises('"`torch_npu.npu.amp.custom_bwd.*` is deprecated"'),
    ),
    (raises("\"'Sparse(CUDA|CPU)' backend\""), raises("\"'Sparse(npu|CPU)' backend\"")),
    (
        raises('"8 GiB. GPU 0 has a total capacity of"'),
        raises('"8 GiB .NPU 0; .* total capacity"'),
    ),
    ('"CUDA graphs must be captured" in str(e)', '"NPU graphs must be captured" in str(e)'),
    (
        raises('"create CUDA storage with quantized dtype"'),
        raises('"create npu storage as .* dtype is not supported"'),
    ),
    (raises('"CUDA out of memory"'), raises('"NPU out of memory"')),
    ('f("release_lock_on_cudamalloc:True")', 'f("release_lock_on_npumalloc:True")'),
    (raises(r'r"is torch\.cuda\.FloatTensor"'), raises(r'r"is torch\.npu\.FloatTensor"')),
    ("""x = "tensor(1, device='cuda:0')" """, """x = "tensor(1, device='npu:0')" """),
    ('x = "CUDA_VISIBLE_DEVICES=0 run"', 'x = "ASCEND_RT_VISIBLE_DEVICES=0 run"'),
)

test_keeps = leaves(
    "kept",
    raises('"skipping cudagraphs due to"'),
    raises('"in test_cuda.py"'),
    raises('"Expected one of cpu, cuda"'),
    raises('"not compiled with CUDA enabled"'),
    'def test_it(self):\n    self.assertEqual(hipify("a"), "cudaMalloc")',
    'def test_it(self):\n    self.assertEqual(parse("a"), "nccl:all_reduce")',
    'x = "at::cuda::Stream"',
    r'x = r"C:\cuda:0"',
    'x = "cuda = {cuda}"',
)

test_reports = leaves(
    "reported",
    raises('"not supported on CUDA"'),
    raises('"never available on CUDA"'),
    raises('"bad type|CUDA error"'),
)


def test_text_that_only_cuda_prints_is_a_cause_to_skip():
    _, _, skips = run(raises('"CUDA error: invalid argument"'))
    assert [skip.cause for skip in skips] == ["CUDA's text 'CUDA error'"]


def test_a_warning_that_torch_npu_does_not_give_is_a_cause_to_skip():
    _, _, skips = run(raises('"`torch.cuda.amp.GradScaler.*` is deprecated"'))
    assert [skip.cause for skip in skips] == ["CUDA's deprecation warning"]


def test_the_installed_torch_npu_has_the_wording_that_the_rule_writes():
    package = Path(importlib.util.find_spec("torch_npu").origin).parent
    amp = "".join(path.read_text("utf-8") for path in (package / "npu" / "amp").glob("*.py"))
    assert set(re.findall(r"`([\w.]+)\(args...\)` is deprecated", amp)) >= {*PRINTED_AS.values()}
    assert "autocast(args...)` is deprecated" not in amp
    assert b"only available on NPU" in (package / "lib" / "libtorch_npu.so").read_bytes()


def test_the_word_input_does_not_make_a_test_use_the_device():
    code = 'def test_it(self):\n    self.assertEqual(parse(input), "a cuda word")'
    assert run(code)[0] == code + "\n"
