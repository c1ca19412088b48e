"""The table of operator limits, the script that makes it, and what each chip family refuses."""

import subprocess
import sys
from pathlib import Path

import pytest

from porter.errors import PorterError
from porter.simulator import machine
from porter.simulator.refusals import collectives, predict, table

SCRIPT = Path(__file__).parents[2] / "scripts" / "make_operator_table.py"
DOCUMENT = """
| <term>Atlas 训练系列产品</term> | \N{MULTIPLICATION SIGN} |
aclnnStatus aclnnTwistGetWorkspaceSize(const aclTensor *x, double by, int64_t n, aclTensor *y)
aclnnStatus aclnnKnotGetWorkspaceSize(const aclTensor *rope, const aclTensor *x, aclTensor *y)
## aclnnTwistGetWorkspaceSize
<table>
<tr><th>参数名</th><th>数据类型</th><th>数据格式</th><th>维度</th></tr>
<tr><td>x</td><td>FLOAT、BFLOAT16、INT8</td><td>ND</td><td>1-8</td></tr>
<tr><td>y</td><td>FLOAT、BFLOAT16、INT8、BOOL</td><td>ND</td><td>1-8</td></tr>
</table>
- <term>Atlas 推理系列产品</term>: 不支持BFLOAT16、INT8。
**返回值**
## aclnnKnotGetWorkspaceSize
- rope(aclTensor*): 支持FLOAT。
- x(aclTensor*): 支持FLOAT16。
  - <term>Atlas A3 训练系列产品</term>: 额外支持DOUBLE。
**返回值**
"""
CORRECTIONS = """
[[correction]]
operators = "aclnnTwist"
parameters = "x"
chips = "A3"
refuses = "int8"
source = "a run"
"""


def test_the_script_reads_each_parameter_from_its_document(tmp_path):
    files = {
        "ops/math/knot/docs/aclnnKnot.md": DOCUMENT,
        "corrections.toml": CORRECTIONS,
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
    options = ["--corrections", "corrections.toml", "--output", "table.tsv"]
    subprocess.run([sys.executable, SCRIPT, "ops", *options], cwd=tmp_path, check=True)

    limits = {chip: table.load(chip, tmp_path / "table.tsv") for chip in table.CHIPS}
    found = {
        chip: {
            f"{operator} {position}": " ".join(sorted(limit.dtypes))
            for operator, parameters in operators.items()
            for position, limit in parameters.items()
        }
        for chip, operators in limits.items()
    }
    a2 = {
        "aclnnTwist 0": "bfloat16 float32 int8",
        "aclnnTwist 2": "bfloat16 bool float32 int8",
        "aclnnKnot 0": "float32",
        "aclnnKnot 1": "float16 float64",
    }
    assert found == {
        "910A": {},
        "A2": a2,
        "A3": a2 | {"aclnnTwist 0": "bfloat16 float32"},
        "310P": a2
        | {"aclnnTwist 0": "float32", "aclnnTwist 2": "bool float32", "aclnnKnot 1": "float16"},
    }
    twist = limits["A3"]["aclnnTwist"][0]
    assert (twist.parameter, twist.max_rank) == ("x", 8)
    assert twist.source == "ops/math/knot/docs/aclnnKnot.md and a run"


@pytest.mark.parametrize("chip", table.CHIPS)
def test_each_row_names_its_source_and_only_known_dtypes(chip):
    limits = [limit for operator in table.load(chip).values() for limit in operator.values()]
    assert len(limits) > 500
    assert all(limit.source and limit.parameter for limit in limits)
    assert all(limit.dtypes and limit.dtypes <= set(table.DTYPES) for limit in limits)


def error_of(operator, dtype, chip):
    refusal = predict.refusal(operator, [predict.Operand(0, dtype, 2)], chip)
    return refusal and refusal.error


@pytest.mark.parametrize(
    ("operator", "dtype", "refused_on"),
    [
        ("aclnnAbs", "float32", ""),
        ("aclnnAbs", "bfloat16", "910A 310P"),
        ("aclnnAbs", "complex64", "910A 310P"),
        ("aclnnAbs", "complex128", "910A A2 A3 310P"),
        ("aclnnInplaceCopy", "bfloat16", "910A 310P"),
        ("aclnnWithoutARow", "complex128", ""),
    ],
)
def test_chip_families_differ(operator, dtype, refused_on):
    chips = [*table.CHIPS, "Ascend950"]
    assert [chip for chip in chips if error_of(operator, dtype, chip)] == refused_on.split()


def test_reductions_of_hccl_differ_by_chip():
    assert collectives.refusal("prod", "int16", "A3") and collectives.refusal(
        "max", "int16", "310P"
    )
    assert not collectives.refusal("max", "int16", "A3")
    assert collectives.refusal("sum", "bfloat16", "910A")


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("", "A2"),
        ("a3", "A3"),
        ("Ascend910B", "910A"),
        ("Ascend910B4-1", "A2"),
        ("Ascend910_9382", "A3"),
        ("Ascend310P3", "310P"),
        ("Ascend310B1", "Ascend310B1"),
    ],
)
def test_the_family_of_a_chip(monkeypatch, name, family):
    monkeypatch.setenv("PORTER_SIM_CHIP", name)
    assert machine.from_environment().family == family


@pytest.mark.parametrize("name", ["PORTER_SIM_LIMITS", "PORTER_SIM_RACES", "PORTER_SIM_TRITON"])
def test_a_switch_is_on_or_off(monkeypatch, name):
    monkeypatch.setenv(name, "no")
    with pytest.raises(PorterError, match=f"{name} is 'no'. Set it to on or off."):
        machine.from_environment()
