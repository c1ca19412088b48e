"""`.cuda()`, `.is_cuda`, `.cuda_stream` and the like, unless the file has its own."""

from porter.rewrite.rule import NameRule, lacking
from porter.rewrite.tables.names import INDIRECT, MEMBERS

_TWINS = MEMBERS | INDIRECT


class Methods(NameRule):
    kinds = ("member", "name")
    order = 70

    def rename(self) -> str | None:
        site = self.site
        owner, dot, member = site.code.rpartition(".")
        in_module = site.kind == "name" and (not dot or site.name.startswith("torch."))
        if member not in _TWINS or in_module:
            return None
        # `args.cuda` and `config.cuda` are not the method.
        is_option = member == "cuda" and site.use != "called"
        if site.name == "own" or site.use == "stored" or is_option:
            return self.keep("may be a member of the test's own; transfer_to_npu covers torch's")
        if twin := _TWINS[member]:
            return self.rewrite(owner + dot + twin)
        self.notes.append(lacking(member, member))
        return None
