"""A failure's signature: its error in one line, without what changes from run to run."""

import re

from porter.results import outcomes
from porter.results.outcomes import Result

TEARDOWN = "in teardown: "
LONGEST = 200  # characters of an error or a statement; stored signatures depend on it
_STATEMENT = ", at: "
_ERROR_TYPE = re.compile(r"(?:\w+\.)*(\w*(?:Error|Exception|Exit|Warning|Failed))(?=:|,|$)")
_NOISE = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"The Inner error is reported as above.*? working ", ""),
        # torch_npu's function and file would leave no room for CANN's words.
        (r"(?<=Error: )\S+ (?=(NPU|OPS) function error)", ""),
        (r"\[ERROR\] \d{4}-.*|\[PID:? ?\d+\]|\(PID:[^)]*\)", ""),
        (r"\d{4}-\d\d-\d\d[-T ]\d\d:\d\d:\d\d[.,\d]*Z?|\b\d\d:\d\d:\d\d[.,\d]*", "TIME"),
        (r"\b0x[0-9a-fA-F]+|\b(?=[a-f]*\d)[0-9a-f]{12,}\b", "ADDRESS"),
        (r"(?<![\w.])/(?:[\w.+@-]+/)+", ".../"),
        (r"\btmp\w{6,}", "TEMP"),
        (r"\b\d[\d.]* ?([KMGT]i?B|bytes?|B)\b", "N bytes"),
        (r"\b\d+(x\d+)+\b", "N"),
        # Error codes tell causes apart, and so do numbers in names: int8, conv2d, EZ9999.
        (r"(?<!code is )(?<!code )(?<![\w.])[-+]?\d+(\.\d*)?(e[-+]?\d+)?[jms]{0,2}(?!\w)", "N"),
        (r"N(,\s*N)+,?", "N"),
        (r"[\[(]N?,?[\])]", "[N]"),
        (r"\s+", " "),
    ]
]


def of_failure(
    message: str, traceback: str = "", statement: str = "", *, in_teardown: bool = False
) -> str:
    """Most failed assertions have the same words, so their statement tells them apart."""
    signature = steady(headline(message, traceback)) or "no message"
    if statement and error_type(signature) in ("AssertionError", "Failed"):
        signature += _STATEMENT + " ".join(statement.split())[:LONGEST]
    signature = "".join(filter(str.isprintable, signature))  # it must survive a JUnit file
    return TEARDOWN + signature if in_teardown else signature


def of_result(result: Result) -> tuple[str, ...]:
    """One signature for each different failure of a test, such as those of its subtests."""
    return result.signatures or (of_failure(result.message, result.detail),)


def matches(expected: str, signature: str) -> bool:
    """Whether a signature holds these words. A user may have typed them, or shortened them."""
    if signature.startswith(TEARDOWN) != expected.startswith(TEARDOWN):
        return False
    spellings = (" ".join(expected.split()), steady(expected))
    end = "" if len(expected) >= LONGEST else r"(?!\w)"  # it may have been cut inside a word
    return any(re.search(rf"(?<!\w){re.escape(s)}{end}", signature) for s in spellings if s)


def error_type(text: str) -> str:
    """The name of the exception with which the text begins, if it begins with one."""
    if text.startswith("assert "):
        return "AssertionError"
    found = _ERROR_TYPE.match(text)
    return found[1] if found else ""


def headline(message: str, traceback: str = "") -> str:
    """The line that says what went wrong."""
    error = _innermost(message.strip()[:5000], traceback)
    first, _, rest = error.partition("\nTo execute this test")[0].partition("\n")
    first = first[:1000]
    if first.rstrip().endswith(":") or re.search("NPU function error|Inner error", first):
        # CANN's own words come a few lines down.
        said = re.search(r"\bE[A-Z]\d{4}\b.*", rest) or re.search(
            r"\S.*", rest.partition("Since the")[0]
        )
        first += f" {said[0][:1000]}" if said else ""
    return first


def _innermost(message: str, traceback: str) -> str:
    """The error itself, out of what the harness, a child process or dynamo wraps around it."""
    if "Caused by " in message or "resulted in the unexpected exception above" in message:
        cause = traceback[:20_000].partition("The above exception was the direct cause")
        if cause[1]:
            return outcomes.last_error(cause[0])
    if "Traceback (most recent" in message or message.partition("\n")[0].endswith("raised:"):
        return message[message.rfind(outcomes.last_error(message)) :]
    return message


def steady(text: str) -> str:
    """The text without times, addresses, sizes and folders."""
    for pattern, replacement in _NOISE:
        text = pattern.sub(replacement, text)
    return text.strip()[:LONGEST]
