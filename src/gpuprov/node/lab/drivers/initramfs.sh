#!/bin/sh
# Stand-in for update-initramfs and dracut: each kernel's image holds the modprobe settings.
set -e
for kernel in /boot/vmlinuz-*; do
    case ${0##*/} in
    dracut) image=/boot/initramfs-${kernel#*-}.img ;;
    *) image=/boot/initrd.img-${kernel#*-} ;;
    esac
    find /etc/modprobe.d -name '*.conf' -exec cat {} + >"$image"
done
