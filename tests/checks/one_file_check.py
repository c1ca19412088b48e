"""Checks one hand edit of a ported file, without a workspace."""

from porter.checks import guards
from porter.checks.examine import examine
from porter.checks.gate import examine_all
from porter.checks.ported_file import PortedFile
from porter.errors import PorterError
from porter.rewrite.engine import port
from porter.workspace.rule_options import Options

PATH = "test/test_lanes.py"


def ported_file(upstream, final, options=Options()):  # noqa: B008
    try:
        ruled = port(upstream, PATH, options)
    except PorterError:
        return PortedFile(PATH, upstream, upstream, final, options, None)
    left = guards.hiding(ruled.references) if ruled.source == final else None
    return PortedFile(PATH, upstream, ruled.source, final, options, left)


def all_findings(upstream, final, options=Options()):  # noqa: B008
    return examine_all([ported_file(upstream, final, options)])[0]


def quick_findings(upstream, ruled, final):
    """Without undefined names, which take a process of their own."""
    return examine(PortedFile(PATH, upstream, ruled, final, Options(), None))[0]
