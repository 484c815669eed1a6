#!/usr/bin/env bash
# Install, upgrade or roll back a Jetson. `./build.sh` calls this.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
source_tree=$(dirname "$here")
root=${ENDOSCORE_ROOT:-} # tests install into a folder
home=$root/opt/endoscore
data=$root/var/lib/endoscore
units=$root/etc/systemd/system

packages=(
    nvidia-jetpack build-essential python3-dev python3-venv python3-gi busybox v4l-utils cage seatd
    dbus xwayland gir1.2-gtk-3.0 gir1.2-webkit2-4.1 fonts-dejavu-core exfat-fuse
    gir1.2-gstreamer-1.0 gir1.2-gst-plugins-base-1.0
    gstreamer1.0-plugins-base gstreamer1.0-plugins-good gstreamer1.0-plugins-bad
    gstreamer1.0-plugins-ugly gstreamer1.0-libav
)
export PATH=$PATH:/usr/local/cuda/bin # pycuda compiles against it

fail() {
    echo "$*" >&2
    exit 1
}

check_machine() {
    local release=$root/etc/nv_tegra_release
    [ -f "$release" ] || fail "This is not a Jetson. On a PC, use ./build.sh demo."
    case $(head -n 1 "$release") in
    "# R36 "*) lock=$here/jetpack-6.2.lock ;;
    "# R39 "*) lock=$here/jetpack-7.2.lock ;;
    *) fail "This needs JetPack 6.2 or 7.2. Flash one of them." ;;
    esac
    [ -n "$root" ] || [ "$EUID" = 0 ] || fail "This needs root. Run it with sudo."
}

install_packages() {
    if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
        apt-get update
        DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "${packages[@]}"
    fi
}

# Everything that an offline box needs. Wheels suit only the JetPack that built them.
pack() {
    local stick=$1 builder
    [ ! -e "$stick/wheels" ] || fail "$stick already holds an upgrade. Name a new folder."
    builder=$(mktemp -d)
    python3 -m venv "$builder"
    "$builder/bin/pip" wheel -q -c "$lock" -w "$stick/wheels" "${source_tree}[jetson]"
    rm -rf "$builder"
    cp -r "$here" "$source_tree/build.sh" "$stick/"
    (cd "$stick" && sha256sum wheels/* >SHA256SUMS)
}

# A virtual environment cannot move, so it is made in place and marked when whole.
make_release() {
    local stick=$1 release=$2
    [ ! -f "$release/whole" ] || return 0
    rm -rf "$release"
    python3 -m venv --system-site-packages "$release" # for TensorRT and PyGObject, from apt
    "$release/bin/pip" install -q --no-index -f "$stick/wheels" -c "$lock" 'endoscore[jetson]' ||
        fail "Its packages do not install here. A stick must be packed on the same JetPack."
    "$release/bin/endoscore" --version
    cp -r "$here" "$release/systemd"
    sync
    touch "$release/whole"
}

prepare_system() {
    local user
    getent group gpio >/dev/null || groupadd --system gpio
    for user in endoscore endoscore-kiosk; do
        getent passwd $user >/dev/null ||
            useradd --system --user-group --home-dir /var/lib/$user --shell /usr/sbin/nologin $user
    done
    mkdir -p "$data" "$root/media" "$root/etc/modprobe.d" "$root/usr/local/bin"
    [ -f "$data/settings.toml" ] || cp "$here/settings.toml" "$data/"
    chmod 700 "$data"
    chown -R endoscore: "$data"
    # The monitor is driven directly, with no desktop.
    echo 'options nvidia-drm modeset=1' >"$root/etc/modprobe.d/endoscore.conf"
    systemctl set-default multi-user.target
    usermod -aG video,render,gpio,input endoscore
    ln -sfn /opt/endoscore/current/bin/endoscore "$root/usr/local/bin/endoscore"
}

point() {
    ln -sfn "$2" "$home/$1.new"
    mv -T "$home/$1.new" "$home/$1"
}

switch_to() {
    local release=$1 before
    before=$(readlink "$home/current" || true)
    mkdir -p "$units" "$root/etc/udev/rules.d"
    cp -r "$release"/systemd/endoscore{.target,-*} "$units/"
    cp "$release/systemd/99-endoscore.rules" "$root/etc/udev/rules.d/"
    if [ -n "$before" ] && [ "$before" != "$release" ]; then point previous "$before"; fi
    point current "$release"
    sync
    udevadm control --reload
    udevadm trigger
    systemctl daemon-reload
    systemctl enable endoscore.target
    systemctl restart --no-block endoscore.target
}

refuse_during_procedure() {
    local program=$home/current/bin/endoscore listed
    [ -x "$program" ] || return 0
    listed=$(runuser -u endoscore -- "$program" procedures --data "$data" --json || true)
    [[ $listed != *'"state": "recording"'* ]] || fail "A procedure is being recorded. Try after it."
}

install() {
    local stick=$source_tree release old
    refuse_during_procedure
    install_packages
    if [ ! -d "$stick/wheels" ]; then
        stick=$(mktemp -d)
        pack "$stick"
    fi
    (cd "$stick" && sha256sum --check --quiet SHA256SUMS) || fail "The stick is damaged. Pack it again."
    # Named for its content, so that installing the same thing again changes nothing.
    release=$home/releases/$(find "$stick"/wheels/endoscore-* "$here" -type f | sort | xargs -d '\n' cat | sha256sum | cut -c1-12)
    make_release "$stick" "$release"
    [ "$stick" = "$source_tree" ] || rm -rf "$stick"
    prepare_system
    # Before the engine is built, since TensorRT chooses its kernels by timing them.
    bash "$here/power.sh" || echo "The clocks could not be set. The box will be slower." >&2
    runuser -u endoscore -- "$release/bin/endoscore" engine build --data "$data"
    refuse_during_procedure
    switch_to "$release"
    for old in "$home"/releases/*; do
        [ "$old" -ef "$home/current" ] || [ "$old" -ef "$home/previous" ] || rm -rf "$old"
    done
    v4l2-ctl --list-devices ||
        echo "No capture driver is loaded. Plug in the USB card, or install the CSI card's driver." >&2
    echo "Installed. Reboot, then check it with: sudo -u endoscore endoscore doctor"
}

rollback() {
    [ -f "$home/previous/whole" ] || fail "There is no previous version to go back to."
    refuse_during_procedure
    runuser -u endoscore -- "$home/previous/bin/endoscore" procedures --data "$data" >/dev/null ||
        fail "The previous version cannot read the cases as they are stored now, so this one stays."
    switch_to "$(readlink "$home/previous")"
    echo "Went back to the previous version. The data is unchanged."
}

check_machine
"$@"
