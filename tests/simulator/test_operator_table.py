"""The table of operator limits, the script that makes it, and what each chip family refuses."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from porter.errors import PorterError
from porter.simulator import machine
from porter.simulator.refusals import calls, collectives, predict, table

SCRIPT = Path(__file__).parents[2] / "scripts" / "make_operator_table.py"
FUNCTIONS = """
official:
  - func: twist(Tensor self, int turns) -> Tensor
    op_api: all_version
    gen_opapi: {out: {size: self, dtype: self}, exec: aclnnTwist}
  - func: knot.out(Tensor self, Tensor rope, *, Tensor(a!) out) -> Tensor(a!)
    op_api: [v2.1, newest]
  - func: retired(Tensor self) -> Tensor
    op_api: [v2.1, v2.4]
    gen_opapi: {exec: aclnnTwist}
"""
KERNELS = """
static void launch(const at::Tensor& first, const at::Tensor& second, at::Tensor& result) {
  EXEC_NPU_CMD(aclnnKnot, second, first, result);
}
at::Tensor& knot_out(const at::Tensor& self, const at::Tensor& rope, at::Tensor& out) {
  auto flat = self.view({-1, 1});
  auto widened = rope.to(at::kFloat);
  launch(flat, widened, out);
}
"""
DOCUMENT = """
- <term>Atlas 训练系列产品</term>: 不支持
aclnnStatus aclnnTwistGetWorkspaceSize(const aclTensor *x, int64_t turns, aclTensor *y)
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
operators = "twist"
chips = "A3"
refuses = "int8"
source = "a run"
"""


def test_the_script_follows_each_argument_to_its_document(tmp_path):
    files = {
        "plugin/op_plugin/config/op_plugin_functions.yaml": FUNCTIONS,
        "plugin/op_plugin/ops/opapi/Knot.cpp": KERNELS,
        "ops/math/knot/docs/aclnnKnot.md": DOCUMENT,
        "corrections.toml": CORRECTIONS,
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
    options = ["--corrections", "corrections.toml", "--output", "table.tsv"]
    subprocess.run([sys.executable, SCRIPT, "plugin", "ops", *options], cwd=tmp_path, check=True)

    limits = {chip: table.load(chip, tmp_path / "table.tsv") for chip in table.CHIPS}
    assert {
        chip: {
            f"{operator}:{argument}": " ".join(sorted(limit.dtypes))
            for operator, arguments in operators.items()
            for argument, limit in arguments.items()
        }
        for chip, operators in limits.items()
    } == {
        "910A": {},
        "A2": {"twist:self": "bfloat16 float32 int8", "knot.out:self": "float16 float64"},
        "A3": {"twist:self": "bfloat16 float32", "knot.out:self": "float16 float64"},
        "310P": {"twist:self": "float32", "knot.out:self": "float16"},
    }
    twist = limits["A3"]["twist"]["self"]
    assert (twist.kernel, twist.max_rank, twist.formats) == ("aclnnTwist", 8, ("ND",))
    assert twist.source == "ops/math/knot/docs/aclnnKnot.md and a run"


@pytest.mark.parametrize("chip", table.CHIPS)
def test_each_row_names_its_source_and_only_known_dtypes(chip):
    limits = [limit for operator in table.load(chip).values() for limit in operator.values()]
    assert len(limits) > 500
    assert all(limit.source and limit.kernel.startswith("aclnn") for limit in limits)
    assert all(limit.dtypes and limit.dtypes <= set(table.DTYPES) for limit in limits)


def error_of(operator, dtype, chip):
    description = json.dumps([f"aten::{operator}", "", False, [[dtype, 2, ""]]])
    refusal = predict.refusal(calls.parse(description, lambda *_: ["self"]), chip)
    return refusal and refusal.error


@pytest.mark.parametrize(
    ("operator", "dtype", "refused_on"),
    [
        ("abs", "Float", ""),
        ("abs", "BFloat16", "910A 310P"),
        ("abs", "ComplexFloat", "910A 310P"),
        ("abs", "ComplexDouble", "910A A2 A3 310P"),
        ("clone", "BFloat16", "910A 310P"),
        ("an_operator_without_a_row", "ComplexDouble", ""),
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
