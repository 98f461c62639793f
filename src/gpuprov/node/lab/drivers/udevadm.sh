#!/bin/sh
# Stand-in for udevadm. The lab's device files are open to all, whatever the rules say.
case ${1-} in
control | trigger | settle) ;;
*)
    echo "The lab's stand-in for udevadm has no command ${1-}" >&2
    exit 1
    ;;
esac
