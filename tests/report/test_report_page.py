"""Builds review pages, and runs the tests in browser/ on them in each installed browser."""

import os
import shutil
from pathlib import Path

import pytest
import review_branch

HERE = Path(__file__).parent
BROWSERS = {
    "Chromium": ("chromium", "chromium-browser", "google-chrome"),
    "Firefox": ("firefox", "firefox-esr"),
}


@pytest.mark.parametrize("browser", BROWSERS)
def test_the_page(project, browser):
    program = next(filter(None, map(shutil.which, BROWSERS[browser])), None)
    if not program or not (HERE.parents[1] / "node_modules").is_dir():
        is_required = os.environ.get("CI") and (browser == "Chromium" or program)
        give_up = pytest.fail if is_required else pytest.skip
        give_up(f"This test needs {browser} on PATH, and the packages of `npm ci`.")
    review_branch.build(project)
    project.porter("report", "--html", "tree.html")
    project.porter("report", "--html", "branch.html", "--base", "main")
    environment = {
        **os.environ,
        "BROWSER": program,
        "PAGES": project.root.as_uri(),
        "HOSTILE": review_branch.HOSTILE,
    }
    project.run("node", "--test-reporter=spec", HERE / "browser/page.test.mjs", env=environment)
