"""A bug report for the fault behind a runtime patch. Once that is fixed, the patch can retire."""

import contextlib
import io
import re
import traceback
import warnings
from collections.abc import Sequence

from porter.errors import PorterError
from porter.quoting import code_span
from porter.results.bug_reports import bug_report
from porter.runtime import layer
from porter.runtime.bare_script import TIMED_OUT, run_bare
from porter.runtime.diagnosis import Diagnosis

SCRIPT_SECONDS = 600


def has_script(name: str) -> bool:
    return hasattr(layer.load(name), "SCRIPT")


def patch_report(found: Diagnosis, versions: Sequence[str], *, simulated: bool) -> str:
    """The script must pass with the patches and fail without them, or it shows something else."""
    script = layer.load(found.name).SCRIPT
    if error := _error_under_the_layer(script):
        raise PorterError(f"its script fails here with the patch too: {error}")
    code, output = run_bare(script, SCRIPT_SECONDS)
    if code in (0, TIMED_OUT):
        raise PorterError(f"its script does not {'end' if code else 'fail'} on this torch_npu")
    fault = " ".join((found.fault or "").split())
    return bug_report(
        code_span(re.split(r"\.(?: |$)|, so ", fault)[0]),
        f"{fault}\n\nporter works around this with its runtime patch {code_span(found.name)}.",
        versions,
        script,
        output,
        simulated=simulated,
    )


def _error_under_the_layer(script: str) -> str:
    try:
        with warnings.catch_warnings(record=True), contextlib.redirect_stdout(io.StringIO()):
            exec(script, {"__name__": "__main__"})
    except Exception as error:
        return traceback.format_exception_only(error)[0].strip().partition("\n")[0]
    return ""
