"""An upstream file, edits to it, and helpers that make patches of them."""

import difflib
import re

UPSTREAM = """\
import unittest

import torch
from torch.testing._internal.common_utils import run_tests, TestCase


class TestAdd(TestCase):
    def test_device(self):
        x = torch.ones(2, device="cuda")
        self.assertEqual(x.sum(), 2)

    def test_close(self):
        y = torch.rand(3)
        self.assertEqual(y + y, 2 * y)

    def test_empty(self):
        z = torch.empty(0)
        self.assertEqual(z.numel(), 0)


if __name__ == "__main__":
    run_tests()
"""
CPU_ONLY = UPSTREAM.replace(', device="cuda"', "")
IMPORTS = "import torch\n", "import torch\nimport torch_npu\nimport torch_npu.testing\n"
DEVICE = '"cuda"', '"npu"'
TOLERANCE = "2 * y)", "2 * y, atol=1e-3, rtol=0)"
SIZE = "torch.empty(0)", "torch.empty(0, 4)"


def edited(text, *replacements):
    for old, new in replacements:
        assert text.count(old) == 1
        text = text.replace(old, new)
    return text


def diff(name, old, *replacements, root="test"):
    sides = old.splitlines(True), edited(old, *replacements).splitlines(True)
    return "".join(difflib.unified_diff(*sides, f"a/{root}/{name}", f"b/{root}/{name}"))


def creation(name, line):
    return f"--- /dev/null\n+++ b/test/{name}\n@@ -0,0 +1 @@\n+{line}\n"


def tree(project, patches, name="test_upstream"):
    folder = project.root.parent / name
    for path, text in patches.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(text.encode())
    return folder


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def state(project):
    folders = (contents(project.root / name) for name in ("patches", "generated"))
    return *folders, (project.root / "porter.toml").read_text()


def manual(project, name):
    return (project.root / "patches" / "test" / f"{name}.manual.diff").read_text()


def changed(diff_text):
    return [line.strip() for line in re.findall(r"^\+(?!\+\+)(.*)", diff_text, re.M)]
