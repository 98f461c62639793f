#!/bin/sh
# Becomes node $1. Run in the node's disk, as the first process of its namespaces.
set -eu

mount -n --bind . .
cd "$PWD"
mount -n --all --no-canonicalize --fstab .boot/fstab
# The quota tools look at a filesystem's device.
touch .boot/images
while read -r path _; do
    device=$(findmnt -nvo SOURCE -M "$PWD$path" | tail -n 1)
    touch ".$device"
    mount -n --bind "$device" ".$device"
done <.boot/images
pivot_root . .boot/old
cd /
umount -n -l /.boot/old
for own in local lib/modules lib/systemd/system src; do
    [ ! -d "/.boot/usr/$own" ] || umount -nq "/.boot/usr/$own" || :
done
hostname "$(echo "$1" | tr _ -)" # An ssh alias may hold a _, which no hostname can.
while read -r path role; do
    if [ "$role" = manager ] && [ ! -e "$path/aquota.user" ]; then
        quotacheck -cugm "$path"
        # With no kernel or rquotad to ask, a user's quota command reads these.
        chmod 644 "$path/aquota.user" "$path/aquota.group"
    fi
done </.boot/images

rm -f /.boot/orders /run/sshd.pid
mkfifo -m 600 /.boot/orders
# While it waits, this shell reaps the node's orphans.
sh /.lab/bin/services "$1" &
wait "$!"
