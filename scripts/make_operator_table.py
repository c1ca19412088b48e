"""Makes the table of what each operator's NPU kernel takes, from public sources.

    python scripts/make_operator_table.py OP_PLUGIN DOCUMENTS...

OP_PLUGIN is a checkout of Ascend/op-plugin. DOCUMENTS are checkouts of hicann/ops-math, ops-nn and
ops-cv, in folders of those names. operator_corrections.toml adds what those do not say.
"""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import aclnn_documents
import click
import msgspec
import op_plugin_source

from porter.simulator.refusals import table
from porter.simulator.refusals.table import Limit

CORRECTIONS = Path(__file__).with_name("operator_corrections.toml")
_INTEGERS = {"int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"}

Kernels = dict[str, tuple[str, list[aclnn_documents.Parameter]]]
Limits = dict[tuple[str, str, str], Limit]  # by operator, argument and chip family


class Correction(msgspec.Struct, forbid_unknown_fields=True):
    """The head of operator_corrections.toml explains the fields."""

    source: str
    operators: str = ""
    kernels: str = ""
    arguments: str = ""
    chips: str = ""
    reaches: str = ""
    kernel: str = ""
    takes: str = ""
    also_takes: str = ""
    refuses: str = ""
    unknown: bool = False


@dataclass(frozen=True)
class Sources:
    kernels: Kernels
    arguments: dict[str, list[str]]
    """Of each operator."""


def read_kernels(folders: tuple[Path, ...]) -> Kernels:
    return {
        name: (f"{folder.name}/{path.relative_to(folder).as_posix()}", parameters)
        for folder in folders
        for path in sorted(folder.glob("*/*/docs/aclnn*.md"))
        if not path.is_relative_to(folder / "experimental")
        for name, parameters in aclnn_documents.kernels(path.read_text(encoding="utf-8"))
    }


def documented(kernels: Kernels, kernel: str, position: int) -> Iterator[tuple[str, Limit]]:
    source, parameters = kernels.get(kernel, ("", []))
    for each in parameters[position : position + 1]:
        for chip, dtypes in each.dtypes.items():
            formats = tuple(each.formats)
            yield chip, Limit(kernel, each.name, frozenset(dtypes), each.max_rank, formats, source)


def limits_of(operator: str, uses: set[op_plugin_source.Use], kernels: Kernels) -> Limits:
    """An argument may reach one of several kernels, so it takes what any of them takes."""
    options: dict[tuple[str, str, str], dict[str, Limit]] = defaultdict(dict)
    for use in sorted(uses):
        for chip, limit in documented(kernels, use.kernel, use.position):
            dtypes = limit.dtypes | _INTEGERS if use.skips_integers else limit.dtypes
            by_kernel = options[operator, use.argument, chip]
            # It may also be in two parameters of one kernel, and then it must suit both.
            first = by_kernel.get(use.kernel, replace(limit, dtypes=dtypes))
            by_kernel[use.kernel] = replace(first, dtypes=first.dtypes & dtypes)
    return {
        key: replace(
            by_kernel[min(by_kernel, key=len)],
            dtypes=frozenset().union(*(limit.dtypes for limit in by_kernel.values())),
        )
        for key, by_kernel in options.items()
    }


def correct(limits: Limits, correction: Correction, sources: Sources) -> None:
    wanted = correction.arguments.split()
    chips = correction.chips.split() or table.CHIPS
    operators = [
        operator
        for operator in sources.arguments
        if {operator, re.sub(r"_?(\..*)?$", "", operator)} & {*correction.operators.split()}
    ]
    if correction.reaches or correction.takes:
        for operator in operators:
            for argument in {*wanted} & {*sources.arguments[operator]}:
                for chip, limit in _new_limits(correction, argument, sources.kernels):
                    if chip in chips:
                        limits[operator, argument, chip] = limit
    chosen = [
        (operator, argument, chip)
        for (operator, argument, chip), limit in limits.items()
        if (operator in operators or limit.kernel in correction.kernels.split())
        and (not wanted or argument in wanted)
        and chip in chips
    ]
    if not chosen:
        raise click.ClickException(f"This correction applies to nothing: {correction}")
    for key in chosen:
        old = limits.pop(key)
        dtypes = (old.dtypes | {*correction.also_takes.split()}) - {*correction.refuses.split()}
        source = old.source if dtypes == old.dtypes else f"{old.source} and {correction.source}"
        if not correction.unknown:
            limits[key] = replace(old, dtypes=dtypes, source=source)


def _new_limits(correction: Correction, argument: str, kernels: Kernels) -> list[tuple[str, Limit]]:
    if correction.reaches:
        kernel, name = correction.reaches.split(".")
        position = [parameter.name for parameter in kernels[kernel][1]].index(name)
        return list(documented(kernels, kernel, position))
    dtypes = frozenset(correction.takes.split())
    limit = Limit(correction.kernel, argument, dtypes, None, (), correction.source)
    return [(chip, limit) for chip in table.CHIPS]


def rows(limits: Limits) -> Iterator[list[object]]:
    """One row for all the operators and chip families that have the same limit."""
    chips = defaultdict(list)
    for (operator, argument, chip), limit in sorted(limits.items()):
        chips[limit, f"{operator}:{argument}"].append(chip)
    users = defaultdict(list)
    for (limit, user), families in chips.items():
        users[limit, " ".join(families)].append(user)
    for (limit, family_names), names in users.items():
        dtypes = " ".join(dtype for dtype in table.DTYPES if dtype in limit.dtypes)
        kernel = [limit.kernel, limit.parameter, dtypes, limit.max_rank, " ".join(limit.formats)]
        yield [" ".join(names), family_names, *kernel, limit.source]


FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


@click.command(help=__doc__)
@click.argument("op_plugin", type=FOLDER)
@click.argument("documents", type=FOLDER, nargs=-1, required=True)
@click.option("--corrections", type=Path, default=CORRECTIONS, help="Use these corrections.")
@click.option("--output", type=Path, default=table.PATH, help="Write the table here.")
def main(op_plugin: Path, documents: tuple[Path, ...], corrections: Path, output: Path) -> None:
    sources = Sources(read_kernels(documents), {})
    limits: Limits = {}
    for operator, arguments, uses in op_plugin_source.operators(op_plugin):
        sources.arguments[operator] = arguments
        # What their kernels do not take, they hand to the operator for a single tensor.
        if not operator.startswith("_foreach_"):
            limits |= limits_of(operator, uses, sources.kernels)
    listed = msgspec.toml.decode(corrections.read_bytes(), type=dict[str, list[Correction]])
    sources.arguments.update(op_plugin_source.IN_TORCH_NPU)
    named = {name for each in listed["correction"] for name in each.operators.split()}
    for variant in sorted(name for name in named if name.endswith(table.WITH_NUMBER)):
        sources.arguments[variant] = sources.arguments[variant.removesuffix(table.WITH_NUMBER)]
    for correction in listed["correction"]:
        correct(limits, correction, sources)
    with output.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter="\t", lineterminator="\n").writerows(
            [table.COLUMNS, *rows(limits)]
        )
    operators = {operator for operator, _, _ in limits}
    print(f"Wrote the limits of {len(operators)} operators to {output}.")


if __name__ == "__main__":
    main()
