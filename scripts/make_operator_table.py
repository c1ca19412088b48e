"""Makes the table of what each Ascend operator takes, from public sources.

    python scripts/make_operator_table.py DOCUMENTS...

DOCUMENTS are checkouts of hicann/ops-math, ops-nn and ops-cv, in folders of those names. Use the
branch of the CANN release that the simulator reports. operator_corrections.toml adds what the
documents do not say.
"""

import csv
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import aclnn_documents
import click
import msgspec

from porter.simulator.refusals import table
from porter.simulator.refusals.table import Limit

CORRECTIONS = Path(__file__).with_name("operator_corrections.toml")

Limits = dict[tuple[str, int, str], Limit]  # by operator, position and chip family


class Correction(msgspec.Struct, forbid_unknown_fields=True):
    """The head of operator_corrections.toml explains the fields."""

    source: str
    operators: str
    parameters: str = ""
    chips: str = ""
    takes: str = ""
    also_takes: str = ""
    refuses: str = ""


def documented(folders: tuple[Path, ...]) -> Limits:
    by_operator = {
        operator: (f"{folder.name}/{path.relative_to(folder).as_posix()}", parameters)
        for folder in folders
        for path in sorted(folder.glob("*/*/docs/aclnn*.md"))
        if not path.is_relative_to(folder / "experimental")
        for operator, parameters in aclnn_documents.operators(path.read_text(encoding="utf-8"))
    }
    return {
        (operator, each.position, chip): Limit(each.name, frozenset(dtypes), each.max_rank, source)
        for operator, (source, parameters) in by_operator.items()
        for each in parameters
        for chip, dtypes in each.dtypes.items()
        if dtypes
    }


def correct(limits: Limits, correction: Correction) -> None:
    chips = correction.chips.split() or table.CHIPS
    wanted = correction.parameters.split()
    for operator in correction.operators.split():
        if correction.takes:
            dtypes = frozenset(correction.takes.split())
            for position, name in (each.split(":") for each in wanted):
                limit = Limit(name, dtypes, None, correction.source)
                limits.update({(operator, int(position), chip): limit for chip in chips})
            continue
        chosen = {
            key: limit
            for key, limit in limits.items()
            if key[0] == operator and key[2] in chips and (not wanted or limit.parameter in wanted)
        }
        if not chosen:
            raise click.ClickException(f"No row of {operator} fits this correction: {correction}")
        for key, old in chosen.items():
            dtypes = (old.dtypes | {*correction.also_takes.split()}) - {*correction.refuses.split()}
            if dtypes != old.dtypes:
                source = f"{old.source} and {correction.source}"
                limits[key] = replace(old, dtypes=dtypes, source=source)


def rows(limits: Limits) -> Iterator[list[object]]:
    """One row for all the parameters and chip families of an operator that have the same limit."""
    chips = defaultdict(list)
    for (operator, position, chip), limit in sorted(limits.items()):
        chips[operator, f"{position}:{limit.parameter}", replace(limit, parameter="")].append(chip)
    parameters = defaultdict(list)
    for (operator, parameter, limit), families in chips.items():
        parameters[operator, " ".join(families), limit].append(parameter)
    for (operator, family_names, limit), names in parameters.items():
        dtypes = " ".join(dtype for dtype in table.DTYPES if dtype in limit.dtypes)
        yield [operator, " ".join(names), family_names, dtypes, limit.max_rank, limit.source]


FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


@click.command(help=__doc__)
@click.argument("documents", type=FOLDER, nargs=-1, required=True)
@click.option("--corrections", type=Path, default=CORRECTIONS, help="Use these corrections.")
@click.option("--output", type=Path, default=table.PATH, help="Write the table here.")
def main(documents: tuple[Path, ...], corrections: Path, output: Path) -> None:
    limits = documented(documents)
    listed = msgspec.toml.decode(corrections.read_bytes(), type=dict[str, list[Correction]])
    for correction in listed["correction"]:
        correct(limits, correction)
    with output.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter="\t", lineterminator="\n").writerows(
            [table.COLUMNS, *rows(limits)]
        )
    operators = {operator for operator, _, _ in limits}
    print(f"Wrote the limits of {len(operators)} operators to {output}.")


if __name__ == "__main__":
    main()
