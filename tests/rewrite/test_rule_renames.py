import pytest
from rule_examples import changes, run

RENAMES = (("torch.cuda.tunable", "torch.npu.aoe"), ("torch.old", "torch.new"), ("pin", "pinned"))

test_changes = changes(
    "renames",
    ("torch.cuda.tunable.enable()", "torch.npu.aoe.enable()"),
    ("torch.old(1)", "torch.new(1)"),
    ("x.pin()", "x.pinned()"),
    renames=RENAMES,
)


@pytest.mark.parametrize("code", ["torch.older(1)", "mine.old(1)", "x = 'old'  # pin"])
def test_keeps(code):
    assert run(code, renames=RENAMES)[0] == code + "\n"
