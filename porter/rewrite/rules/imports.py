"""`from torch.cuda import X` imports the twin, under the old name, which siblings may import."""

from collections import defaultdict

import libcst as cst
from libcst.helpers import get_full_name_for_node

from porter.rewrite.rule import Rule
from porter.rewrite.site import Note
from porter.rewrite.tables import names
from porter.rewrite.twins import twin, under
from porter.rewrite.words import FAMILY


class Imports(Rule):
    kinds = ("import",)

    def visit_ImportFrom(self, node: cst.ImportFrom) -> bool:
        return False

    def leave_ImportFrom(
        self, original_node: cst.ImportFrom, updated_node: cst.ImportFrom
    ) -> cst.BaseSmallStatement | cst.FlattenSentinel[cst.BaseSmallStatement]:
        module = self.site.name
        if isinstance(updated_node.names, cst.ImportStar):
            if module in names.MODULES:
                self.notes.append(
                    Note("reported", module, "the names of a star import are unknown")
                )
            return updated_node
        moved: defaultdict[str, list[str]] = defaultdict(list)
        missing = []
        for alias in updated_node.names:
            name = str(get_full_name_for_node(alias.name))
            bound, target = alias.evaluated_alias or name, self._target(name)
            home, _, member = target.rpartition(".")
            if target:
                moved[home].append(member if member == bound else f"{member} as {bound}")
            else:
                missing.append(f'{bound} = npu_support.missing("{module}.{name}")')
        if not missing and all(note.state != "rewritten" for note in self.notes):
            return updated_node
        code = [f"from {home} import {', '.join(members)}" for home, members in moved.items()]
        line = cst.ensure_type(
            cst.parse_statement("; ".join(code + missing)), cst.SimpleStatementLine
        )
        return cst.FlattenSentinel(line.body)

    def _target(self, member: str) -> str:
        """What to import for a member: itself, its twin, or nothing if the import would fail."""
        name = f"{self.site.name}.{member}"
        head, _, rest = self.site.code.partition("import")
        line = (head + rest[: max(rest.find(member), 0)]).count("\n")
        renames = dict(self.options.renames)
        found = twin(name, self.options.torch_npu)
        if old := under(name, renames):
            new = renames[old] + name[len(old) :]
        elif found and found.new and name not in names.MODULES:
            new = found.new + name[len(found.old) :]
        elif found and not found.new and name.startswith("torch._C."):
            self.notes.append(Note("reported", member, f"torch_npu lacks {name}", line, name))
            return "" if self.site.at_import else name
        else:
            if FAMILY.search(member):
                self.notes.append(Note("kept", member, "an import; its uses are ported", line))
            return name
        self.notes.append(Note("rewritten", name, line=line))
        if new.startswith("npu_support."):
            return f"porter.runtime.{new}"
        # Imported by the name torch.npu, a submodule would be loaded a second time.
        return new.replace("torch.npu.", "torch_npu.npu.") if new.count(".") > 2 else new
