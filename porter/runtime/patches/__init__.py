"""One patch a file, named after it: `jit_script.py` is `jit-script`. Each file has

- a docstring, whose first paragraph says what is wrong, in words fit for a bug report;
- `AFTER`, the module after whose first import the patch is applied;
- `probe()`, which returns what it saw go wrong, or None if nothing needs mending. It runs in every
  process, so it is quick, and neither initialises the device nor draws random numbers;
- `mend()`, after which `probe()` returns None. That makes a second application do nothing.

Files are imported after torch and torch_npu, and before transfer_to_npu. Whatever else a patch
needs, it imports inside its functions. A file whose name starts with `_` is not a patch.
"""

import pkgutil

TRANSFER = "torch_npu.contrib.transfer_to_npu"


def names() -> list[str]:
    found = (module.name for module in pkgutil.iter_modules(__path__))
    return sorted(name.replace("_", "-") for name in found if not name.startswith("_"))
