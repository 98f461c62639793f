#!/bin/sh
# Stand-in for rocminfo and rocm-smi --json: answers from files made from the declared hardware.
state=/var/lib/gpu-stand-in
tool=${0##*/}

read -r faults <"$state/faults"
case "$tool: $faults " in
*" hang "*) exec sleep 86400 ;;
rocminfo*" driver-not-loaded "*)
    echo "ROCk module is NOT loaded, possibly no GPU devices"
    exit 1
    ;;
*" driver-not-loaded "*)
    echo "ERROR:root:Driver not initialized (amdgpu not found in modules)" >&2
    exit 1
    ;;
esac
exec cat "$state/$tool"
