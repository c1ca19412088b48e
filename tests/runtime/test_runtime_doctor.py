"""`porter doctor`, and what happens to a workspace's own runtime patches."""

import os
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from pairs import IS_DEFAULT

from porter.runtime import patches

WRONG = "def probe(): return 'wrong'\n"
LATE = "AFTER = 'colorsys'\n"
EXTRA = {
    "already_right": LATE + "def probe(): return None\ndef fix(): raise SystemExit('fixed')",
    "for_another_torch": LATE + WRONG + "def fix(): import torch; torch.gone",
    "no_help": LATE + WRONG + "def fix(): pass",
    "no_module": "AFTER = 'torch.gone.far'\n" + WRONG,
    "no_feature": LATE
    + "from porter.runtime.patches import NotNeeded\ndef probe(): raise NotNeeded('no such op')",
    "ours": LATE
    + "import sys\ndef probe(): return None if hasattr(sys, 'ours') else 'not ours'\n"
    + "def fix(): sys.ours = True",
}


def add_patches(root, names):
    (root / "runtime_patches").mkdir()
    (root / "porter.toml").touch()
    for name in names:
        (root / "runtime_patches" / f"{name}.py").write_text(EXTRA.get(name, ""))


def run(*words, cwd, off=""):
    environment = {**os.environ, "PORTER_PATCHES_OFF": off}
    return subprocess.run(
        [sys.executable, *words], cwd=cwd, env=environment, capture_output=True, text=True
    )


@pytest.fixture(scope="module")
def doctor(tmp_path_factory):
    root = tmp_path_factory.mktemp("workspace")
    add_patches(root, EXTRA)
    return run("-m", "porter", "doctor", "--porter-device", "sim", cwd=root, off="jit-script")


def verdicts(doctor):
    return dict(re.findall(r"^([a-z0-9-]+): (.*)$", doctor.stdout, re.MULTILINE))


def test_versions_and_device(doctor):
    assert re.search(rf"^torch_npu +{version('torch_npu')}$", doctor.stdout, re.MULTILINE), doctor
    assert re.search(r"^device +2 simulated NPUs", doctor.stdout, re.MULTILINE)
    assert "in the place of torch_npu's backend. PORTER_SIM_TRITON is off." in doctor.stdout


@pytest.mark.parametrize("name", patches.names())
def test_each_probe_fails_unpatched_and_passes_patched(doctor, name):
    outcome = "the patch is off" if name == "jit-script" else "fixed"
    fixed = f"the probe finds a fault; {outcome}"
    on_default_pair = "not needed" if name in ("partitioner-rng", "script-ranks") else fixed
    assert verdicts(doctor)[name] in ([on_default_pair] if IS_DEFAULT else [fixed, "not needed"])


def test_words_for_a_bug_report(doctor):
    assert "Fault: torch.npu.get_device_capability() returns None" in doctor.stdout
    assert "Seen: torch.jit.script_method is not torch's" in doctor.stdout


@pytest.mark.parametrize("name", ["already-right", "no-module", "no-feature"])
def test_a_patch_that_is_not_needed_is_no_failure(doctor, name):
    assert verdicts(doctor)[name] == "not needed"


def test_a_workspace_has_patches_of_its_own(doctor):
    assert verdicts(doctor)["ours"] == "the probe finds a fault; fixed"


@pytest.mark.parametrize("name", ["jit_script", "My-Patch"])
def test_a_patch_needs_a_name_of_its_own(tmp_path, name):
    add_patches(tmp_path, [name])
    done = run("-m", "porter", "doctor", cwd=tmp_path)
    assert (done.returncode, "Rename" in done.stderr) == (2, True), done


def test_a_script_fails_even_if_it_catches_the_error_of_a_patch(tmp_path):
    root = tmp_path / "workspace"
    (root / "generated").mkdir(parents=True)
    add_patches(root, ["for_another_torch"])
    patch = root / "runtime_patches/for_another_torch.py"
    patch.write_text(patch.read_text().replace("colorsys", "this_late"))
    (root / "generated/this_late.py").touch()
    (root / "generated/test_a.py").write_text(
        "from porter.runtime import npu_support\n"
        "try:\n    import this_late\nexcept Exception:\n    print('caught')\n"
    )
    done = run(root / "generated/test_a.py", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "caught\n"), done
    assert "--porter-patches-off for-another-torch" in done.stderr


def test_a_patch_that_cannot_be_applied_names_itself(doctor):
    assert verdicts(doctor)["for-another-torch"] == "CANNOT BE APPLIED"
    assert "has no attribute 'gone'" in doctor.stdout
    assert "Not working: for-another-torch, no-help." in doctor.stdout
    assert doctor.returncode == 1


def test_every_patch_is_in_the_manual():
    page = (
        (Path(__file__).parents[2] / "docs/reference/runtime.md")
        .read_text()
        .partition("## Patches")[2]
    )
    assert sorted(re.findall(r"^\| `([a-z0-9-]+)` (?:\\\* )?\|", page, re.M)) == patches.names()
