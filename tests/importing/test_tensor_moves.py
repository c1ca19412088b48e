"""`move_to_npu` is offered only where it does all that the patch did."""

import textwrap

import pytest
from patch_kit import CPU_ONLY, TOLERANCE, changed, diff, manual, state, tree

from porter.importing.tensor_moves import movable_tests
from porter.patching.hand_edits import find_hand_edits

HEAD = """\
class Net(nn.Module):
    def __init__(self):
        self.weight = nn.Parameter(torch.ones(1))


class Legacy(nn.Module):
    def __init__(self):
        self.weight = nn.Parameter(torch.Tensor(1))


class TestA(TestCase):
    def test_a(self):
"""
# What the patch adds is between « and ».
COVERED = [
    "x = torch.ones(2)«.npu()»",
    'x = torch.randn(2«, device="npu"», requires_grad=True)',
    "x = (torch.rand(2) * 2).float()«.to('npu:0')»",
    "m = nn.Linear(1, 2)«.npu()»\ny = torch.ones_like(m.weight)«.npu()»",
    "for m in [Net()«.npu()»]:\n    check(m.weight.clone()«.npu()»)",
]
NOT_COVERED = [
    "x = torch.from_numpy(a)«.npu()»",
    "x = torch.FloatTensor(2)«.npu()»",
    "x = self.data«.npu()»",
    "x = random_split(torch.ones(2)«.npu()», [1, 1])",
    "x = make()«.npu()»",
    "m = Legacy()«.npu()»",
    "m = Imported()«.npu()»",
    "x = torch.ones(2)\nself.assertEqual(f(x), f(x«.npu()»))",
    'x = torch.ones(2)«.to("npu:1")»',
    'x = torch.ones(2)«.to("npu", torch.half)»',
    "x = torch.ones(2)«.npu()»\ny = torch.ones(2).numpy()",
    "x = torch.ones(2)«.npu()  # see the ticket»",
    "x = torch.ones(2)«.npu()»\nself.assertEqual(x, 1«, atol=1»)",
    'x = helper(2«, device="npu"»)',
    "@torch.jit.script\ndef f():\n    return torch.ones(2)«.npu()»",
]


def movable(body):
    text = HEAD + textwrap.indent(body, " " * 8) + "\n"
    parts = text.replace("»", "«").split("«")
    old, new = "".join(parts[::2]).encode(), "".join(parts).encode()
    return movable_tests(old, find_hand_edits(old, new, "why"))


@pytest.mark.parametrize("body", COVERED)
def test_covered(body):
    assert movable(body) == {"TestA::test_a": False}


@pytest.mark.parametrize("body", NOT_COVERED)
def test_not_covered(body):
    assert movable(body) == {}


def test_tensors_that_the_patch_left_on_the_cpu_are_noticed():
    assert movable("x = torch.ones(2)«.npu()»\ny = torch.zeros(2)") == {"TestA::test_a": True}


def test_the_offer_can_be_taken_at_once_or_after_a_first_import(project, tmp_path):
    moves = ("ones(2)", "ones(2).npu()"), ("rand(3)", 'rand(3, device="npu")')
    folder = tree(project, {"a.patch": diff("test_a.py", CPU_ONLY, *moves, TOLERANCE)})
    project.upstream({"test_a.py": CPU_ONLY})
    output = project.porter("import", folder)
    assert "--move-to-npu would replace the edits in 1 test: TestAdd::test_device" in output
    assert "x = torch.ones(2).npu()" in changed(manual(project, "test_a.py"))

    output = project.porter("import", folder, "--move-to-npu", "--lines")
    assert "rule (move_to_npu): +        x = torch.ones(2).npu()" in output
    assert len(changed(manual(project, "test_a.py"))) == 2
    assert "on_npu\n    def test_device(self):\n        x = torch.ones(2)\n" in (
        project.generated("test_a.py").read_text()
    )
    project.porter("regen", "--check")
    once = state(project)
    assert "--move-to-npu" not in project.porter("import", folder)
    assert state(project) == once

    other = type(project)(tmp_path / "other")
    other.upstream({"test_a.py": CPU_ONLY})
    other.porter("import", folder, "--move-to-npu")
    assert state(other)[:2] == once[:2]
