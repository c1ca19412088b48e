"""Files and tests that are about other hardware get a skip with a reason."""

import pytest
from rule_examples import PREAMBLE, run

from porter.rewrite.engine import port
from porter.workspace.rule_options import Options


@pytest.mark.parametrize(
    ("path", "subject"),
    [
        ("test/test_mps.py", "Apple's MPS"),
        ("test/xpu/test_gemm.py", "Intel's XPU"),
        ("test/inductor/test_cutlass_backend.py", "NVIDIA's CUTLASS"),
        ("test/distributed/test_c10d_ucc.py", "the UCC backend"),
        ("test/test_jumps.py", ""),
        ("test/test_check.py", ""),
        ("test/xpu/helpers.py", ""),
    ],
)
def test_a_file_is_skipped_before_its_own_imports(path, subject):
    ported = port(b'"""About it."""\nimport vendor\n', path, Options()).source
    added = f'{PREAMBLE}npu_support.skip_file("torch_npu lacks {subject}")\n' if subject else ""
    assert ported.decode() == f'"""About it."""\n{added}import vendor\n'
    assert port(ported, path, Options()).source == ported


FUSER = """
    GROUP = "prim::TensorExprGroup"

    class TestFuser(unittest.TestCase):
        def setUp(self):
            self.devices = ["cpu", "cuda"]

        def fuse(self, device="cuda"):
            self.assertAllFused(graph(device))

        def test_through_a_helper(self): self.fuse("cuda")
        def test_by_name(self): self.assertIn(GROUP, graph("cuda"))

        def test_each_device(self):
            for device in self.devices:
                self.fuse(device)

        def test_on_the_cpu(self): self.fuse("cpu")
        def test_values_only(self): self.assertEqual(run("cuda"), run("cpu"))
    """


def test_only_a_check_of_fusion_on_the_device_is_skipped():
    *_, skips = run(FUSER)
    assert {skip.test: skip.cause for skip in skips} == {
        f"TestFuser::test_{name}": "TorchScript's GPU fuser"
        for name in ("through_a_helper", "by_name", "each_device")
    }
