#!/usr/bin/env bash
# Each command installs what it needs, on Debian or Ubuntu.
set -euo pipefail

usage="usage: ./build.sh demo [RECORDING]   run the whole box on this computer
       ./build.sh test [PYTEST OPTIONS]   run every check
       ./build.sh test-box [OPTIONS]      as root, install and boot a box in a virtual machine
       ./build.sh lock                    choose anew the package versions that boxes install
       ./build.sh install                 make this Jetson a box, or upgrade it
       ./build.sh pack FOLDER             on a Jetson, make an upgrade for boxes with no network
       ./build.sh rollback                go back to the version before"

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
venv=$here/.venv

live_packages=(
    build-essential pkg-config python3-dev python3-venv libcairo2-dev libgirepository1.0-dev
    gir1.2-gstreamer-1.0 gir1.2-gst-plugins-base-1.0 gstreamer1.0-x gstreamer1.0-libav
    gstreamer1.0-plugins-base gstreamer1.0-plugins-good gstreamer1.0-plugins-bad
    gstreamer1.0-plugins-ugly v4l-utils
)
test_packages=(
    age chromium dcmtk dicom3tools fonts-dejavu-core orthanc poppler-utils shellcheck systemd xvfb xauth
    gir1.2-gtk-3.0 gir1.2-webkit2-4.1 openssl xdotool
)
# Quick, and with no need of PyTorch. They run again on the versions that JetPack 6.2 gets.
box_tests=(
    tests/edge/test_{backup,buttons,dicom_in,pixels,released,ring,session,signed_record}.py
    tests/edge/test_live.py::test_the_box_runs_whole_on_the_tensorrt_stand_ins
    tests/appliance/test_certificate.py tests/engines/test_tensorrt.py tests/webui/test_sign_in.py
)

need_packages() {
    if dpkg -s "$@" >/dev/null 2>&1; then return; fi
    local as_root=(env)
    [ "$EUID" = 0 ] || as_root=(sudo)
    echo "Installing system packages ..." >&2
    # Debian would start an archive on every network interface. The tests start their own.
    if [[ " $* " = *" orthanc "* ]] && ! dpkg -s orthanc >/dev/null 2>&1; then
        "${as_root[@]}" mkdir -p /etc/systemd/system
        "${as_root[@]}" ln -sf /dev/null /etc/systemd/system/orthanc.service
    fi
    "${as_root[@]}" apt-get update -qq >&2
    "${as_root[@]}" DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "$@" >&2
}

need_python() {
    local stamp=$venv/installed-$1
    if cmp -s "$here/pyproject.toml" "$stamp"; then return; fi
    echo "Installing Python packages in .venv ..." >&2
    [ -x "$venv/bin/pip" ] || python3 -m venv "$venv"
    "$venv/bin/pip" install -q --upgrade pip >&2
    "$venv/bin/pip" install -q -e "${here}[$1]" >&2
    # Where PYTHONDONTWRITEBYTECODE is set, every start would otherwise compile them all again.
    "$venv/bin/python" -m compileall -qq -j0 "$venv/lib" "$here"/{calibration,edge,endoscore,engines,webui} >/dev/null || true
    cp "$here/pyproject.toml" "$stamp"
}

# The real compiler and bindings that the Jetson code is checked against. Versions that cannot
# share an environment get a folder each.
need_nvidia() {
    local folder=$venv/nvidia/$1
    [ -d "$folder" ] || "$venv/bin/pip" install -q --no-deps --target "$folder" "${@:2}" >&2
}

# A real FHIR transaction engine. Debian's npm conflicts with Node from anywhere else.
need_medplum() {
    local folder=$venv/medplum lock=$here/tests/medplum/package-lock.json
    command -v npm >/dev/null || need_packages nodejs npm
    if cmp -s "$lock" "$folder/installed"; then return; fi
    mkdir -p "$folder"
    cp "$here"/tests/medplum/package*.json "$folder"
    npm ci --prefix "$folder" --ignore-scripts --no-audit --no-fund --loglevel=error >&2
    cp "$lock" "$folder/installed"
}

