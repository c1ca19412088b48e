"""The decorators that porter adds to tests."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from porter.rewrite.analysis.call_graph import Unit
from porter.rewrite.analysis.scopes import called
from porter.syntax.source import Source, TextEdit


def skipping(causes: dict[Unit, str], source: Source) -> Iterator[TextEdit]:
    """Above all others. A fixture runs before the decorators of a test, so its class is skipped."""
    targets: dict[Any, str] = {}
    for unit, cause in causes.items():
        targets.setdefault(unit.node if unit.is_test else unit.owner, cause)
    for node, cause in targets.items():
        reason = json.dumps(f"torch_npu lacks {cause}")
        yield _line(source, source.start(node), f"@npu_support.skip_npu({reason})")


def moving(tests: Iterable[Unit], source: Source) -> Iterator[TextEdit]:
    """Below all others, so that only the test's body runs on the NPU by default."""
    for node in (test.node for test in tests):
        is_generic = any(each.arg in ("device", "devices") for each in node.args.args)
        if not is_generic and "on_npu" not in map(called, node.decorator_list):
            at = source.line_starts[node.lineno - 1] + node.col_offset
            yield _line(source, at, "@npu_support.on_npu")


def _line(source: Source, at: int, code: str) -> TextEdit:
    return TextEdit(at, at, code + source.newline + source.indent(at))
