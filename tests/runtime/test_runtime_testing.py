import os
import shutil
from pathlib import Path


def test_comparison_cases(project):
    """Importing porter.testing starts the layer, which must stay out of this process."""
    shutil.copy(Path(__file__).with_name("comparison_cases.py"), project.root)
    output = project.pytest("comparison_cases.py", env={**os.environ, "PORTER_DEVICE": "sim"})
    assert " passed" in output
    assert "skipped" not in output.splitlines()[-1]
