"""Reads the dtypes and ranks of aclnn operators from their documents, which are in Chinese.

A document lists an operator's parameters in a table or in bullets. Notes below them say what a chip
takes instead, takes too, or does not take.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

PRODUCTS = {
    "910A": "Atlas 训练系列产品",
    "310P": "Atlas 推理系列产品",
    "A2": "Atlas A2 训练系列产品",
    "A3": "Atlas A3 训练系列产品",
}
_DTYPES = {
    "BOOL": "bool",
    **{f"INT{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"UINT{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **dict.fromkeys(("FLOAT16", "FP16", "HALF"), "float16"),
    **dict.fromkeys(("BFLOAT16", "BF16"), "bfloat16"),
    **dict.fromkeys(("FLOAT", "FLOAT32", "FP32"), "float32"),
    **dict.fromkeys(("DOUBLE", "FLOAT64"), "float64"),
    **{f"COMPLEX{bits}": f"complex{bits}" for bits in (32, 64, 128)},
    **{f"FLOAT8_{kind}": f"float8_{kind.lower()}" for kind in ("E4M3FN", "E5M2")},
}
_NAME, _DTYPE, _RANK = "参数名", "数据类型", "维度"
_LACKS, _ALSO_TAKES, _TAKES, _RETURNS, _WHEN = "不支持", "额外支持", "支持", "返回值", "时"
_CROSS = "\N{MULTIPLICATION SIGN}"  # in a table of products
_FLOAT = re.compile(r"\s*(const\s+)?(float|double)\s+\w")
# One of those three verbs, and the dtypes that follow it.
_STATEMENT = re.compile(rf"({_LACKS}|{_ALSO_TAKES}|{_TAKES})\W?([A-Z][A-Z0-9_\W和或及]*)")


@dataclass
class Parameter:
    name: str
    position: int
    """Among the parameters that are not floats, as the stand-in sees them."""
    dtypes: dict[str, set[str]] = field(default_factory=dict)
    """By chip family. A family of which the document says nothing is left out."""
    max_rank: int | None = None


def operators(document: str) -> Iterator[tuple[str, list[Parameter]]]:
    """Each operator of a document, with its tensor parameters."""
    chips = [
        chip
        for chip, product in PRODUCTS.items()
        if not re.search(
            rf"<term>{product}[^<]*</term>[^\w\n]*({_LACKS}|{_CROSS})[ |]*$", document, re.MULTILINE
        )
    ]
    for name, prototype in dict(
        re.findall(r"aclnnStatus\s+(aclnn\w+)GetWorkspaceSize\s*\(([^)]*)\)", document)
    ).items():
        section = re.search(
            rf"^#+ *{name}GetWorkspaceSize\s*$(.*?)\*\*{_RETURNS}", document, re.DOTALL | re.M
        )
        if section:
            declared = [each for each in prototype.split(",") if not _FLOAT.match(each)]
            names = [_words(declaration)[-1] for declaration in declared]
            parameters = {name: Parameter(name, at) for at, name in enumerate(names)}
            _read_table(section[1], parameters, chips)
            _read_bullets(section[1], parameters, chips)
            tensors = [
                each for each in parameters.values() if "aclTensor" in declared[each.position]
            ]
            yield name, tensors


def _words(text: str) -> list[str]:
    return re.findall(r"[A-Za-z_][A-Za-z0-9_]*", text)


def _dtypes(text: str) -> set[str]:
    return {_DTYPES[word] for word in _words(text) if word in _DTYPES}


def _read_table(section: str, parameters: dict[str, Parameter], chips: list[str]) -> None:
    header, *rows = [
        [
            re.sub(r"<[^>]*>", " ", cell)
            for cell in re.findall(r"<t[hd]\b.*?>(.*?)</t[hd]>", row, re.S)
        ]
        for row in re.findall(r"<tr>(.*?)</tr>", section, re.DOTALL)
    ] or [[]]
    for row in rows:
        cells = {
            title: cell
            for heading, cell in zip(header, row, strict=False)
            for title in (_NAME, _DTYPE, _RANK)
            if title in heading
        }
        name = next(iter(_words(cells.get(_NAME, ""))), "")
        if len(row) != len(header) or name not in parameters:
            continue
        parameter = parameters[name]
        if dtypes := _dtypes(cells.get(_DTYPE, "")):
            parameter.dtypes = {chip: set(dtypes) for chip in chips}
        if not re.search(r"[(\[（]", ranks := cells.get(_RANK, "")):  # noqa: RUF001 (a shape)
            parameter.max_rank = max(map(int, re.findall(r"\b\d\b|\d(?=维)", ranks)), default=None)


def _read_bullets(section: str, parameters: dict[str, Parameter], chips: list[str]) -> None:
    """Read parameters that are written as bullets, and the notes on chips."""
    subject = list(parameters.values())
    noted = chips
    for line in re.sub(r"<table.*?</table>", "", section, flags=re.DOTALL).splitlines():
        bullet = re.match(r"\s*[-*] *`?(\w+)`?\s*\W(?:const )?acl", line)
        if bullet and bullet[1] in parameters:
            subject, noted = [parameters[bullet[1]]], chips
            line = line[bullet.end() :]
        elif "<term>" in line:
            noted = [chip for chip in chips if f"<term>{PRODUCTS[chip]}" in line]
        for sentence in line.rpartition("</term>")[2].split("。"):
            _read_sentence(sentence, subject, parameters, noted)


def _read_sentence(
    sentence: str, subject: list[Parameter], parameters: dict[str, Parameter], chips: list[str]
) -> None:
    start = 0
    for statement in _STATEMENT.finditer(sentence):
        verb, dtypes = statement[1], _dtypes(statement[2])
        before, start = sentence[start : statement.start()], statement.end()
        if not dtypes or _WHEN in before:  # it holds for some calls only
            continue
        if verb == _ALSO_TAKES and chips == ["A3"]:
            chips = ["A2", "A3"]  # the kernels' code has one list for both
        named = [parameters[word] for word in _words(before) if word in parameters]
        for parameter in subject if len(subject) == 1 or not named else named:
            for chip in chips:
                known = parameter.dtypes.get(chip)
                if verb == _TAKES and (named or not known or len(known & dtypes) * 2 > len(dtypes)):
                    parameter.dtypes[chip] = set(dtypes)
                elif known and verb == _LACKS:
                    known -= dtypes
                elif known and verb == _ALSO_TAKES:
                    known |= dtypes
