#!/bin/sh
# Stand-in for reboot: ends the node's processes, and the lab boots it again.
if [ "$(id -u)" != 0 ]; then
    echo "Call to Reboot failed: Access denied" >&2
    exit 1
fi
: >/.boot/rebooting
echo reboot >/.boot/orders
