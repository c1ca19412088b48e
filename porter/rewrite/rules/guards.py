"""A guard that asks for an accelerator asks for the NPU. One about CUDA itself stays."""

from porter.rewrite.rule import NameRule
from porter.rewrite.tables import guards
from porter.rewrite.twins import under


class Guards(NameRule):
    kinds = ("name",)
    order = 30

    def rename(self) -> str | None:
        name = self.site.name
        if call := under(name, guards.FEATURE_CALLS):
            self.report(f"asks for {guards.FEATURE_CALLS[call]}", guard=True)
            return None
        parts = name.split(".")
        guard = next((part for part in parts if part in guards.GUARDS), "")
        if not guard or self.site.use == "stored":
            return None
        # A sibling may have a decorator of its own by the same name, which is ported there.
        shared = name.startswith(guards.HARNESS) or (parts[0] != "torch" and guard.isupper())
        if guard in guards.TWINS and shared:
            rest = parts[parts.index(guard) + 1 :]
            new = ".".join(["npu_support", guards.TWINS[guard], *rest])
            return self.rewrite(new, guard=guard not in guards.VALUES)
        if feature := guards.FEATURES.get(guard) or guards.FEATURE_DECORATORS.get(guard):
            self.report(f"asks for {feature}", guard=True)
        elif guard in guards.BUGS:
            self.report("records a fault of CUDA's, and does not apply on an NPU")
        return None
