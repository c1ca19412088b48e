"""Compiles the native parts on first use, into a cache that all processes share."""

import hashlib
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

from porter.errors import PorterError

SOURCES = Path(__file__).with_name("native")
RUNTIME = "libascendcl.so"
KERNEL = "libporter_kernel.so"
CUDA_BUILD = "libporter_cuda_build.so"
NVIDIA_DRIVER = "libcuda.so.1"  # an empty library that takes the real one's place
# The rest of CANN, as torch_npu links or opens it. Each is empty, and depends on the runtime.
FRONTS = (
    "libacl_op_compiler.so",
    "libacl_tdt_channel.so",
    "libascend_hal.so",
    "libge_runner.so",
    "libgraph.so",
    "libmsprofiler.so",
    "libmspti.so",
)
COLLECTIVES = ("libhccl.so", "libhcomm.so")
OPERATORS = "libopapi.so"
LIBRARIES = (RUNTIME, *FRONTS, *COLLECTIVES, OPERATORS)

# Calls that torch_npu makes, and that no header of the acl folder declares.
_UNDECLARED = (
    "MsprofGetHashId",
    "MsprofRegisterCallback",
    "MsprofReportAdditionalInfo",
    "MsprofReportApi",
    "MsprofReportCompactInfo",
    "MsprofSysCycleTime",
    "msptiActivityDisable",
    "msptiActivityFlushAll",
    "msptiUnsubscribe",
    "rtDevBinaryRegister",
    "rtFunctionRegister",
    "rtGetC2cCtrlAddr",
    "rtKernelLaunch",
)
# torch_npu does without these if they are missing, but would call a refusing one unasked.
_LEFT_OUT = {"aclGetCannAttribute", "aclrtGetErrorVerbose"}
# torch_npu knows these, but they came after CANN 9.1.0, so it takes its older way. They are on the
# master branches of hicann/ops-math and ops-nn, and not on the branches 9.1.0.
_NEWER_OPERATORS = {
    *("aclnnGRU", "aclnnGRUBackward", "aclnnScatterReduce", "aclnnInplaceScatterReduce"),
    *("aclnnDropoutV3Grad", "aclnnDynamicMxQuantV3", "aclnnGroupedDynamicBlockQuantV2"),
    *("aclnnGroupedQuantMax", "aclnnSleep", "aclnnWeightQuantPreprocess"),
}
_OPERATOR = r"""
#include <cstdarg>
extern "C" int porter_plan(const char*, const void*, va_list);
extern "C" int porter_launch() { return 0; }
#define OPERATOR(name) \
  extern "C" [[gnu::weak, gnu::alias("porter_launch")]] int name(); \
  extern "C" [[gnu::weak]] int name##GetWorkspaceSize(const void* first, ...) { \
    va_list others; \
    va_start(others, first); \
    const int status = porter_plan(#name, first, others); \
    va_end(others); \
    return status; \
  }
"""


def ensure_built() -> Path:
    """The folder that stands for CANN's installation, with the libraries in its `lib`."""
    home = _cache() / _key()
    if not home.exists():
        from filelock import FileLock

        try:
            home.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{home}.lock"):
                if not home.exists():
                    _build(home)
        except OSError as error:
            raise PorterError(
                f"The simulator cannot be built in {home.parent}: {error.strerror}. "
                "Run `export XDG_CACHE_HOME=DIR` with a folder that you can write to."
            ) from None
    return home


def torch_library(name: str) -> Path:
    return _package("torch") / "lib" / name


def torch_has_cuda() -> bool:
    return torch_library("libc10_cuda.so").exists()


def _cache() -> Path:
    root = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(root).absolute() / "porter" / "simulator"


def _package(name: str) -> Path:
    spec = find_spec(name)
    if spec is None or spec.origin is None:
        raise PorterError(f"{name} is not installed. Run `porter doctor` to see what is missing.")
    return Path(spec.origin).parent


def _key() -> str:
    versions = [_package(name) / "version.py" for name in ("torch", "torch_npu")]
    digest = hashlib.sha256()
    for path in (*versions, Path(__file__), *sorted(SOURCES.glob("*.[ch]*"))):
        digest.update(path.read_bytes())
    return f"{platform.machine()}-{digest.hexdigest()[:16]}"


def _compiler() -> list[str]:
    named = shlex.split(os.environ.get("CXX", ""))
    if named and not shutil.which(named[0]):
        raise PorterError(
            f"CXX names the compiler {named[0]!r}, which was not found. Run `export CXX=g++`."
        )
    found = next(filter(None, map(shutil.which, ("g++", "c++", "clang++"))), None)
    if not named and not found:
        raise PorterError(
            "The simulator needs a C++ compiler once, and none was found. "
            "Run `apt-get install g++` or `dnf install gcc-c++`, or name one in CXX."
        )
    return named or [str(found)]


