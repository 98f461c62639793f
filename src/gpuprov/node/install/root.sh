# shellcheck shell=sh disable=SC2154,SC2034
# The start of every script that changes the root. Given: root.

set -eu

fail() {
    printf '%s\n' "$*" >&2
    exit 1
}

# Whatever the admin's own umask, all may read, and the root's group may write if it may there.
case $(stat -L -c %A "$root" 2>/dev/null || :) in
    ?????w*) umask 002 ;;
    *) umask 022 ;;
esac

files=$root/cache/files
unique=$(uname -n).$$.$(date +%s) # Process ids come round again after a reboot.
