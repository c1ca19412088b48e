"""Any other name belongs to the test or to torch, and renaming it could only break something."""

from porter.cuda_words import FAMILY
from porter.rewrite.npu_names import under
from porter.rewrite.rule import Rule, TextRule
from porter.rewrite.site import Note
from porter.rewrite.tables.names import HARMLESS


class OwnNames(Rule):
    kinds = ("name", "member", "keyword", "own", "import", "setting")
    order = 99

    def on_visit(self, node: object) -> bool:
        site = self.site
        if under(site.name, HARMLESS):
            self.notes.append(Note("kept", site.code, "works without CUDA, and has no effect"))
        elif FAMILY.search(site.code) or (site.kind == "name" and FAMILY.search(site.name)):
            self.notes.append(
                Note("kept", site.code, "a name that belongs to torch or to the test")
            )
        return False


class Catalogues(TextRule):
    kinds = ("string",)
    order = 15

    def reword(self, text: str) -> str:
        if self.site.use == "catalogue":
            return self.settle(text, Note("kept", "", "in a list of torch's own names"))
        return text
