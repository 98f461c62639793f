#!/bin/sh
# The lab's first process, run in its folder. When it exits, the kernel ends every node.
set -eu

layers=layers/own
for layer in slurm mariadb fetched; do
    [ ! -d "layers/$layer" ] || layers=$layers:layers/$layer
done
mount -n -t overlay -o "ro,lowerdir=$layers:/usr" overlay usr || {
    echo "The lab needs overlayfs; without root, that of Linux 5.11 or later." >&2
    exit 1
}
for packaging in deb rpm; do
    [ -d "layers/$packaging" ] || continue
    own=layers/$packaging
    [ ! -d "$own-fetched" ] || own=$own:$own-fetched
    mount -n -t overlay -o "ro,lowerdir=$own:$layers:/usr" overlay "usr-$packaging"
done
# Without root, a remount fails if it would clear any of these flags.
mount -n --bind -o ro,nosuid,nodev,noexec /sys/devices/system/cpu cpu
[ ! -d /usr/local/cuda ] || mount -n --bind -o ro,nosuid,nodev /usr/local/cuda cuda
[ ! -s fstab ] || mount -n --all --fstab fstab || {
    echo "Quotas in the lab need loop devices." >&2
    exit 1
}

# A node with driver packages loads what is on its disk, and counts its own uptime.
power_on() {
    clock=''
    [ -e .boot/started ] || return 0
    rm .boot/powered 2>/dev/null || ../../bin/drivers boot "$1" || return
    [ ! -e /proc/self/ns/time ] || clock="--time --boottime=-$(cat .boot/started)"
}

run_node() {
    cd "nodes/$1"
    rm -f .boot/off .boot/failed
    while :; do
        power_on "$1" || { : >.boot/failed && break; }
        # shellcheck disable=SC2086
        unshare $clock --uts --mount --pid --fork --kill-child sh ../../common/bin/boot "$1" ||
            : >.boot/failed
        rm .boot/again 2>/dev/null || break
    done
    rm -f .boot/rebooting
    : >.boot/off
}

load_driver() {
    bin/drivers load "$1" || :
    rm -f "nodes/$1/.boot/loading"
}

exec 3<>common/orders 4<&0
if [ -n "$1" ]; then
    # Standard input ends when the process that the lab is tied to does.
    { cat <&4 && echo halt >&3; } &
fi
while read -r order node <&3; do
    case $order in
    resume) run_node "$node" 3<&- 4<&- & ;;
    load) load_driver "$node" 3<&- 4<&- & ;;
    suspend) echo halt 1<>"nodes/$node/.boot/orders" ;;
    halt) exit ;;
    esac
done
