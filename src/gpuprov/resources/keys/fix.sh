# shellcheck shell=sh disable=SC2154
# Changes to users' homes. Given: own_ssh, a script; ledger, a folder or nothing.

in_ssh() {
    owner=$1
    shift
    as_user "$owner" sh -c "$own_ssh" sh "$@"
}

# set_keys NAME REVOKED_BLOBS NEW_LINES KEYS_LEFT
# The ledger names who holds keys of the site, to be revoked once the site drops that user.
set_keys() {
    if [ -n "$ledger" ]; then
        (umask 022 && mkdir -p "$ledger" && : >"$ledger/$1")
    fi
    in_ssh "$1" keys "$2" "$3"
    [ -z "$ledger" ] || [ "$4" != 0 ] || rm -f "$ledger/$1"
}

make_home() {
    home=$(home_of "$1")
    parent=$(readlink -e "${home%/*}/") || fail "${home%/*} does not exist"
    mkdir -m 700 "$parent/${home##*/}"
    enter "$parent/${home##*/}"
    chown "$1:" .
    cd /
    [ ! -d /etc/skel ] || as_user "$1" cp -Rn /etc/skel/. "$home"
}
