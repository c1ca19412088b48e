"""What a worker tells the pool. The pool answers with the name of a test, or None for no more."""

from dataclasses import dataclass

from porter.results.outcomes import Place, Result

# Set for a worker that sees one card of several.
ONE_CARD = "PORTER_ONE_CARD"


@dataclass
class Collected:
    tests: list[str]
    failures: list[Result]  # of the file, or of classes in it, that could not be collected
    mentions_cards: bool
    needing_cards: set[str]
    place: Place


@dataclass
class ResultSoFar:
    """Sent before a step that may hang or crash, so that the test's own error is not lost."""

    result: Result
    probing: bool  # the step is the check of the device


@dataclass
class Finished:
    result: Result
    poisoned: bool


@dataclass
class Facts:
    values: dict[str, str]


@dataclass
class Refused:
    """Nothing can run here: the installation is at fault, not the file."""

    reason: str
