# shellcheck shell=sh disable=SC2154
# Opens the closed paths that this user may change, in every generation. It adds no write bit.

cd "$root" || exit

act() {
    [ "$(id -u)" = 0 ] || set -- "$@" -user "$(id -u)"
    # What could not be opened shows when the root is read again.
    find "$@" -exec chmod a+rX {} + 2>/dev/null || :
}

each_closed '' generations
