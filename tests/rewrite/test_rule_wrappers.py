from rule_examples import changes, leaves

test_changes = changes(
    "wrappers",
    ("_do_cuda_memory_leak_check = True", "_do_cuda_memory_leak_check = False"),
    ("A._do_cuda_non_default_stream = True", "A._do_cuda_non_default_stream = False"),
)

test_keeps = leaves(
    "kept", "_do_cuda_memory_leak_check = False", "x = a._do_cuda_non_default_stream"
)