def _build(home: Path) -> None:
    compiler = _compiler()
    # Test runners capture sys.stderr, and this is for the person who waits.
    print(f"porter: building the simulator, once, in {home} ...", file=sys.__stderr__, flush=True)
    draft = home.with_suffix(".draft")
    shutil.rmtree(draft, ignore_errors=True)  # left by a build that was interrupted
    for folder in ("lib", "runtime", "compiler", "opp"):  # torch_npu looks for the last three
        (draft / folder).mkdir(parents=True)

    torch, torch_npu = _package("torch"), _package("torch_npu")
    cann = torch_npu / "include/third_party/acl/inc"
    includes = [f"-isystem{path}" for path in (cann, torch_npu / "include", torch / "include")]

    def link(library: str, *inputs: object) -> None:
        options = ["-std=c++20", "-O1", "-shared", "-fPIC", "-pthread", "-Wl,--no-as-needed"]
        output = [f"-Wl,-soname,{library}", "-o", library]
        _run([*compiler, *options, *includes, *map(str, inputs), *output], draft / "lib")

    def build_cann() -> None:
        # One translation unit, so that the standard headers are read once.
        parts = ("devices", "memory", "streams", "graphs", "aclop", "host_run")
        (draft / "runtime.cpp").write_text("".join(f'#include "{part}.cpp"\n' for part in parts))
        (draft / "refused.cpp").write_text(_refusals(_runtime_calls(cann)))
        (draft / "operators.cpp").write_text(_aclnn_operators(torch_npu))
        (draft / "empty.cpp").touch()
        link(RUNTIME, f"-I{SOURCES}", draft / "runtime.cpp", draft / "refused.cpp")
        for library in FRONTS:
            link(library, draft / "empty.cpp", "-L.", "-lascendcl")
        for library in COLLECTIVES:
            link(library, SOURCES / "hccl.cpp", "-L.", "-lascendcl")
        link(OPERATORS, SOURCES / "aclnn.cpp", draft / "operators.cpp", "-L.", "-lascendcl")
        link(NVIDIA_DRIVER, draft / "empty.cpp")
        if torch_has_cuda():
            link(CUDA_BUILD, SOURCES / "cuda_build.cpp", f"-L{torch}/lib", "-lc10")

    with ThreadPoolExecutor() as pool:
        cann_built = pool.submit(build_cann)
        kernel = pool.submit(link, "kernel.o", "-c", SOURCES / "kernel.cpp")
        cann_built.result()
        kernel.result()
    # No search path is stored: these are loaded before it, from wherever they are installed.
    needed = ["-lascendcl", "-lc10", "-ltorch_cpu", "-ltorch_npu"]
    link(KERNEL, "kernel.o", "-L.", f"-L{torch}/lib", f"-L{torch_npu}/lib", *needed)
    (draft / "lib/kernel.o").unlink()
    draft.rename(home)


def _runtime_calls(cann: Path) -> set[str]:
    headers = b"".join(path.read_bytes() for path in (cann / "acl").glob("*.h")).decode("latin-1")
    return {*re.findall(r"\baclError\s+(acl\w+)\s*\(", headers), *_UNDECLARED} - _LEFT_OUT


def _aclnn_operators(torch_npu: Path) -> str:
    """Source for the two calls of each operator. Their names are strings in torch_npu's library."""
    library = (torch_npu / "lib/libtorch_npu.so").read_bytes()
    names = {name.decode() for name in re.findall(rb"(acl\w+)GetWorkspaceSize\0", library)}
    return _OPERATOR + "".join(f"OPERATOR({name})\n" for name in sorted(names - _NEWER_OPERATORS))


def _refusals(names: set[str]) -> str:
    """Source that makes each of these calls fail by name, unless the stand-in defines it."""
    return 'extern "C" int porter_refuse(const char*);\n' + "".join(
        f'extern "C" [[gnu::weak]] int {name}() {{ return porter_refuse("{name}"); }}\n'
        for name in sorted(names)
    )


def _run(command: list[str], folder: Path) -> None:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode != 0:
        log = folder.with_name("build.log")
        log.write_text(f"{shlex.join(command)}\n{done.stdout}{done.stderr}")
        errors = [line for line in done.stderr.splitlines() if "error" in line]
        cause = errors[0].strip() if errors else f"exit status {done.returncode}"
        raise PorterError(
            f"{command[0]} could not build the simulator ({cause}); see {log}. "
            "It needs C++20: run `export CXX=g++-12`, or name another recent compiler."
        )