# JetPack 6.2's Python and its lock, less what compiles only against CUDA.
need_jetpack_6() {
    local folder=$1 lock=$here/systemd/jetpack-6.2.lock
    if cat "$lock" "$here/pyproject.toml" | cmp -s - "$folder/installed"; then return; fi
    echo "Installing Python 3.10 with JetPack 6.2's packages ..." >&2
    rm -rf "$folder"
    if command -v micromamba >/dev/null; then
        micromamba create -q -y -p "$folder" --override-channels -c conda-forge python=3.10 pip >&2
    else
        python3.10 -m venv "$folder"
    fi
    "$folder/bin/python" -m pip install -q -c "$lock" -e "${here}[live]" \
        fhir.resources hypothesis Jetson.GPIO pytest pytest-timeout pytest-xdist >&2
    "$folder/bin/python" -m compileall -qq -j0 "$folder/lib" >/dev/null || true
    cat "$lock" "$here/pyproject.toml" >"$folder/installed"
}

test_on_jetpack_6() {
    if ! command -v micromamba python3.10 >/dev/null; then
        echo "The tests on Python 3.10 need micromamba or python3.10. Install either." >&2
        [ -z "${CI:-}" ]
        return
    fi
    need_jetpack_6 "$venv/jetpack-6.2"
    "$venv/jetpack-6.2/bin/python" -m pytest -q -n 2 --dist loadfile "${box_tests[@]}"
}

# Only three packages are built on the box. Every other must have a wheel for it.
lock() {
    local jetpack=$1 python=$2 glibc=$3
    {
        echo "# What a box installs on JetPack $jetpack. Made by ./build.sh lock."
        "$venv/bin/uv" pip compile -q --no-header --no-annotate "$here/pyproject.toml" \
            --extra jetson -c "$here/systemd/constraints.txt" \
            --python-version "$python" --python-platform "aarch64-manylinux_$glibc" \
            --only-binary :all: --no-binary evdev,jetson-gpio,pycuda
    } >"$venv/new.lock"
    mv "$venv/new.lock" "$here/systemd/jetpack-$jetpack.lock"
}

command=${1:-}
shift || true
case $command in
demo)
    need_packages "${live_packages[@]}"
    need_python live
    exec "$venv/bin/endoscore" demo "$@"
    ;;
test)
    need_packages "${live_packages[@]}" "${test_packages[@]}"
    need_python test
    need_medplum
    if [ "$(uname -m)" = x86_64 ]; then
        need_nvidia nvrtc-12.6 'nvidia-cuda-nvrtc-cu12==12.6.*'
        need_nvidia tensorrt-10.3 'tensorrt-cu12-bindings==10.3.0'
        need_nvidia tensorrt-10.16 'tensorrt-cu12-bindings==10.16.*'
        need_nvidia cuda-12.6 'nvidia-cuda-runtime-cu12==12.6.*'
        need_nvidia tensorrt-rtx-1.7 'tensorrt-rtx-cu12-libs==1.7.*' 'tensorrt-rtx-cu12-bindings==1.7.*'
    fi
    cd "$here"
    export PATH=$venv/bin:$PATH
    ruff check
    ruff format --check
    mypy
    lint-imports
    shellcheck build.sh systemd/*.sh .ci/run
    if [ $# = 0 ]; then test_on_jetpack_6; fi
    exec pytest -n 2 --dist loadfile "$@"
    ;;
test-box)
    need_packages "${live_packages[@]}" "${test_packages[@]}" qemu-system-x86 mmdebstrap e2fsprogs dosfstools mtools
    need_python test
    cd "$here"
    export PATH=$venv/bin:$PATH
    exec pytest tests/box -m box "$@"
    ;;
lock)
    need_packages python3-venv
    [ -x "$venv/bin/pip" ] || python3 -m venv "$venv"
    "$venv/bin/pip" install -q uv
    lock 6.2 3.10 2_35
    lock 7.2 3.12 2_39
    ;;
install | pack | rollback)
    if [ "$command" = pack ] && [ $# != 1 ]; then echo "$usage" >&2 && exit 2; fi
    exec bash "$here/systemd/appliance.sh" "$command" "$@"
    ;;
*)
    echo "$usage" >&2
    exit 2
    ;;
esac
