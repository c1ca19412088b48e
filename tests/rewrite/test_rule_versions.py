from rule_examples import changes, leaves

test_changes = changes(
    "versions",
    ('torch.version.cuda.split(".")', 'npu_support.BASELINE_VERSION.split(".")'),
    ('torch.version.cuda >= "11.0"', 'npu_support.BASELINE_VERSION >= "11.0"'),
    ("float(torch.version.cuda)", "float(npu_support.BASELINE_VERSION)"),
    ("torch.version.cuda[:2]", "npu_support.BASELINE_VERSION[:2]"),
    ("torch.version.cuda is None", "npu_support.BASELINE_VERSION is None"),
    ("x = 1 if torch.version.cuda else 2", "x = 1 if npu_support.BASELINE_VERSION else 2"),
)

test_keeps = leaves(
    "kept", "torch.version.cuda = None", "self.assertEqual(info.version, torch.version.cuda)"
)
