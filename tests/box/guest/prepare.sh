#!/bin/bash
# Runs in the image's chroot, with this version and the next: installs the box,
# and fits it to the virtual hardware.
set -eu
cd /opt/guest

install -t /usr/sbin commands/*
echo '< POWER_MODEL ID=2 NAME=MAXN_SUPER >' >/etc/nvpmodel.conf
echo 'install nvidia-drm /bin/true' >/etc/modprobe.d/no-nvidia.conf

export SYSTEMD_OFFLINE=1
udevadm() { :; } # no udev runs in a chroot
export -f udevadm
# Emulated, pip would take a quarter of an hour. So the upgrade finds its release unpacked.
bash as-jetson.sh bash "$2/build.sh" install
bash as-jetson.sh bash "$1/build.sh" install
rm /opt/endoscore/previous

# Emulated, GStreamer's first look at its plugins takes a minute.
runuser -u endoscore -- python3 -c 'from gi.repository import Gst; Gst.init()' 2>/dev/null

install -o endoscore -g endoscore settings.toml /var/lib/endoscore/
printf '%s\n' vivid >/etc/modules-load.d/vivid.conf
echo 'options vivid node_types=0x1 num_inputs=1 input_types=0x3 ccs_cap_mode=0' \
    >/etc/modprobe.d/vivid.conf
cp 99-vivid.rules /etc/udev/rules.d/
cp shell.service /etc/systemd/system/
systemctl enable shell.service
cp -r units/* /etc/systemd/system/
echo box >/etc/hostname
echo '127.0.0.1 localhost box' >/etc/hosts
