# shellcheck shell=sh disable=SC2034,SC2086,SC2154
# Finds who has left. Given: roster, a file; ledger, a folder; people, one to a line.

set -f
[ -e "$roster" ] || [ -d "$ledger" ] || exit 0
recorded=
[ ! -e "$roster" ] || recorded=$(cat "$roster") || exit

recorded_as() {
    printf '%s\n' "$recorded" | sed -n "s/^$1 //p"
}

# The keys' ledger knows of users who were dropped before there was a roster.
former=$({ recorded_as user && ls "$ledger" 2>/dev/null; } | sort -u | grep -vxF -e "$people")
