"""Guards that still ask for CUDA, whether the rules left them or a hand edit wrote them."""

from collections.abc import Iterator

from porter.checks import guards
from porter.checks.findings import Finding
from porter.checks.ported_file import PortedFile

ALSO_WITHOUT_HAND_EDITS = True


def find(file: PortedFile) -> Iterator[Finding]:
    if file.guards_left is None:
        return guards.left_in_edited(file, file.options)
    return guards.left_by_rules(file, file.guards_left)
