#!/bin/bash
# Runs each script that the host sends, and answers with its status and output.
exec 3<>/dev/virtio-ports/shell || exit
while true; do
    if read -r tag script <&3; then
        output=$(bash -ec "$(base64 -d <<<"$script")" 2>&1 </dev/null 3<&-)
        echo "$tag $? $(base64 -w0 <<<"$output")" >&3
    else
        sleep 0.3 # the host is not connected
    fi
done
