#!/usr/bin/env bash
# Mount a USB stick, for udev: the first at /media/usb, and others at /media/usb2 and so on.
set -euo pipefail

device=$1
type=$2
claims=${ENDOSCORE_ROOT:-}/run/endoscore-sticks

# The mount happens after this script has ended, so a folder is claimed by a link to the device.
# The link dangles once the stick is pulled out, which frees the folder.
mkdir -p "$claims"
exec 9>"$claims/lock"
flock 9
name=usb
number=1
while [ -e "$claims/$name" ] && [ ! "$claims/$name" -ef "$device" ]; do
    number=$((number + 1))
    name=usb$number
done
ln -sfn "$device" "$claims/$name"

# The box writes, the kiosk reads pictures, and nothing on it can be run.
options="uid=$(id -u endoscore),gid=$(id -g endoscore-kiosk),umask=027"
options+=,sync,noexec,nodev,nosuid,x-systemd.device-bound
if [ "$type" = vfat ]; then options+=,utf8; fi
# JetPack 6.2's kernel has no exFAT.
if [ "$type" = exfat ] && ! modprobe -q exfat; then type=exfat-fuse; fi
systemd-mount --no-block --collect --automount=no --type="$type" --options="$options" \
    "$device" "/media/$name"
