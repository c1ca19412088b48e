"""`torch.version.cuda` is None beside torch_npu, so code that reads it gets a baseline instead."""

from porter.rewrite.rule import NameRule

_VERSION = "torch.version.cuda"


class Versions(NameRule):
    kinds = ("name",)
    order = 20

    def rename(self) -> str | None:
        site = self.site
        is_read = site.name == _VERSION and site.use not in ("stored", "asserted")
        if is_read or site.name.startswith(_VERSION + "."):
            new = "npu_support.BASELINE_VERSION" + site.name[len(_VERSION) :]
            return self.rewrite(new, guard="cuda")
        return None
