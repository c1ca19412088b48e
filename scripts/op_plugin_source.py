"""Finds the aclnn kernel that each argument of an aten operator reaches, in op-plugin's source.

Some kernels are generated from op_plugin_functions.yaml, and the others are C++. An argument that
is cast on its way, or whose way cannot be followed, is left out.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

FUNCTIONS = "op_plugin/config/op_plugin_functions.yaml"
# The kernels of these are in torch_npu's own repository. Corrections give their limits.
IN_TORCH_NPU = {"copy_": ["self", "src"], "clone": ["self"], "full": ["dtype"]}
_PRIVATE_FORMAT = "WeightNz"  # such a kernel is called only for tensors in the format NZ
_FOLDERS = ("op_plugin/ops/opapi", "op_plugin/utils/custom_functions/opapi")
_DEFINITION = re.compile(r"^[\w:<>,&\s]*?[\s&](\w+)\s*\(([^;{}]*)\)\s*\{", re.MULTILINE)
# Expressions whose result has the dtype of the variable that they capture.
_SAME_DTYPE = re.compile(
    r"(\w+)(?:\.(?:contiguous|view|reshape|expand|expand_as|unsqueeze|squeeze|permute|transpose|t"
    r"|flatten|clone|value|value_or)\(.*\))?"
    r"|(?:\w+::)*(?:value_or_else|format_contiguous|self_tensor_to_device)\(\s*(\w+).*",
    re.DOTALL,
)
# A number that is on the host is moved to the device. Limits do not apply to such a number.
_MOVED = re.compile(r"copy_scalar_to_device|\.to\(\w+\.device\(\)\)")


@dataclass(frozen=True, order=True)
class Use:
    """An argument of an operator is passed to a kernel, as its parameter number `position`."""

    argument: str
    kernel: str
    position: int
    skips_integers: bool = False
    """The operator returns an integer tensor as it is, and does not call the kernel."""


@dataclass(frozen=True)
class _Function:
    parameters: list[str]
    tensors: list[bool]
    body: str
    source: str


def operators(root: Path) -> Iterator[tuple[str, list[str], set[Use]]]:
    """Each aten operator that has an aclnn kernel in the newest release, and its arguments."""
    config = msgspec.yaml.decode((root / FUNCTIONS).read_text(encoding="utf-8"))
    entries = {
        entry["func"].partition("(")[0]: entry
        for entry in config["official"]
        if re.search("all_version|newest", str(entry.get("op_api")))
    }
    functions = _functions(root)
    for name, entry in entries.items():
        names, tensors, is_out = _arguments(entry["func"])
        if "gen_opapi" in entry:
            uses = _generated(entry, entries)
        else:
            base = name.partition(".")[0] + ("_out" if is_out else "")
            uses = {
                use
                for function in functions[base] + functions[f"{base}_symint"]
                if function.tensors == tensors
                for use in _written(function, names, functions)
            }
        limited = [each for each, is_tensor in zip(names, tensors, strict=True) if is_tensor]
        uses = {
            use
            for use in uses
            if use.argument in (*limited, "dtype") and not use.kernel.endswith(_PRIVATE_FORMAT)
        }
        yield name, names, uses


def _split(text: str, brackets: str = "([{") -> list[str]:
    """The items of a list of arguments, up to the bracket that closes it."""
    closing = brackets.translate(str.maketrans("([{<", ")]}>"))
    items, depth = [""], 0
    for character in text:
        depth += (character in brackets) - (character in closing)
        if depth < 0:
            break
        if character == "," and depth == 0:
            items.append("")
        else:
            items[-1] += character
    return [item.strip() for item in items if item.strip()]


def _arguments(schema: str) -> tuple[list[str], list[bool], bool]:
    """The names of a schema's arguments, which are tensors, and whether one is an `out=`."""
    declared = [item.partition("=")[0] for item in _split(schema.partition("(")[2])]
    keywords = declared[declared.index("*") :] if "*" in declared else []
    declared = [item for item in declared if item != "*"]
    return (
        [item.split()[-1] for item in declared],
        [item.startswith("Tensor") for item in declared],
        any("!" in item for item in keywords),
    )


