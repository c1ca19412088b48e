"""Writes porter/rewrite/tables/phrases.json: the phrases that torch_npu words as torch does.

    python scripts/make_message_table.py TORCH TORCH_NPU...

TORCH is the `torch` folder of a CUDA build, and each TORCH_NPU is a `torch_npu` folder. Nothing is
imported. A phrase is a device's name with up to three words on each side, from a string in a
Python file or a library. It is listed if torch has it with CUDA or NCCL, and torch_npu has it with
NPU or HCCL.
"""

import argparse
import ast
import json
import mmap
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from porter.cuda_words import respell
from porter.rewrite import phrases

_LIBRARIES = ("libtorch_*.so", "libc10*.so")
_LONGEST = 400  # characters on each side of the device's name


def python_strings(folder: Path, word: re.Pattern[bytes]) -> Iterator[str]:
    """The strings in what a package raises, asserts or warns."""
    for path in sorted(folder.rglob("*.py")):
        source = path.read_bytes()
        if "testing" in path.relative_to(folder).parts or not word.search(source):
            continue
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(source)
        for node in ast.walk(tree):
            is_call = isinstance(node, ast.Call) and re.search(
                "warn|deprecated|_check", getattr(node.func, "attr", getattr(node.func, "id", ""))
            )
            if is_call or isinstance(node, ast.Raise | ast.Assert):
                constants = (each for each in ast.walk(node) if isinstance(each, ast.Constant))
                yield from (each.value for each in constants if isinstance(each.value, str))


def library_strings(folder: Path, word: re.Pattern[bytes]) -> Iterator[str]:
    for path in sorted(path for name in _LIBRARIES for path in (folder / "lib").glob(name)):
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            for found in word.finditer(data):
                before = data[max(found.start() - _LONGEST, 0) : found.start()].rpartition(b"\0")[2]
                text = before + data[found.start() : found.end() + _LONGEST].partition(b"\0")[0]
                if b" " in text and text.isascii() and b"::" not in text:
                    yield text.decode()


def phrases_of(folder: Path, names: str) -> set[phrases.Phrase]:
    word, whole = re.compile(names.encode()), re.compile(rf"(?<![\w./-])(?:{names})(?![\w/-]|\.\w)")
    texts = {*python_strings(folder, word), *library_strings(folder, word)}
    return {phrases.around(text, *each.span()) for text in texts for each in whole.finditer(text)}


def shared_part(of_torch: phrases.Phrase, of_npu: phrases.Phrase) -> phrases.Phrase:
    """torch's phrase, as far from the device's name as torch_npu's has the same words."""
    before = phrases.shared_length(of_torch.before[::-1], of_npu.before[::-1])
    after = phrases.shared_length(of_torch.after, of_npu.after)
    return of_torch._replace(
        before=of_torch.before[::-1][:before][::-1], after=of_torch.after[:after]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("torch", type=Path)
    parser.add_argument("torch_npu", type=Path, nargs="+")
    arguments = parser.parse_args()
    of_npu = defaultdict(set)
    for folder in arguments.torch_npu:
        for phrase in phrases_of(folder, "NPU|npu|HCCL|hccl"):
            of_npu[phrase.name.lower()].add(phrase)
    table: dict[str, str] = {}
    for phrase in sorted(phrases_of(arguments.torch, "CUDA|cuda|NCCL|nccl")):
        # Where torch_npu has the phrase in both cases, torch's case wins.
        alike = sorted(of_npu[respell(phrase.name).lower()])
        for other in sorted(alike, key=lambda each: each.name != respell(phrase.name)):
            shared = shared_part(phrase, other)
            if len(shared.before) + len(shared.after) >= phrases.FEWEST_IN_TABLE:
                table.setdefault(str(shared), other.name)
    phrases.TABLE.write_text(json.dumps(table, indent=0, sort_keys=True) + "\n", encoding="utf-8")
    print(f"{len(table)} phrases")


if __name__ == "__main__":
    main()
