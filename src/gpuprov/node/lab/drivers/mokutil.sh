#!/bin/sh
# Stand-in for mokutil 0.6, which exits with 1 for a key that is enrolled.
fault=/.boot/faults/secure-boot
case ${1-} in
--sb-state) if [ -e "$fault" ]; then echo "SecureBoot enabled"; else echo "SecureBoot disabled"; fi ;;
--test-key | -t)
    if [ ! -r "${2-}" ]; then
        echo "Failed to open ${2-}" >&2
        exit 255
    elif grep -qsx enrolled "$fault"; then
        echo "$2 is already enrolled"
        exit 1
    fi
    echo "$2 is not enrolled"
    ;;
*)
    echo "The lab's stand-in for mokutil has no option ${1-}" >&2
    exit 255
    ;;
esac
