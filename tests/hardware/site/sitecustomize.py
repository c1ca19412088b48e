"""Makes each Python process look as on a machine with NPUs. The stand-in CANN is installed, and
CPU kernels take the place of the NPU's, but porter is told nothing and takes its hardware path.
"""

import os

from porter.import_hooks import after_import
from porter.runtime import device
from porter.simulator import build, machine, start


def replace_kernels():
    from porter.simulator import hccl, routes

    routes.install(start._open(home, build.KERNEL), machine.from_environment())
    hccl.install()


home = start.load_runtime()
device.find_cann = lambda: home / "lib"
device.accelerator_of_torch = lambda: None  # load_runtime() has hidden CUDA
after_import("torch_npu", replace_kernels)
exec(os.environ.get("PORTER_PLANTED", ""))
