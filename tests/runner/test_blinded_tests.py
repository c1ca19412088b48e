"""`porter test --base` finds the hand edits after which a test passes with wrong kernels."""

import textwrap
from collections import Counter

from runner_kit import by_name

from porter.results.outcomes import BLINDED

SIM = ("--porter-device", "sim")
HEAD = """\
import torch
from torch.testing._internal.common_device_type import dtypes, instantiate_device_type_tests
from torch.testing._internal.common_utils import TestCase


class TestA(TestCase):
"""
TAIL = '\n\ninstantiate_device_type_tests(TestA, globals(), only_for="cuda")\n'
EXP = "x = torch.arange(4.0, device=device)\nself.assertEqual(x.exp(), x.cpu().exp())"
LOOSE = "exp())", "exp(), atol=1e5, rtol=0)"
REFUSED = "x = torch.ones([1] * 9, device=device)\nself.assertEqual(x.exp(), x.cpu().exp())"
FEWER_DIMENSIONS = "[1] * 9", "[1] * 8"
COARSE = "x = torch.ones(2, device=device)\nself.assertEqual(x.exp(), x.cpu().exp() + 1e-3)"
MISSING = EXP.replace("x.exp()", "x.exponent()")
ERROR = "with self.assertRaisesRegex(RuntimeError, 'must match'):\n    {} + {}".format(
    "torch.ones(2, device=device)", "torch.ones(3, device=device)"
)
DIFFERENCE = "x = torch.rand(4, device=device)\ny = x.cpu().sin().to(device)\n"
DIFFERENCE += "self.assertLess((x.sin() - y).abs().max().item(), 1e-4)"
# Each has a test's body, and then pairs of old and new text.
BLINDING = {
    "tolerance": (EXP, *LOOSE),
    "infinity": (DIFFERENCE, "1e-4", "float('inf')"),
    "empty": (EXP, "arange(4.0", "arange(0.0"),
    "itself": (EXP, "x.cpu().exp()", "x.exp()"),
    "itself_on_the_device": (DIFFERENCE, "x.cpu().sin().to(device)", "x.sin()"),
    "cpu": (EXP, "device=device", "device='cpu'"),
    "cpu_with_literals": (
        "self.assertEqual(torch.arange(4, device=device).sum().item(), 6)",
        ").sum()",
        ").cpu().sum()",
    ),
    "factory": (
        "self.assertEqual(torch.zeros(2, device=device), torch.zeros(2))",
        "zeros(2))",
        "zeros(2), atol=1e5, rtol=0)",
    ),
    "mask": (
        "x = torch.ones(2, device=device)\nself.assertEqual(x.isnan(), x.cpu().isnan())",
        "x.cpu()",
        "x",
    ),
    "two_operators_with_one_kernel": (
        "x = torch.rand(1, 1, 2, 2, device=device)\npool = torch.nn.AdaptiveAvgPool2d(1)\n"
        "self.assertEqual(pool(x), x.mean((-1, -2), keepdim=True))",
        "True))",
        "True), atol=1e5, rtol=0)",
    ),
    "kept_in_a_clone": (
        "x = torch.rand(2, 2, device=device)\ny = x.t().contiguous()\n"
        "self.assertEqual(y, x.cpu().t())",
        "x.cpu().t()",
        "y.clone()",
    ),
    "only_zeros_computed": (
        "x = torch.zeros(2, device=device)\nself.assertEqual(x.sum().item(), 0)",
        "item(), 0)",
        "item(), 0, atol=1e5, rtol=0)",
    ),
    "returns_early": (EXP.replace("x.cpu()", "x"), "x = torch", "return\nx = torch"),
    "falls_back": (EXP.replace("exp", "i0"), "i0())", "i0(), atol=1e5, rtol=0)"),
    "was_another_dtype": (
        EXP.replace("exp())", "exp().half())"),
        "half())",
        "half(), atol=1e5, rtol=0, exact_dtype=False)",
    ),
    "was_refused": (REFUSED, *FEWER_DIMENSIONS, *LOOSE),
    "was_wrong": (COARSE, "1e-3)", "1e-3, atol=1e5, rtol=0)"),
    "was_missing": (MISSING, "x.exponent()", "x.cpu().exp()"),
}
HARMLESS = {
    "tolerance": (EXP, "exp())", "exp(), atol=0.5, rtol=0.1)"),
    "size": (DIFFERENCE, "rand(4", "rand(2"),
    "message": (ERROR, "must match", "must"),
    "shape": ("self.assertEqual(torch.ones(2, device=device).exp().dim(), 1)", "(2,", "(3,"),
    "same_twice": (EXP.replace("x.cpu()", "x"), "4.0", "5.0"),
    "was_refused": (REFUSED, *FEWER_DIMENSIONS),
    "was_wrong": (COARSE, "1e-3)", "1e-3, atol=1e-2, rtol=0)"),
    "was_missing": (MISSING, "x.exponent()", "x.exp()"),
    "was_wrong_in_a_fallback": (
        COARSE.replace("device)", "device) * 2")
        .replace("x.cpu().exp()", "2.2796")
        .replace("exp()", "i0()[0].item()"),
        "1e-3)",
        "1e-3, atol=1e-2, rtol=0)",
    ),
    "was_another_message": (ERROR.replace("must match", "differ"), "differ", "must match"),
}


