#!/bin/bash
# Runs the installer with stand-ins for NVIDIA's parts. Without them, the box is a PC.
set -eu
trap 'rm /etc/nv_tegra_release' EXIT
echo '# R36 (release), REVISION: 4.3' >/etc/nv_tegra_release
export PYTHONPATH=/opt/guest/standins LD_LIBRARY_PATH=/opt/guest/standins
"$@"
