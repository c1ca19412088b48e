"""What torch_npu lacks is reported, so that the tests which need it are skipped by its name."""

import libcst as cst

from porter.rewrite.npu_names import keyword_twin, twin, under
from porter.rewrite.rule import NameRule, TextRule, lacking
from porter.rewrite.site import Note
from porter.rewrite.tables import names


class Lacking(NameRule):
    kinds = ("name",)
    order = 40

    def rename(self) -> None:
        site, release = self.site, self.options.torch_npu
        name = f"{site.name}.{site.member}" if site.member else site.name
        found = twin(name, release)
        settings = names.SETTINGS | names.NEAREST if site.use == "asserted" else names.SETTINGS
        if setting := under(name, settings):
            self.notes.append(lacking(site.code, setting, optional=True))
        elif found and site.use == "default":  # torch takes only its own tensor types
            self.notes.append(lacking(site.code, f"{name} as the default tensor type"))
        elif name in names.CHOICES and site.use == "listed":
            self.keep("one choice among others")
        elif found and not found.new and site.use == "probed":
            self.keep(f"asks whether there is {found.old}", harmless=False)
        elif found and not found.new:
            self.notes.append(lacking(site.code, found.old))
        else:
            refused = [word for word in site.keywords if not keyword_twin(name, word, release)]
            self.notes += [lacking(site.code, f"{name}({word}=)") for word in refused]

    def leave_Name(
        self, original_node: cst.CSTNode, updated_node: cst.BaseExpression
    ) -> cst.BaseExpression:
        self.rename()
        site = self.site
        what = next((note.lacks for note in self.notes if not note.optional), "")
        # At import this would raise, and take the file's other tests with it.
        raises = site.use == "called" or (what.startswith("torch._C.") and site.use != "stored")
        if what and site.at_import and raises:
            return cst.parse_expression(f'npu_support.missing("{what}")')
        return updated_node

    leave_Attribute = leave_Name


class Causes(TextRule):
    """Strings that name what is lacking: in a choice of library, or in a file already ported."""

    kinds = ("string",)
    order = 5

    def reword(self, text: str) -> str:
        if self.site.callee in ("npu_support.missing", "npu_support.skip_npu"):
            return self.settle(text, Note("kept", "", "names what torch_npu lacks", harmless=True))
        if self.function == "preferred_linalg_library":
            return self.settle(text, lacking("", f"the library {text}", optional=True))
        return text
