"""`from torch.cuda import X` imports the twin, under the old name, which siblings may import."""

from collections import defaultdict

import libcst as cst

from porter.cuda_words import FAMILY, MODULES
from porter.rewrite.fragments import chain, missing
from porter.rewrite.npu_names import twin, under
from porter.rewrite.rule import Rule, lacking
from porter.rewrite.site import RuleNote


class FromImports(Rule):
    kinds = ("import",)

    def leave_ImportFrom(
        self, original_node: cst.ImportFrom, updated_node: cst.ImportFrom
    ) -> cst.BaseSmallStatement | cst.FlattenSentinel[cst.BaseSmallStatement]:
        module = self.site.name
        if isinstance(updated_node.names, cst.ImportStar):
            if module in MODULES:
                self.notes.append(RuleNote("reported", module, "a star import hides what is used"))
            return updated_node
        if FAMILY.search(module):
            self.notes.append(RuleNote("kept", module, "an import; what it brings is ported"))
        origins: defaultdict[str, list[cst.ImportAlias]] = defaultdict(list)
        stand_ins: list[cst.BaseSmallStatement] = []
        for alias in updated_node.names:
            name, bound = alias.evaluated_name, alias.evaluated_alias or alias.evaluated_name
            target = self._target(name, bound)
            origin, _, member = target.rpartition(".")
            if not origin or origin.endswith(".mstx"):  # a class, where nvtx is a module
                value = chain(target) if target else missing(f"{module}.{name}")
                stand_ins.append(cst.Assign([cst.AssignTarget(cst.Name(bound))], value))
                continue
            asname = alias.asname or (cst.AsName(cst.Name(bound)) if member != bound else None)
            origins[origin].append(alias.with_changes(name=cst.Name(member), asname=asname))
        if len(origins) == 1 and not stand_ins:
            [(origin, aliases)] = origins.items()
            return updated_node.with_changes(module=chain(origin), names=aliases)
        parts = [
            cst.ImportFrom(chain(origin), [cst.ImportAlias(a.name, a.asname) for a in aliases])
            for origin, aliases in origins.items()
        ]
        return cst.FlattenSentinel([*parts, *stand_ins])

    def _target(self, member: str, bound: str) -> str:
        """What to import for a member: itself, its twin, or nothing if the import would fail."""
        name = f"{self.site.name}.{member}"
        head, _, rest = self.site.code.partition("import")
        line = (head + rest.partition(member)[0]).count("\n")
        renames = dict(self.options.renames)
        found = twin(name, self.options.torch_npu)
        if old := under(name, renames):
            new = renames[old] + name[len(old) :]
        elif found and found.new and name not in MODULES:
            new = found.new + name[len(found.old) :]
        elif found and not found.new and name.startswith("torch._C."):
            self.notes.append(lacking(member, name, line=line))
            return "" if self.site.at_import else name
        else:
            if FAMILY.search(member + bound):
                self.notes.append(RuleNote("kept", member, "an import; its uses are ported", line))
            return name
        self.notes.append(RuleNote("rewritten", name, line=line))
        if new.startswith("npu_support."):
            return f"porter.runtime.{new}"
        # Imported by the name torch.npu, a submodule would be loaded a second time.
        return new.replace("torch.npu.", "torch_npu.npu.") if new.count(".") > 2 else new
