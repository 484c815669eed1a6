"""The power mode and USB sticks, with stand-ins for the system's commands."""

import os
import subprocess

import pytest

from tests.support import ROOT

STAND_IN = r"""#!/bin/bash
cd "$ENDOSCORE_ROOT"
name=$(basename "$0")
echo "$name $*" >>log
case "$name $*" in
"nvpmodel -q") printf 'NV Power Mode: %s\n0\n' "$(cat mode)" ;;
"nvpmodel -m"*)
    if [ -n "$NEEDS_REBOOT" ]; then read -r answer; echo "answered $answer" >>log; exit 234; fi
    sed -n "s/^< POWER_MODEL ID=$2 NAME=\(.*\) >/\1/p" etc/nvpmodel.conf >mode ;;
"id -u endoscore") echo 901 ;;
"id -g endoscore-kiosk") echo 902 ;;
modprobe*) [ -n "$KERNEL_HAS_EXFAT" ] ;;
esac
"""


class Board:
    def __init__(self, root):
        self.root = root
        for folder in ("etc", "commands"):
            (root / folder).mkdir()
        for name in ("nvpmodel", "jetson_clocks", "id", "modprobe", "systemd-mount"):
            (root / "commands" / name).write_text(STAND_IN)
            (root / "commands" / name).chmod(0o755)

    def run(self, script, *arguments, **variables):
        (self.root / "log").write_text("")
        path = f"{self.root}/commands:{os.environ['PATH']}"
        environment = os.environ | {"PATH": path, "ENDOSCORE_ROOT": str(self.root), **variables}
        subprocess.run(["bash", ROOT / "systemd" / script, *arguments], env=environment, check=True)
        return (self.root / "log").read_text().splitlines()

    def has_modes(self, *names):
        lines = ["# < POWER_MODEL ID=9 NAME=MAXN_SUPER >"]
        lines += [f"< POWER_MODEL ID={number} NAME={name} >" for number, name in enumerate(names)]
        (self.root / "etc/nvpmodel.conf").write_text("\n".join(lines) + "\n")
        (self.root / "mode").write_text("7W")

    def plug_in(self, device, kind="vfat", **variables):
        (self.root / device).touch()
        return self.run("mount-stick.sh", self.root / device, kind, **variables)[-1]


@pytest.fixture
def board(tmp_path):
    return Board(tmp_path)


@pytest.mark.parametrize(
    ("modes", "fastest"),
    [
        (("15W", "25W", "MAXN_SUPER", "7W"), "MAXN_SUPER"),
        (("MAXN", "10W", "MODE_50W"), "MAXN"),
        (("7W", "15W"), "15W"),
    ],
)
def test_the_fastest_mode_is_chosen_by_name_and_only_once(board, modes, fastest):
    board.has_modes(*modes)
    assert board.run("power.sh")[-1] == "jetson_clocks "
    assert (board.root / "mode").read_text().strip() == fastest
    assert board.run("power.sh") == ["nvpmodel -q", "jetson_clocks "]


def test_a_mode_that_needs_a_reboot_waits_for_the_next_one(board):
    board.has_modes("15W", "25W", "MAXN_SUPER")
    log = board.run("power.sh", NEEDS_REBOOT="yes")
    assert "answered no" in log
    assert log[-1] == "jetson_clocks "
    assert (board.root / "var/lib/nvpmodel/status").read_text() == "pmode:0002\n"


def test_each_stick_has_a_folder_which_is_freed_with_it(board):
    assert board.plug_in("sda1").endswith(" /media/usb")
    assert board.plug_in("sdb1").endswith(" /media/usb2")
    (board.root / "sda1").unlink()
    assert board.plug_in("sdc1").endswith(" /media/usb")
    assert board.plug_in("sdb1").endswith(" /media/usb2")


def test_the_kiosk_may_read_a_stick_and_nobody_may_run_it(board):
    assert "uid=901,gid=902,umask=027,sync,noexec" in board.plug_in("sda1")


def test_exfat_goes_through_fuse_only_where_the_kernel_has_none(board):
    assert "--type=exfat-fuse " in board.plug_in("sda1", "exfat")
    assert "--type=exfat " in board.plug_in("sda1", "exfat", KERNEL_HAS_EXFAT="yes")
