#!/bin/sh
# A driver package's last step: builds the source $1/$2 for each kernel that has headers.
set -e
dkms add "$1/$2"
for kernel in /lib/modules/*; do
    if [ -d "$kernel/build" ]; then
        dkms install "$1/$2" -k "${kernel##*/}"
    else
        echo "Module build for kernel ${kernel##*/} was skipped since the kernel headers for" \
            "this kernel do not seem to be installed."
    fi
done
