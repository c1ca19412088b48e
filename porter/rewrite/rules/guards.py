"""A guard that asks for an accelerator asks for the NPU. One about CUDA itself stays."""

import re

from porter.rewrite.npu_names import under
from porter.rewrite.rule import NameRule
from porter.rewrite.tables import guards

_FAULT = re.compile(
    r"(?i)not working|n.?t (?:currently )?(?:work|support|implement)|fail|bug|flak|broken|crash"
    r"|hang|issue|segfault|wrong|accura"
)
_NAMES = re.compile(r"\b(?:\w+\.)*([^\W\d]\w*)")
_NO_FAULT = "records a fault of CUDA's, which says nothing about an NPU"


class Guards(NameRule):
    kinds = ("name",)
    order = 30

    def rename(self) -> str | None:
        site = self.site
        parts = site.name.split(".")
        guard = next((part for part in parts if part in guards.GUARDS), "")
        if site.use == "stored":
            return None
        library_twin = guards.LIBRARY_TWINS.get(guard or site.name)
        has_twin = guard in guards.TWINS or site.name in guards.ACCELERATOR_CALLS or library_twin
        if has_twin and site.guards == "against" and _FAULT.search(site.argument):
            return self.report(_NO_FAULT, guard=True)
        if twin := guards.BUILD_FLAGS.get(site.name):
            return self.rewrite(self.spelled(site.name, twin), guard="cuda")
        if library_twin and site.guards != "library":
            return self.rewrite(self.spelled(site.name, library_twin), guard="cuda")
        if feature := guards.FEATURES.get(guard or under(site.name, guards.FEATURES)):
            return self.report(f"asks for {feature}", guard=True)
        # A sibling may have a decorator of its own by the same name, which is ported there.
        if not (
            site.name.startswith(guards.HARNESS) or (parts[0] != "torch" and guard[:1].isupper())
        ):
            return None
        if guard in guards.DEVICE_SKIPS:
            return self._device_skip()
        if site.guards == "twice":
            return self.keep("the test has its dtypes for PrivateUse1 already")
        if guard in guards.TWINS:
            twin = guards.TWINS[guard]
            twin = guards.WITH_TRITON.get(twin, twin) if site.guards == "triton" else twin
            new = ".".join(["npu_support", twin, *parts[parts.index(guard) + 1 :]])
            return self.rewrite(new, guard="" if guard in guards.VALUES else "accelerator")
        if guard in guards.FAULTS:
            return self.report(_NO_FAULT)
        if parts[-1].startswith("skipCUDA"):
            return self.keep("about CUDA's libraries or ROCm, and never fires on an NPU")
        return None

    def _device_skip(self) -> str | None:
        """`skipCUDAIf(condition, ...)` is what its condition makes it."""
        condition = self.site.argument
        names = set(_NAMES.findall(condition)) - {"not", "and", "or", "is", "None"}
        own = names - guards.ELSEWHERE
        if own and own <= guards.TWINS.keys() and condition.startswith("not "):
            return self.rewrite("npu_support.skipNPUIf")
        if names and own <= {"has_triton", "_get_torch_cuda_version"}:
            return self.keep("about CUDA's version or another platform, and never fires on an NPU")
        return self.report(_NO_FAULT)
