#!/bin/sh
# Reads the distribution's repository again, after a fault has changed what it offers.
# With `remove`, the running kernel's headers are uninstalled.
set -e
if command -v dnf >/dev/null; then
    rm -rf /var/cache/dnf/baseos*
    headers=kernel-devel-$(uname -r)
    [ "$1" != remove ] || ! rpm -q "$headers" || rpm -e "$headers"
else
    rm -f /var/lib/apt/lists/*_mirror_*
    apt-get -qq update -o Dir::Etc::SourceParts=- -o APT::Get::List-Cleanup=0
    [ "$1" != remove ] || dpkg --purge "linux-headers-$(uname -r)"
fi
