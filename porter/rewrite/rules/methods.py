"""`.cuda()`, `.is_cuda`, `.cuda_stream` and `.cuda_event`, unless the file has its own."""

from porter.rewrite.rule import NameRule
from porter.rewrite.tables.names import MEMBERS


class Methods(NameRule):
    kinds = ("member", "name")
    order = 70

    def rename(self) -> str | None:
        site = self.site
        owner, dot, member = site.code.rpartition(".")
        if member not in MEMBERS or (site.kind == "name" and not dot):
            return None
        if site.kind == "name" and site.name.startswith("torch."):
            return None
        # `args.cuda` and `config.cuda` are not the method.
        if (
            site.name == "own"
            or site.use == "stored"
            or (member == "cuda" and site.use != "called")
        ):
            self.keep("may be a member of the test's own; transfer_to_npu covers torch's")
            return None
        return self.rewrite(owner + dot + MEMBERS[member])
