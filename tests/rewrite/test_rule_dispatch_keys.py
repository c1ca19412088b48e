from rule_examples import changes, leaves

test_changes = changes(
    "dispatch-keys",
    ('lib.impl("f", f, "CUDA")', 'lib.impl("f", f, "PrivateUse1")'),
    ('k = "AutogradCUDA"', 'k = "AutogradPrivateUse1"'),
    ("torch._C.DispatchKey.CUDA", "torch._C.DispatchKey.PrivateUse1"),
    (
        "from torch.autograd import DeviceType\nDeviceType.CUDA",
        "from torch.autograd import DeviceType\nDeviceType.PrivateUse1",
    ),
)

test_keeps = leaves("kept", "Mine.CUDA", 'x = "TestFooCUDA"', "DispatchKey.CUDA")
test_reports = leaves("reported", 'x = "CUDA"', 'parametrize("key", ["AutogradCUDA"])')
