"""`torch.cuda.X` becomes `torch.npu.X`, or its twin by another name, however it was imported."""

from porter.rewrite.npu_names import twin
from porter.rewrite.rule import NameRule
from porter.rewrite.tables import guards, names


class Namespace(NameRule):
    kinds = ("name",)

    def rename(self) -> str | None:
        site = self.site
        # `getattr(torch.cuda, "x")` goes where x goes; the name-strings rule respells the x.
        name = f"{site.name}.{site.member}" if site.member else site.name
        found = twin(name, self.options.torch_npu)
        if not found or not found.new:
            return None
        old, new = found
        if len(old) > len(site.name):
            old, new = site.name, new.rpartition(".")[0]
        if old == new:
            return None
        bound = site.name.rsplit(".", site.code.count("."))[0]
        if bound not in names.MODULES and len(bound) >= len(found.old):
            return self.keep("its import is ported")
        if site.positionals > names.POSITIONALS.get(new.rpartition(".")[2], site.positionals):
            self.report(f"{new} takes its later arguments in another order")
        if (site.use == "stored" or site.member) and new.startswith("npu_support"):
            return self.keep("replaces a function that ported code does not call")
        is_guard = name in guards.ACCELERATOR_CALLS
        return self.rewrite(self.spelled(old, new), guard="accelerator" if is_guard else "")
