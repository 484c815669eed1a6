"""A Debian disk on which the real installer has run. It needs root, and a Debian 12 host.

The disk is made of layers, and the slow ones are kept between runs.
"""

import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

import cv2

from endoscore.edge.media import phantom
from tests.box.releases import TREE, pack
from tests.support import STANDINS, compiled

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "endoscore-box"
SYSTEM = "linux-image-amd64,systemd-sysv,udev,kmod,dbus,python3,ca-certificates"
VERSION, NEXT_VERSION = "1.0", "2.0"
ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "DEBIAN_FRONTEND": "noninteractive"}


def run(*command, **how):
    return subprocess.run(command, check=True, **how)


def debian_mirror():
    suite = platform.freedesktop_os_release()["VERSION_CODENAME"]
    asking = "apt-get", "indextargets", "--format", "$(REPO_URI)", f"Release: {suite}"
    mirrors = run(*asking, "Origin: Debian", capture_output=True, text=True).stdout.split()
    return suite, mirrors[0]


def debian():
    layer = CACHE / "debian"
    if not layer.exists():
        suite, mirror = debian_mirror()
        partial = CACHE / "debian.partial"
        shutil.rmtree(partial, ignore_errors=True)
        CACHE.mkdir(parents=True, exist_ok=True)
        run("mmdebstrap", "--variant=apt", f"--include={SYSTEM}", suite, partial, mirror)
        partial.rename(layer)
    return layer


def in_chroot(layers, script, then="true"):
    """Run a script that writes to the last layer, and then a command outside, on `$root`."""
    *lower, upper = layers
    root = upper.with_suffix(".root")
    work = upper.with_suffix(".work")
    for folder in (upper, root, work):
        folder.mkdir(exist_ok=True)
    below = ":".join(map(str, reversed(lower)))
    steps = f"""
        root={root}
        mount -t overlay -o lowerdir={below},upperdir={upper},workdir={work} overlay $root
        mount -t proc proc $root/proc
        mount --bind /dev $root/dev
        chroot $root bash -euc "$1"
        umount $root/proc $root/dev
        {then}
    """
    # The mounts end with their namespace, however the script ends.
    run("unshare", "--mount", "bash", "-euc", steps, "-", script, env=ENVIRONMENT)


def installers_packages():
    script = (TREE / "systemd/appliance.sh").read_text()
    return set(re.search(r"^packages=\((.*?)\)", script, re.M | re.S)[1].split())


def packages():
    """What the installer asks apt for, with empty packages in the place of NVIDIA's."""
    layer = CACHE / "packages"
    listing = CACHE / "packages.txt"
    wanted = installers_packages()
    held = set(listing.read_text().split()) if listing.exists() else set()
    if held == wanted:
        return layer
    listing.unlink(missing_ok=True)
    if held - wanted:  # a package that was dropped must be missed
        shutil.rmtree(layer)
    nvidia = {name for name in wanted if name.startswith("nvidia-")}
    script = f"""
        for name in {" ".join(nvidia)}; do
            mkdir -p /tmp/$name/DEBIAN
            printf '%s\\n' "Package: $name" 'Version: 1' 'Architecture: all' \\
                'Maintainer: none' 'Description: stand-in' >/tmp/$name/DEBIAN/control
            dpkg-deb --build /tmp/$name
            dpkg -i /tmp/$name.deb
        done
        apt-get update -qq
        apt-get install -yqq --no-install-recommends -o Dpkg::Options::=--force-unsafe-io \\
            {" ".join(wanted - nvidia)}
        apt-get clean
    """
    in_chroot([debian(), layer], script)
    listing.write_text("\n".join(sorted(wanted)))
    return layer


def record_phantom(path):
    """A quarter of an hour of its first scene, at a rate that an emulator can show."""
    size = 640, 360
    screens = [phantom.screen_at(index / 10, size[1]) for index in range(50)]
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"mp4v"), 1, size)
    for screen in screens * 18:
        writer.write(cv2.cvtColor(screen, cv2.COLOR_RGB2BGR))
    writer.release()


def build(folder):
    """Leave `disk.img`, `vmlinuz` and `initrd.img` in the folder."""
    layer = folder / "installed"
    shutil.rmtree(layer, ignore_errors=True)
    guest = layer / "opt/guest"
    shutil.copytree(Path(__file__).with_name("guest"), guest)
    shutil.copytree(STANDINS, guest / "standins")
    compiled("libcuda.c", guest / "standins/libcuda.so.1")
    record_phantom(guest / "phantom.avi")
    for version in (VERSION, NEXT_VERSION):
        pack(guest / version, version, CACHE / "wheels")
    make_disk = f"""
        cp -L $root/vmlinuz $root/initrd.img {folder}
        rm -f {folder}/disk.img
        mke2fs -q -t ext4 -d $root {folder}/disk.img 24G
    """
    prepare = f"bash /opt/guest/prepare.sh {VERSION} {NEXT_VERSION}"
    in_chroot([debian(), packages(), layer], prepare, make_disk)
    shutil.rmtree(layer)
