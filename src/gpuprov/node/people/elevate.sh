# shellcheck shell=sh disable=SC2154
# Runs a script as root. On stdin it may have any size, and stays out of sudo's log.
# Given: body, and seconds, since this login could not end root's processes.

[ "$(id -u)" = 0 ] || set -- sudo -n
printf '{\n%s\n} </dev/null\n' "$body" | "$@" timeout -k 1 "$seconds" sh
