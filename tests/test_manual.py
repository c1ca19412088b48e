"""The links of the manual lead somewhere, and the README lists every page."""

import re
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parent.parent
DOCS = sorted(REPOSITORY.glob("docs/**/*.md"))


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def links(page):
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / file).resolve() if file else page, anchor) for file, anchor in found]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*sorted(REPOSITORY.glob("*.md")), *DOCS], ids=lambda p: p.name)
def test_links(page):
    for file, anchor in links(page):
        assert file.exists(), file
        assert not anchor or anchor in anchors(file), f"{file}#{anchor}"


def test_the_readme_lists_every_page():
    listed = {file for file, _ in links(REPOSITORY / "README.md")}
    assert {page.resolve() for page in DOCS} <= listed
