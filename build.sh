#!/usr/bin/env bash
# Each command installs what it needs, on Debian or Ubuntu.
set -euo pipefail

usage="usage: ./build.sh demo [RECORDING]   run the whole box on this computer
       ./build.sh test [PYTEST OPTIONS]   run every check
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
    gir1.2-gtk-3.0 gir1.2-webkit2-4.1 xdotool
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
    [ -d "$folder" ] || "$venv/bin/pip" install -q --no-deps --target "$folder" "$2" >&2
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
    if [ "$(uname -m)" = x86_64 ]; then
        need_nvidia nvrtc-12.6 'nvidia-cuda-nvrtc-cu12==12.6.*'
        need_nvidia tensorrt-10.3 'tensorrt-cu12-bindings==10.3.0'
        need_nvidia tensorrt-10.16 'tensorrt-cu12-bindings==10.16.*'
    fi
    cd "$here"
    export PATH=$venv/bin:$PATH
    ruff check
    ruff format --check
    mypy
    lint-imports
    shellcheck build.sh systemd/*.sh .ci/run
    exec pytest -n 2 --dist loadfile "$@"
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
