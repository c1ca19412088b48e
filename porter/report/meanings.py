"""What the page's own terms mean: the owners of failures, the rules, and what a rule can do."""

from importlib.resources import files

from porter.results import owners
from porter.rewrite import rules

OWNERS = {
    owners.PORT: "The ported test is at fault. For example, it still asks for CUDA.",
    owners.HARDWARE_LIMIT: "The simulator predicts that hardware refuses the call.",
    owners.KNOWN_DIFFERENCE: "torch_npu differs from CUDA by design. Record a known failure.",
    owners.TORCH_NPU: "The evidence points to a fault in torch_npu.",
    owners.ORDER: "The test passes alone, so an earlier test may leave state behind.",
    owners.UPSTREAM: "The test also fails unported on the CPU, or is for another torch release.",
    owners.RUNTIME_PATCH: "The test passes with this runtime patch off.",
    owners.UNKNOWN: "No experiment explains the failure. It may still be a fault in torch_npu.",
}

ACTIONS = {
    "rewritten": "A rule replaced the CUDA reference with the NPU's form of it.",
    "kept": "The reference is harmless, or is a name that belongs to torch or to the test.",
    "reported": "No rule could port the reference, so someone should look at it.",
    "skipped": "The test needs something that torch_npu lacks, so the rules gave it a skip.",
    "other": "The rules changed or added lines where no CUDA reference stood.",
}

# The page lists these with the rules, but they have no file in rewrite/rules/.
_STEPS = {
    "preamble": "The imports that start torch_npu and porter's runtime layer.",
    "skips": "A skip for each test that needs something that torch_npu lacks.",
    "move-to-npu": "The tests under `move_to_npu` run with the NPU as the default device.",
    "expect": "The `.expect` files that hold the output of a test.",
    "hidden-code": "A value that differs between an NPU and a GPU, and may decide what runs.",
    "other": "Lines that changed together with a reference near them.",
}


def of_rules() -> dict[str, str]:
    """The first line of each rule's docstring. To import the rules would load libcst."""
    meanings = dict(_STEPS)
    for name in rules.NAMES:
        source = files(rules).joinpath(f"{name.replace('-', '_')}.py").read_text(encoding="utf-8")
        meanings[name] = source.partition("\n")[0].removeprefix('"""').removesuffix('"""')
    return meanings
