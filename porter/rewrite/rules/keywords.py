"""A keyword is renamed only where the twin of the function spells it differently."""

from porter.rewrite import api
from porter.rewrite.rule import NameRule, lacking
from porter.rewrite.tables.names import KEYWORDS
from porter.rewrite.twins import twin


class Keywords(NameRule):
    kinds = ("keyword",)

    def rename(self) -> str | None:
        keyword, callee = self.site.code, self.site.callee
        found = twin(callee, self.options.torch_npu)
        if not found or not found.new or found.old != callee:
            return None
        parameters = api.table(self.options.torch_npu).parameters(found.new)
        if parameters is not None and keyword in parameters:
            return None
        if new := KEYWORDS.get((found.new, keyword)):
            return self.rewrite(new)
        if parameters is not None and not any(name.startswith("**") for name in parameters):
            self.notes.append(lacking(keyword, f"{callee}({keyword}=)"))
        return None
