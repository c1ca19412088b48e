"""The review page, in a real browser."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from porter.results.junit import to_xml
from porter.results.outcomes import Place, Result, Run

HOSTILE = """</script><!--<script><img src=x onerror="document.title='taken'">$script &amp;"""
ODD_NAME = 'nn/<b>odd & "name".py'
SOURCE = """
    import unittest

    import torch


    class TestLanes(unittest.TestCase):
        def test_open(self):
            lane = torch.ones(2, device="cuda")
            torch.cuda.synchronize()
            self.assertTrue(lane.all())

        def test_tuned(self):
            torch.cuda.tunable.enable()
"""


@pytest.fixture
def page():
    program = (
        shutil.which("chromium")
        or shutil.which("chromium-browser")
        or shutil.which("google-chrome")
    )
    if not program:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("This test needs Chromium on PATH: `apt-get install chromium`.")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program).new_page()
        troubles = []
        page.on("pageerror", lambda error: troubles.append(error))
        page.on("console", lambda message: troubles.append(message.text))
        page.on("request", lambda call: call.is_navigation_request() or troubles.append(call.url))
        expect.set_options(timeout=30_000)
        yield page
    assert troubles == []


def test_the_page(project, page):
    project.upstream(
        {
            "test_lanes.py": SOURCE,
            ODD_NAME: f"import torch\nx = torch.ones(1).cuda(), '''{HOSTILE}'''\n",
            "test_plain.py": "x = 1\n",
        }
    )
    project.porter("apply", "--all")
    git = ("git", "-c", "user.name=t", "-c", "user.email=t@example.com")
    for words in ("init", "-q"), ("add", "."), ("commit", "-qm", "Port"):
        project.run(*git, *words)
    project.edit("test_lanes.py", "self.assertTrue(lane.all())", "print(lane)")
    project.porter("save", "--reason", f"Printing instead {HOSTILE}")
    simulated = Place("sim")
    results = [
        Result("test/test_lanes.py", "TestLanes::test_open", "passed", place=simulated),
        Result(f"test/{ODD_NAME}", f"test_x[{HOSTILE}]", "failed", HOSTILE, place=simulated),
    ]
    (project.root / ".porter/results.xml").write_bytes(to_xml(Run(results, {"device": HOSTILE})))
    project.porter("report")
    address = Path(project.root, ".porter/report.html").as_uri()
    page.goto(address)
    paths = page.locator(".file:visible > summary .path")
    both = ["test/test_lanes.py", f"test/{ODD_NAME}"]

    # Totals and coverage. What needs a person is first, and no file is drawn before it is opened.
    expect(paths).to_have_text(both)
    expect(page.locator(".tile b")).to_have_text(["2", "3", "1", "1", "1"])
    expect(page.locator("#tiles")).to_contain_text("passed on the simulator")
    top_level = page.locator("#coverage tbody tr", has_text="(top level)")
    expect(top_level.locator(".bar").first).to_have_attribute(
        "aria-label", "1 with hand edits, 1 with nothing to port"
    )
    expect(page.locator(".body")).to_have_count(0)

    # Folding: hand edits come first and open, the generated diff is folded by rule.
    paths.first.click()
    expect(page.locator("h3")).to_contain_text(
        ["Hand edits", "Generated diff", "Findings", "Skipped", "Reported", "Results, simulated"]
    )
    expect(page.locator(".box.edited b")).to_have_text(f"Printing instead {HOSTILE}")
    expect(page.locator(".box.edited .added")).to_contain_text("print(lane)")
    expect(page.locator(".finding")).to_contain_text("no longer asserts")
    expect(page.locator(".rule .cause")).to_have_text(["preamble", "devices", "namespace", "skips"])
    expect(page.locator(".rule .row")).to_have_count(0)
    devices = page.locator(".rule", has_text="devices")
    devices.locator("summary").click()
    expect(devices.locator("mark")).to_have_text(["cuda", "npu"])
    expect(devices.locator(".in-test")).to_have_text("TestLanes::test_open")
    devices.locator("summary").click()
    expect(devices.locator(".added")).to_be_hidden()
    paths.first.click()

    # The filter.
    page.keyboard.press("/")
    page.keyboard.type("PRINTING lanes")
    expect(paths).to_have_text(both[:1])
    page.fill("#search", "no such thing")
    expect(page.get_by_text("No file matches.")).to_be_visible()
    page.fill("#search", "")
    for button in (
        page.get_by_role("button", name="Failures"),
        page.get_by_role("button", name="nn/"),
    ):
        button.click()
        expect(paths).to_have_text(both[1:])
        button.click()
        expect(paths).to_have_text(both)
    page.select_option("#rule", "methods")
    expect(page.locator("#shown")).to_have_text("1 of 2 files")

    # Hostile text stays text, and the address names the open file.
    paths.first.click()
    page.reload()
    page.locator(".file[open] .rule summary", has_text="methods").click()
    expect(page.locator(".file[open] .rule .added")).to_contain_text(HOSTILE)
    expect(page.locator(".file[open] .members")).to_have_text(f"test_x[{HOSTILE}]")
    expect(page.locator("#facts")).to_contain_text(HOSTILE)
    expect(page.locator("img, .path b")).to_have_count(0)
    assert page.title() == "Ported tests · porter"

    # With a base, the page opens on what changed.
    project.porter("report", "--base", "HEAD")
    page.goto(address)
    expect(paths).to_have_text(both[:1])
    expect(page.locator(".badge.changed")).to_have_text("changed +1 \N{MINUS SIGN}1")
    paths.first.click()
    expect(page.locator("h3").first).to_have_text("Changed since HEAD")
