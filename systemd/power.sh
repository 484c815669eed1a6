#!/usr/bin/env bash
# Put the Jetson in its fastest power mode, and pin its clocks until the next boot.
set -euo pipefail

root=${ENDOSCORE_ROOT:-} # tests use a folder

# Numbers differ between modules, so the choice is by name: MAXN_SUPER, MAXN, or the most watts.
fastest_mode() {
    local line id name rank
    while read -r line; do
        [[ $line =~ ^\<\ *POWER_MODEL\ +ID=([0-9]+)\ +NAME=([^ \>]+) ]] || continue
        id=${BASH_REMATCH[1]}
        name=${BASH_REMATCH[2]}
        rank=0
        if [[ $name =~ ([0-9]+)W ]]; then rank=${BASH_REMATCH[1]}; fi
        if [ "$name" = MAXN ]; then rank=1000; fi
        if [ "$name" = MAXN_SUPER ]; then rank=2000; fi
        echo "$rank $id $name"
    done <"$root/etc/nvpmodel.conf" | sort -k1,1nr -k2,2n | sed -n '1s/^[0-9]* //p'
}

is_in_mode() {
    [[ $(nvpmodel -q) =~ Power\ Mode:\ ([^[:space:]]+) && ${BASH_REMATCH[1]} = "$1" ]]
}

set_mode() {
    local id=$1 name=$2
    if is_in_mode "$name"; then return; fi
    # It may ask to reboot, which must never happen under a procedure. Declining drops the change.
    nvpmodel -m "$id" <<<no >/dev/null || true
    if is_in_mode "$name"; then return; fi
    # NVIDIA's own service applies this file early in the next boot.
    mkdir -p "$root/var/lib/nvpmodel"
    printf 'pmode:%04d\n' "$id" >"$root/var/lib/nvpmodel/status"
    echo "The power mode becomes $name at the next boot." >&2
}

if read -r id name < <(fastest_mode); then
    set_mode "$id" "$name"
else
    echo "/etc/nvpmodel.conf names no power mode, so it stays as it is." >&2
fi
jetson_clocks
