"""A guard that asks for an accelerator asks for the NPU. One that is about CUDA itself stays."""

import re

import libcst as cst

from porter.analysis import guards
from porter.rewrite.fragments import Chain
from porter.rewrite.npu_names import under
from porter.rewrite.rule import NameRule

_FAULT = re.compile(
    r"(?i)not working|n.?t (?:currently )?(?:work|support|implement)|fail|bug|flak|broken|crash"
    r"|hang|issue|segfault|wrong|accura"
)
_NAMES = re.compile(r"\b(?:\w+\.)*([^\W\d]\w*)")
_CUDA_FAULT = "records a CUDA fault, which says nothing about an NPU"
_CLASSIFIED_CUDA = f"{guards.HARNESS}.common_utils.HardwareClassification.CUDA"
_CLASSIFIED_ACCELERATOR = _CLASSIFIED_CUDA.replace("CUDA", "ACCELERATOR")


class Guards(NameRule):
    kinds = ("name",)
    order = 30

    def leave_Attribute(self, original_node: Chain, updated_node: Chain) -> cst.BaseExpression:
        site = self.site
        if site.use == "stored":
            return updated_node
        if site.name == _CLASSIFIED_CUDA and site.at_import and not site.use:
            # It stands for `onlyCUDA`, and a run that selects accelerators would miss the class.
            self.note_rewritten()
            return self.with_start(updated_node, site.name, _CLASSIFIED_ACCELERATOR)
        full_name = self.start_in(updated_node, guards.GUARDS)
        guard = full_name.rpartition(".")[2]
        library_twin = guards.LIBRARY_TWINS.get(guard or site.name)
        has_twin = guard in guards.TWINS or site.name in guards.ACCELERATOR_CALLS or library_twin
        if has_twin and site.guards == "against" and _FAULT.search(site.argument):
            self.note_reported(_CUDA_FAULT, guard="cuda")
            return updated_node
        twin = library_twin if site.guards != "library" else None
        if twin := guards.BUILD_FLAGS.get(site.name, twin):
            self.note_rewritten(guard="cuda")
            return self.with_start(updated_node, site.name, twin)
        if feature := guards.FEATURES.get(guard or under(site.name, guards.FEATURES)):
            self.note_reported(f"asks for {feature}", guard="cuda")
            return updated_node
        # A sibling may have a decorator of its own by the same name, which is ported there.
        is_flag_of_sibling = not site.name.startswith("torch.") and guard[:1].isupper()
        if site.name.startswith(guards.HARNESS) or is_flag_of_sibling:
            return self._of_harness(updated_node, full_name)
        return updated_node

    leave_Name = leave_Attribute

    def _of_harness(self, node: Chain, full_name: str) -> Chain:
        site, guard = self.site, full_name.rpartition(".")[2]
        if guard in guards.DEVICE_SKIPS:
            return self._device_skip(node)
        if site.guards == "twice":
            self.note_kept("the test has its dtypes for PrivateUse1 already")
        elif twin := guards.TWINS.get(guard):
            twin = guards.WITH_TRITON.get(twin, twin) if site.guards == "triton" else twin
            self.note_rewritten(guard="" if guard in guards.VALUES else "accelerator")
            return self.with_start(node, full_name, f"npu_support.{twin}")
        elif guard in guards.FAULTS:
            self.note_reported(_CUDA_FAULT)
        elif site.name.rpartition(".")[2].startswith("skipCUDA"):
            self.note_kept("about CUDA's libraries or ROCm, and never skips on an NPU")
        return node

    def _device_skip(self, node: Chain) -> Chain:
        """`skipCUDAIf(condition, ...)` is decided by its condition."""
        condition = self.site.argument
        names = set(_NAMES.findall(condition)) - {"not", "and", "or", "is", "None"}
        own = names - guards.ELSEWHERE
        if own and own <= guards.TWINS.keys() and condition.startswith("not "):
            self.note_rewritten()
            return self.with_start(node, self.site.name, "npu_support.skipNPUIf")
        if names and own <= {"has_triton", "_get_torch_cuda_version"}:
            self.note_kept("about CUDA's version or another platform, and never skips on an NPU")
        else:
            self.note_reported(_CUDA_FAULT)
        return node
