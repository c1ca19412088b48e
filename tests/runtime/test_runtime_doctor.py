"""`porter doctor`, with two more patches than porter has: one not needed, one that cannot work."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from porter.runtime import patches

EXTRA = {
    "already_right": "def probe(): return None\ndef mend(): raise SystemExit('mended')",
    "for_another_torch": "def probe(): return 'wrong'\ndef mend(): import torch; torch.gone",
}


@pytest.fixture(scope="module")
def doctor(tmp_path_factory):
    folder = tmp_path_factory.mktemp("patches")
    for name, source in EXTRA.items():
        (folder / f"{name}.py").write_text(f"AFTER = 'torch_npu'\n{source}")
    code = (
        f"from porter.runtime import patches; patches.__path__.append({str(folder)!r});"
        "from porter.cli import main; main(['doctor', '--porter-device', 'sim'])"
    )
    environment = {**os.environ, "PORTER_PATCHES_OFF": "jit-script"}
    return subprocess.run(
        [sys.executable, "-c", code], cwd=folder, env=environment, capture_output=True, text=True
    )


def verdicts(doctor):
    return dict(re.findall(r"^([a-z-]+): (.*)$", doctor.stdout, re.MULTILINE))


def test_versions_and_device(doctor):
    assert re.search(r"^torch_npu +2\.13\.0$", doctor.stdout, re.MULTILINE), doctor
    assert re.search(r"^device +2 simulated NPUs", doctor.stdout, re.MULTILINE)


@pytest.mark.parametrize("name", patches.names())
def test_each_probe_fails_unpatched_and_passes_patched(doctor, name):
    outcome = "patch turned off" if name == "jit-script" else "mended"
    assert verdicts(doctor)[name] == f"probe fails unpatched; {outcome}"


def test_words_for_a_bug_report(doctor):
    assert "Fault: torch.npu.get_device_capability() returns None" in doctor.stdout
    assert "Seen: torch.jit.script_method(f) is f" in doctor.stdout


def test_a_patch_steps_aside(doctor):
    assert "steps aside" in verdicts(doctor)["already-right"]


def test_a_patch_that_cannot_be_applied_names_itself(doctor):
    assert verdicts(doctor)["for-another-torch"] == "CANNOT BE APPLIED"
    assert "has no attribute 'gone'" in doctor.stdout
    assert "Not working: for-another-torch." in doctor.stdout
    assert doctor.returncode == 1


def test_every_patch_is_in_the_manual():
    page = (
        (Path(__file__).parents[2] / "docs/reference/runtime.md")
        .read_text()
        .partition("## Patches")[2]
    )
    assert sorted(re.findall(r"^\| `([a-z-]+)` \|", page, re.MULTILINE)) == patches.names()
