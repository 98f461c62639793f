#!/bin/sh
# Becomes node $1. Run in the node's disk, as the first process of its namespaces.
set -eu

mount -n --bind . .
cd "$PWD"
mount -n --all --no-canonicalize --fstab .boot/fstab
pivot_root . .boot/old
cd /
umount -n -l /.boot/old
umount -n /.boot/local
hostname "$1"

rm -f /.boot/orders /run/sshd.pid
mkfifo -m 600 /.boot/orders
# While it waits, this shell reaps the node's orphans.
sh /.lab/bin/services "$1" &
wait "$!"
