"""Runs the cases of on_device/ in a process of their own, which the simulator takes over."""

import os
import re
import subprocess
import sys
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest

FILES = sorted(Path(__file__).with_name("on_device").glob("*_cases.py"))
CASES = [
    f"{file.stem}.{name}"
    for file in FILES
    for name in re.findall(r"^def (test_\w+)", file.read_text(), re.MULTILINE)
]
LAUNCH = """
import sys, pytest
from porter.simulator.start import start
start()
pytest.main(sys.argv[1:])
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    report = tmp_path_factory.mktemp("simulator") / "cases.xml"
    options = ["-q", "--noconftest", "-p", "no:cacheprovider", f"--junitxml={report}"]
    options += ["-o", f"pythonpath={Path(__file__).parent}"]
    machine = {"PORTER_SIM_DEVICES": "2", "PORTER_SIM_MEMORY": "256M"}
    done = subprocess.run(
        [sys.executable, "-c", LAUNCH, *options, *FILES],
        env={**os.environ, **machine, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return list(ET.parse(report).iter("testcase"))


@pytest.mark.parametrize("case", CASES)
def test_case(run, case):
    variants = [
        each
        for each in run
        if f"{each.get('classname')}.{each.get('name')}".partition("[")[0].endswith(case)
    ]
    assert variants, [problem.text for each in run for problem in each]
    skip = variants[0].find("skipped")
    if skip is not None and skip.get("message").startswith("this torch has no"):
        pytest.skip(skip.get("message"))
    problems = [f"{each.get('name')}: {problem.text}" for each in variants for problem in each]
    assert not problems, "\n".join(problems)
