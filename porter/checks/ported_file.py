"""One ported file, as each check in file_checks/ gets it."""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from porter.analysis.lazy_source import UNREADABLE, LazySource
from porter.checks.edits.checkpoint_finder import checkpoints
from porter.checks.edits.checkpoints import Checkpoint
from porter.checks.edits.edited_file import EditedFile
from porter.checks.edits.module import CodeUnit, Module, Siblings
from porter.checks.edits.spelling import quoted
from porter.checks.findings import CONFLICT, GUARD, MISSING_API, REFUSED, SYNTAX, UNDEFINED, Finding
from porter.checks.selected_code import SelectedCode, Selection
from porter.patching.line_map import LineMap
from porter.rewrite.engine import port
from porter.rewrite.model import Reference
from porter.syntax import limits
from porter.syntax.compile_errors import CompileError
from porter.syntax.source import Source, as_utf8
from porter.workspace.layout import Workspace
from porter.workspace.rule_options import Options
from porter.workspace.stored_diffs import read_stored

# These are about the whole file. A guard is judged when it is found.
_ALWAYS = (CONFLICT, SYNTAX, REFUSED, GUARD)


def parsed(text: bytes, *, whole: bool = False) -> LazySource | CompileError:
    """The source, even with syntax newer than the running Python, or why it cannot be read.

    The bodies of its functions are read only if `whole` is true, or when a check needs them.
    """
    try:
        if len(text) > limits.MAX_BYTES:
            raise limits.PastLimit(limits.TOO_LARGE)
        source = LazySource(as_utf8(text))
        _ = (Source(source.utf8) if whole else source).tree
        return source
    except SyntaxError as error:
        return CompileError(error.lineno or 1, error.msg)
    except UnicodeDecodeError as error:
        line = text.count(b"\n", 0, error.start) + 1
        return CompileError(line, f"it is not valid {error.encoding}")
    except (RecursionError, MemoryError):
        return CompileError(1, "it nests too deeply")
    except limits.PastLimit as error:
        return CompileError(1, f"it {error}")


def _module(source: LazySource | CompileError, sibling: Siblings = lambda _: None) -> Module:
    """A version that cannot be read counts as empty."""
    return Module(LazySource(b"") if isinstance(source, CompileError) else source, sibling)


@dataclass(eq=False)
class PortedFile:
    """Nothing is parsed until a check asks for it, and most files never are."""

    path: str
    upstream: bytes
    stored_ruled: bytes  # the text that the hand edits were made on
    final: bytes
    options: Options
    # The guards that the rules left; None if the rules alone do not give the final file.
    guards_left: Sequence[Reference] | None
    root: Path | None = None  # of the workspace
    selection: Selection | None = None  # if only some of its tests are selected

    @cached_property
    def ruled(self) -> bytes:
        """What the rules give. A rename from the settings is judged like a hand edit."""
        names = (old.rpartition(".")[2].encode() for old, _ in self.options.renames)
        if self.guards_left is not None and any(name in self.upstream for name in names):
            return port(self.upstream, self.path, replace(self.options, renames=())).source
        return self.stored_ruled

    @property
    def is_edited(self) -> bool:
        return self.ruled != self.final

    @cached_property
    def final_source(self) -> LazySource | CompileError:
        return parsed(self.final)

    @cached_property
    def final_module(self) -> Module:
        return _module(self.final_source, cache(self._sibling))

    @cached_property
    def selected_code(self) -> SelectedCode | None:
        """None if all of the file counts, as it does when it cannot be read."""
        return self._selected(self.final_source)

    @cached_property
    def _selected_upstream(self) -> SelectedCode | None:
        now = self.selected_code
        return now and self._selected(parsed(self.upstream), [unit.key for unit in now.needed])

    def _selected(
        self, source: LazySource | CompileError, also: Sequence[str] = ()
    ) -> SelectedCode | None:
        with suppress(*UNREADABLE):
            if self.selection and isinstance(source, LazySource):
                return SelectedCode(source, self.selection, also)
        return None

    def runs(self, line: int) -> bool:
        return not self.selected_code or self.selected_code.runs(line)

    def is_selected(self, finding: Finding) -> bool:
        """Whether a finding can affect a selected test."""
        if not (code := self.selected_code) or finding.finding in _ALWAYS:
            return True
        if finding.finding in (UNDEFINED, MISSING_API):
            return code.runs(finding.line)
        # What is lost has no line of its own in the port.
        if finding.upstream_line and self._selected_upstream:
            return self._selected_upstream.affects(finding.upstream_line)
        return code.affects(finding.line)

    def _sibling(self, dotted: str) -> Module | None:
        """Another ported file, from this one's folder or a folder above it."""
        workspace = Workspace(self.root) if self.root else None
        for folder in PurePosixPath(self.path).parents:
            path = f"{folder}/{dotted.replace('.', '/')}.py"
            if (
                workspace
                and path.startswith("test/")
                and (final := read_stored(workspace, path).final)
            ):
                return _module(parsed(final))
        return None

    @cached_property
    def upstream_module(self) -> Module:
        return _module(parsed(self.upstream))

    @cached_property
    def edit(self) -> EditedFile:
        return EditedFile(_module(parsed(self.ruled)), self.final_module)

    @cached_property
    def by_rules(self) -> LineMap:
        return LineMap.between(self.upstream, self.ruled)

    @cached_property
    def by_port(self) -> LineMap:
        if not self.is_edited:
            return self.by_rules
        return self.by_rules.line_by_line().then(LineMap.by_scope(self.ruled, self.final))

    def final_line(self, upstream_line: int) -> int:
        return self.by_port.new_line(upstream_line)

    def quoted_upstream(self, checkpoint: Checkpoint, unit: CodeUnit) -> str:
        """A checkpoint of `ruled` in upstream's words, which `match` in the settings goes by."""
        if re.search(r"(?i)npu|hccl", ast.unparse(checkpoint.node)):
            line = self.by_rules.old_line(checkpoint.line)
            original = self.upstream_module.units.get(unit.scope.name)
            for each in checkpoints(original) if original else ():
                if (each.line, each.text) == (line, checkpoint.text):
                    return quoted(each.node)
        return quoted(checkpoint.node)

    def finding(self, kind: str, line: int, cause: str, mend: str, old_line: int = 0) -> Finding:
        """A finding at a line of the final file. `old_line` is that of what is lost, in `ruled`."""
        upstream_line = self.by_rules.old_line(old_line) if old_line else 0
        return Finding(self.path, line, kind, cause, mend, upstream_line=upstream_line)

    def lost(self, kind: str, old_line: int, cause: str, mend: str) -> Finding:
        """A finding at the place where a line of `ruled` was taken out."""
        return self.finding(kind, self.edit.unindented.new_line(old_line), cause, mend, old_line)
