"""The script that finds the phrases which torch and torch_npu share."""

import json
import runpy
import sys
from pathlib import Path

from porter.rewrite import phrases

SCRIPT = Path(__file__).parents[2] / "scripts" / "make_message_table.py"


def package(folder, python, library):
    (folder / "lib").mkdir(parents=True)
    (folder / "code.py").write_text(python)
    (folder / "lib" / "libtorch_made_up.so").write_bytes(b"\0".join([b"", *library, b""]))
    return str(folder)


def test_only_phrases_that_both_packages_print_are_listed(tmp_path, monkeypatch):
    torch = package(
        tmp_path / "torch",
        'raise ValueError("the lane wants a CUDA engine, not this")\n"a note on the CUDA lane"',
        [b"one NCCL ring was left open", b"only torch warms up CUDA", b"at::CUDA is not text here"],
    )
    torch_npu = package(
        tmp_path / "torch_npu",
        'raise ValueError("the lane wants a npu engine, but")\n"a note on the NPU lane"',
        [b"one HCCL ring was left", b"it warms up NPU", b"at::NPU is not text here"],
    )
    monkeypatch.setattr(phrases, "TABLE", tmp_path / "table.json")
    monkeypatch.setattr(sys, "argv", [SCRIPT.name, torch, torch_npu])
    runpy.run_path(str(SCRIPT), run_name="__main__")
    assert json.loads(phrases.TABLE.read_text()) == {
        "lane wants a <CUDA> engine": "npu",
        "one <NCCL> ring was left": "HCCL",
    }