def _generated(entry: dict[str, Any], entries: dict[str, dict[str, Any]]) -> set[Use]:
    names, _, _ = _arguments(entry["func"])
    recipe = entry["gen_opapi"]
    if parent := entries.get(recipe.get("structured_inherit")):
        recipe = parent.get("gen_opapi", {})
    if "exec" not in recipe:
        return set()
    kernel, *passed = _split(recipe["exec"])
    results = {name: how for name, how in recipe.items() if isinstance(how, dict) and "size" in how}
    passed = passed or [*names, *(name for name in results if name not in names)]
    # A result that takes its dtype from an argument passes that dtype on.
    passed = [name if name in names else results.get(name, {}).get("dtype", "") for name in passed]
    skips = "integral_identity_tensor" in {**recipe, **entry["gen_opapi"]}
    return {Use(name, kernel, at, skips) for at, name in enumerate(passed) if name in names}


def _functions(root: Path) -> dict[str, list[_Function]]:
    functions = defaultdict(list)
    for path in sorted(path for folder in _FOLDERS for path in (root / folder).glob("*.cpp")):
        text = re.sub(
            r'/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"',
            "",
            path.read_text(encoding="utf-8"),
            flags=re.S,
        )
        older = r"#if VERSION_BETWEEN\(\w+, V\w*\d\)\s*$.*?#e(?:ndif|lse)"
        text = re.sub(older, "", text, flags=re.DOTALL | re.MULTILINE)
        end = 0
        while found := _DEFINITION.search(text, end):
            end = _end_of_block(text, found.end())
            declared = [item.partition("=")[0] for item in _split(found[2], "([{<")]
            functions[found[1]].append(
                _Function(
                    [re.findall(r"\w+", item)[-1] for item in declared],
                    [bool(re.search(r"Tensor(List|ListRef)?\b", item)) for item in declared],
                    text[found.end() : end],
                    path.relative_to(root).as_posix(),
                )
            )
    return functions


def _end_of_block(text: str, start: int) -> int:
    depth = 1
    for brace in re.compile("[{}]").finditer(text, start):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return brace.end()
    return len(text)


def _written(
    function: _Function,
    arguments: list[str],
    functions: dict[str, list[_Function]],
    callers: tuple[_Function, ...] = (),
) -> Iterator[Use]:
    """`arguments` names the operator's argument in each of the function's parameters, or is ""."""
    origins = _origins(function, arguments)
    for call in re.finditer(r"(?<![\w:.>])(?:op_api::)?(\w+)\(", function.body):
        passed = _split(function.body[call.end() :])
        if call[1].startswith("EXEC_NPU"):
            for at, variable in enumerate(passed[1:]):
                yield Use(origins.get(variable, ""), passed[0], at)
            continue
        callees = [
            callee
            for callee in functions.get(call[1], [])
            if len(callee.parameters) == len(passed) and callee not in (function, *callers)
        ]
        # Helpers of one name are in many files.
        for callee in [each for each in callees if each.source == function.source] or callees:
            inner = [origins.get(variable, "") for variable in passed]
            yield from _written(callee, inner, functions, (function, *callers))


def _origins(function: _Function, arguments: list[str]) -> dict[str, str]:
    """For each variable that always has the dtype of one argument, that argument."""
    origins = dict(zip(function.parameters, arguments, strict=True))
    is_factory = "dtype" in arguments and not any(function.tensors)
    for variable, value in re.findall(r"(\w+)\s*=(?!=)\s*([^;]*);", function.body):
        if variable in origins and _MOVED.search(value):
            continue
        same = _SAME_DTYPE.fullmatch(value)
        origin = origins.get(same[1] or same[2], "") if same else ""
        if is_factory and "apply_tensor" in value:
            origin = "dtype"
        origins[variable] = origin if origins.get(variable, origin) == origin else ""
    return origins
