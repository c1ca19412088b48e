"""What torch_npu lacks is reported, so that the tests which need it are skipped with its name."""

import libcst as cst

from porter.rewrite.fragments import Chain, missing
from porter.rewrite.npu_names import keyword_twin, twin, under
from porter.rewrite.rule import NameRule, TextRule, lacking
from porter.rewrite.site import Traits
from porter.rewrite.tables import names


class LackingNames(NameRule):
    kinds = ("name",)
    order = 40
    traits = Traits(protects_import=True)

    def leave_Attribute(self, original_node: Chain, updated_node: Chain) -> cst.BaseExpression:
        self._note_what_is_lacking()
        site = self.site
        what = next((note.lacks for note in self.notes if not note.optional), "")
        # At import this would raise, and no test of the file could run.
        raises = site.use == "called" or (what.startswith("torch._C.") and site.use != "stored")
        if what and site.at_import and raises:
            return missing(what)
        return updated_node

    leave_Name = leave_Attribute

    def _note_what_is_lacking(self) -> None:
        site, release = self.site, self.options.torch_npu
        name = f"{site.name}.{site.member}" if site.member else site.name
        found = twin(name, release)
        settings = names.SETTINGS | names.NEAREST if site.use == "asserted" else names.SETTINGS
        if setting := under(name, settings):
            self.notes.append(lacking(site.code, setting, optional=True))
        elif found and site.use == "default":  # torch takes only its own tensor types
            self.notes.append(lacking(site.code, f"{name} as the default tensor type"))
        elif name in names.CHOICES and site.use == "listed":
            self.note_kept("one choice among others")
        elif found and not found.new and site.use == "probed":
            self.note_kept(f"asks whether there is {found.old}", harmless=False)
        elif found and not found.new:
            self.notes.append(lacking(site.code, found.old))
        else:
            refused = [word for word in site.keywords if not keyword_twin(name, word, release)]
            self.notes += [lacking(site.code, f"{name}({word}=)") for word in refused]


class LackingStrings(TextRule):
    """Strings that name what is lacking: in a choice of library, or in a file already ported."""

    kinds = ("string",)
    order = 5

    def leave_SimpleString(
        self, original_node: cst.SimpleString, updated_node: cst.SimpleString
    ) -> cst.SimpleString:
        if self.site.callee in ("npu_support.missing", "npu_support.skip_npu"):
            return self.keep(updated_node, "names what torch_npu lacks", harmless=True)
        if self.function == "preferred_linalg_library":
            library = f"the library {updated_node.raw_value}"
            return self.note_mentions(updated_node, lacking("", library, optional=True))
        return updated_node
