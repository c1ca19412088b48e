#!/usr/bin/env bash
# Ports and runs the sample suite on aarch64, emulated by qemu on an x86-64 machine.
# It uses the pair and the Python of Ascend's CI. The first run downloads about 400 MB.
#
# Needs micromamba, pip, git, and Debian's qemu-user-static and g++-aarch64-linux-gnu.
# Usage: scripts/test_on_aarch64.sh [FOLDER FOR THE ENVIRONMENT]
set -euo pipefail
repository=$(cd "$(dirname "$0")/.." && pwd)
env=$(realpath -m "${1:-$repository/.venvs/aarch64}")
python_version=3.10
read -r torch torch_npu _ < <(cd "$repository" && python3 -m porter.releases 2.7.1)

for program in micromamba qemu-aarch64-static aarch64-linux-gnu-g++; do
    command -v "$program" >/dev/null || { echo "$program is not installed." >&2; exit 2; }
done

# porter starts Python and ruff again by their paths. A script at each path makes that work
# without binfmt_misc, which needs root.
emulate() {
    local real
    real=$(realpath "$1").aarch64
    mv "$(realpath "$1")" "$real"
    rm -f "$1"
    printf '#!/usr/bin/env bash\nexec qemu-aarch64-static -L /usr/aarch64-linux-gnu -0 %q %q "$@"\n' \
        "$1" "$real" >"$1"
    chmod +x "$1"
}

install() {
    python3 -m pip install --quiet --no-compile --only-binary :all: --python-version "$python_version" \
        --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 \
        --target "$env/lib/python$python_version/site-packages" "$@"
}

if [[ ! -e $env/ready ]]; then
    [[ ! -e $env ]] || { echo "$env exists and is not complete. Remove it." >&2; exit 2; }
    micromamba create --quiet --yes --no-pyc --prefix "$env" --platform linux-aarch64 \
        --override-channels --channel conda-forge "python=$python_version"
    python3 -m pip wheel --quiet --no-deps --wheel-dir "$env/wheels" "$repository"
    # pip reads the conditions of requirements for its own machine, so it would fetch CUDA for
    # torch, and leave out what only Python 3.10 needs.
    install "$(echo "$env"/wheels/porter-*.whl)[pytest]" tomli exceptiongroup typing_extensions \
        filelock fsspec jinja2 networkx sympy setuptools
    install --no-deps "torch==$torch" "torch_npu==$torch_npu"
    emulate "$env/lib/python$python_version/site-packages/bin/ruff"
    emulate "$env/bin/python"
    touch "$env/ready"
fi

workspace=$(mktemp -d)
trap 'rm -rf "$workspace"' EXIT
cd "$workspace"
export PYTHONPATH=$repository CXX=aarch64-linux-gnu-g++ PORTER_DEVICE=sim
porter() {
    echo "+ porter $*"
    # The runner adopts its workers with PR_SET_CHILD_SUBREAPER. qemu 7 does not pass that call on,
    # but the setting is kept from before the exec.
    python3 -c 'import ctypes, os, sys; ctypes.CDLL(None).prctl(36, 1); os.execv(sys.argv[1], sys.argv[1:])' \
        "$env/bin/python" -m porter "$@"
}

[[ $("$env/bin/python" -c 'import platform; print(platform.machine())') == aarch64 ]]
cp -r "$repository"/{porter.toml,patches,upstream_tests} .
porter regen --check # the rules give the same diffs as on x86-64
porter apply --all
echo "# A hand edit." >>generated/test/test_cuda.py
porter save --reason "To try the command"
porter check
porter status
porter find torch.npu.synchronize
porter report
porter export exported
porter test --timeout 3600 test_cuda.py test_rng_prims.py
echo "Passed on emulated aarch64."
