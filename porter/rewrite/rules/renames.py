"""The extra renames of porter.toml. They come before every other rule."""

from porter.rewrite.npu_names import under
from porter.rewrite.rule import NameRule


class Renames(NameRule):
    kinds = ("name", "member")
    order = 10

    def rename(self) -> str | None:
        renames, site = dict(self.options.renames), self.site
        if site.kind == "member":
            return self.rewrite(renames[site.code]) if site.code in renames else None
        if old := under(site.name, renames):
            return self.rewrite(self.spelled(old, renames[old]))
        return None
