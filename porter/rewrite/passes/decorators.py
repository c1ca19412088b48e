"""The decorators that porter adds to tests."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from porter.analysis.call_graph import Unit
from porter.analysis.scopes import called
from porter.analysis.skips import PORTERS_SKIP
from porter.syntax.source import Source, TextEdit


def skipping(causes: dict[Unit, str], source: Source) -> Iterator[TextEdit]:
    """Above all others. On a fixture it goes below them, because `pytest.fixture` must be last."""
    for unit, cause in causes.items():
        at = unit.start if unit.is_test or unit.is_class else _keyword(unit.node, source)
        reason = json.dumps(f"torch_npu lacks {cause}")
        yield _line(source, at, f"@{PORTERS_SKIP.decode()}{reason})")


def moving(tests: Iterable[Unit], source: Source) -> Iterator[TextEdit]:
    """Below all others, so that only the test's body runs on the NPU by default."""
    for node in (test.node for test in tests):
        is_generic = any(each.arg in ("device", "devices") for each in node.args.args)
        if not is_generic and "on_npu" not in map(called, node.decorator_list):
            yield _line(source, _keyword(node, source), "@npu_support.on_npu")


def _keyword(function: Any, source: Source) -> int:
    """Where `def` is."""
    return source.line_starts[function.lineno - 1] + function.col_offset


def _line(source: Source, at: int, code: str) -> TextEdit:
    return TextEdit(at, at, code + source.newline + source.indent(at))
