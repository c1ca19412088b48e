"""`torch.version.cuda` is None beside torch_npu, so code that parses it gets a baseline instead."""

from porter.rewrite.rule import NameRule

_VERSION = "torch.version.cuda"


class Versions(NameRule):
    kinds = ("name",)
    order = 20

    def rename(self) -> str | None:
        site = self.site
        parsed = site.name == _VERSION and site.use == "parsed"
        if parsed or site.name.startswith(_VERSION + "."):
            return self.rewrite("npu_support.BASELINE_VERSION" + site.name[len(_VERSION) :])
        return None