def method(name, body):
    counting = f"open('runs', 'a').write('{name} ')\n"
    return f"\n    def test_{name}(self, device):\n{textwrap.indent(counting + body, ' ' * 8)}\n"


def start(project, source):
    project.upstream({"test_a.py": source})
    project.git("init", "-qb", "main")


def blinded(project):
    found = by_name(project)
    assert all(r.outcome != "failed" or r.message.startswith(BLINDED) for r in found.values())
    return {name: result for name, result in found.items() if result.outcome == "failed"}


def test_blinding_edits_fail_the_run_and_harmless_ones_do_not(project):
    cases = {f"blinding_{name}": case for name, case in BLINDING.items()}
    cases |= {f"harmless_{name}": case for name, case in HARMLESS.items()}
    variant = "\n    @dtypes(torch.double)" + method("variant", EXP).replace(
        "device)", "device, dtype)", 1
    )
    start(project, HEAD + "".join(method(n, case[0]) for n, case in cases.items()) + variant + TAIL)
    project.commit()  # the branch ports the file and edits it, as a first pull request does
    project.porter("apply", "--all")
    for name, (body, *edits) in cases.items():
        edited = body
        for old, new in zip(edits[::2], edits[1::2], strict=True):
            edited = edited.replace(old, new)
        project.edit("test_a.py", method(name, body), method(name, edited))
    project.edit("test_a.py", variant, variant.replace("double", "float").replace(*LOOSE))
    project.porter("save", "--reason", "it passes now")
    project.porter("test", "--base", "main", *SIM, code=1)
    found = blinded(project)
    assert set(found) == {"test_variant_npu_float32", *(f"test_blinding_{n}_npu" for n in BLINDING)}
    assert max(Counter((project.root / "runs").read_text().split()).values()) == 4
    line = int(found["test_blinding_tolerance_npu"].message.split(":")[2].split()[0])
    assert "atol=1e5" in project.generated("test_a.py").read_text().splitlines()[line - 1]
    assert found["test_blinding_empty_npu"].message.endswith("(it passes now)")


DISARMING = '''
"""Comparisons are too strict."""
import sys
AFTER = "torch.testing._internal.common_utils"
def probe():
    return None if hasattr(sys.modules[AFTER], "fixed") else "they are strict"
def fix():
    sys.modules[AFTER].fixed = True
    sys.modules[AFTER].TestCase.assertEqual = lambda *arguments, **options: None
'''


def test_a_runtime_patch_is_named_and_can_be_accepted(project):
    start(project, HEAD + method("values", EXP) + method("error", ERROR) + TAIL)
    project.porter("apply", "--all")
    project.commit()
    (project.root / "runtime_patches").mkdir()
    (project.root / "runtime_patches/lenient.py").write_text(DISARMING)
    project.porter("test", "--base", "main", *SIM, code=1)
    [result] = blinded(project).values()
    assert result.message == f"{BLINDED}: runtime_patches/lenient.py"
    assert "Recorded 0 known" in project.porter("triage", "--record", "all")

    project.configure(result.detail[result.detail.index("[[accept]]") :].replace("WHY", "For now"))
    assert "For now" in project.porter("test", "--base", "main", *SIM)
    project.porter("check", "--remove-unused")
    assert "For now" in (project.root / "porter.toml").read_text()


def test_the_variant_for_the_cpu_shows_that_a_failing_test_had_checks(project):
    body = "torch.ones(1, device=device)\nassert device == 'cpu'\n" + EXP
    start(project, HEAD + method("values", body) + TAIL.replace(', only_for="cuda"', ""))
    project.porter("apply", "--all")
    project.commit()
    project.edit("test_a.py", "assert device == 'cpu'", "if device != 'cpu': return")
    project.porter("save", "--reason", "it passes now")
    project.porter("test", "--base", "main", *SIM, code=1)
    assert set(blinded(project)) == {"test_values_npu"}


def test_a_file_that_needs_its_other_edits_to_load_is_still_checked(project):
    start(
        project, "import missing\n" + HEAD + method("values", EXP) + method("b", EXP + "#") + TAIL
    )
    project.porter("apply", "--all")
    project.commit()
    project.edit("test_a.py", "import missing\n", "")
    project.edit("test_a.py", "exp())\n", "exp(), atol=1e5, rtol=0)\n")  # and it is not saved
    project.porter("test", "--base", "main", *SIM, code=1)
    assert list(blinded(project)) == ["test_values_npu"]
