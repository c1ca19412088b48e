"""Quotes users' text for a terminal or for Markdown, so that it stays text."""

import re


def one_line(text: str) -> str:
    """The text with its line breaks and terminal controls spelled out."""
    if text.isprintable():
        return text
    return "".join(sign if sign.isprintable() else ascii(sign)[1:-1] for sign in text)


def clipped(text: str, limit: int) -> str:
    """A text that reaches the limit ends in a mark, and not in a part of a word."""
    if len(text) < limit:
        return text
    return re.sub(r"(?<=\W)\w*$", "", text[:limit]).rstrip() + " …"


def code_span(text: str) -> str:
    """The text as Markdown code, in which GitHub makes no markup, link, mention or emoji."""
    line = one_line(text) or " "
    fence, space = backticks_around(line), " " if "`" in line else ""
    return f"{fence}{space}{line}{space}{fence}"


def backticks_around(text: str, at_least: int = 1) -> str:
    """More backticks than the text has in a row."""
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", text))])


def code_block(text: str, language: str = "text") -> str:
    fence = backticks_around(text, at_least=3)
    return f"{fence}{language}\n{text}\n{fence}"
