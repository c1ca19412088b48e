from rule_examples import changes, leaves

test_changes = changes(
    "versions",
    ('torch.version.cuda.split(".")', 'npu_support.BASELINE_VERSION.split(".")'),
    ('torch.version.cuda >= "11.0"', 'npu_support.BASELINE_VERSION >= "11.0"'),
    ("float(torch.version.cuda)", "float(npu_support.BASELINE_VERSION)"),
    ("torch.version.cuda[:2]", "npu_support.BASELINE_VERSION[:2]"),
)

test_reports = leaves(
    "reported",
    "torch.version.cuda is None",
    "x = 1 if torch.version.cuda else 2",
    'torch.version.cuda == "12.1"',
    "print(torch.version.cuda)",
)
