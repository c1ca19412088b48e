"""A keyword is renamed only where the twin of the function spells it differently."""

from porter.rewrite.npu_names import keyword_twin
from porter.rewrite.rule import NameRule


class Keywords(NameRule):
    kinds = ("keyword",)

    def rename(self) -> str | None:
        keyword, callee = self.site.code, self.site.callee
        new = keyword_twin(callee, keyword, self.options.torch_npu)
        return self.rewrite(new) if new and new != keyword else None
