"""Builds review pages, and runs the tests in browser/ on them in each installed browser."""

import os
import shutil
import sys
from pathlib import Path

import long_lists
import pytest
import review_branch

HERE = Path(__file__).parent
BROWSERS = {
    "Chromium": ("chromium", "chromium-browser", "google-chrome"),
    "Firefox": ("firefox", "firefox-esr"),
}


def find(browser):
    program = next(filter(None, map(shutil.which, BROWSERS[browser])), None)
    if not program or not (HERE.parents[1] / "node_modules").is_dir():
        is_required = os.environ.get("CI") and (browser == "Chromium" or program)
        give_up = pytest.fail if is_required else pytest.skip
        give_up(f"This test needs {browser} on PATH, and the packages of `npm ci`.")
    return program


@pytest.fixture(params=BROWSERS)
def program(request):
    return find(request.param)


def browse(project, program, tests):
    environment = {
        **os.environ,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "BROWSER": program,
        "PAGES": project.root.as_uri(),
        "HOSTILE": review_branch.HOSTILE,
    }
    project.run("node", "--test-reporter=spec", HERE / "browser" / tests, env=environment)


def test_the_page(project, program):
    review_branch.build(project)
    project.porter("report", "--html", "tree.html")
    project.porter("report", "--html", "branch.html", "--base", "main")
    browse(project, program, "page.test.mjs")


def test_long_lists(project, program):
    long_lists.build(project)
    browse(project, program, "lists.test.mjs")


def test_a_copied_command_runs_its_test(project):
    program = find("Chromium")
    source = """
        import pytest


        @pytest.mark.parametrize("lane", ["narrow", "it's $wide; *"])
        def test_lane(lane):
            assert lane == "narrow", "The lane is too wide"
    """
    project.upstream({"test_a.py": source})
    project.porter("apply", "--all")
    project.porter("test", "--porter-device", "sim", code=1)
    project.porter("report", "--html", "run.html")
    browse(project, program, "command.test.mjs")
