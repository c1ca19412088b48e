from rule_examples import changes, leaves, run


def raises(text):
    return f"def test_it(self, device):\n    self.assertRaisesRegex(E, {text})"


test_changes = changes(
    "messages",
    (raises('"found cuda:0 and cpu"'), raises('"found npu:0 and cpu"')),
    (raises('"Expected a cuda device"'), raises('"Expected a npu device"')),
    (raises("\"the 'SparseCUDA' backend\""), raises("\"the 'Sparsenpu' backend\"")),
    (raises('"CUDA out of memory"'), raises('"NPU out of memory"')),
    (raises(r'r"is torch\.cuda\.FloatTensor"'), raises(r'r"is torch\.npu\.FloatTensor"')),
    ("""x = "tensor(1, device='cuda:0')" """, """x = "tensor(1, device='npu:0')" """),
    ('x = "CUDA_VISIBLE_DEVICES=0 run"', 'x = "ASCEND_RT_VISIBLE_DEVICES=0 run"'),
)

test_keeps = leaves(
    "kept",
    raises('"skipping cudagraphs due to"'),
    raises('"in test_cuda.py"'),
    'def test_it(self):\n    self.assertEqual(hipify("a"), "cudaMalloc")',
    'def test_it(self):\n    self.assertEqual(parse("a"), "nccl:all_reduce")',
    'x = "at::cuda::Stream"',
    r'x = r"C:\cuda:0"',
    'x = "cuda = {cuda}"',
)

test_reports = leaves(
    "reported", raises('"not supported on CUDA"'), raises('"bad type|CUDA error"')
)


def test_text_that_only_cuda_prints_is_a_cause_to_skip():
    _, _, skips = run(raises('"CUDA error: invalid argument"'))
    assert [skip.cause for skip in skips] == ["CUDA's text 'CUDA error'"]


def test_the_word_input_does_not_make_a_test_use_the_device():
    code = 'def test_it(self):\n    self.assertEqual(parse(input), "a cuda word")'
    assert run(code)[0] == code + "\n"
