# shellcheck shell=sh
# Root does a user's work as that user, so that a link of theirs leads only where they may go.

export LC_ALL=C PATH="$PATH:/usr/local/sbin:/usr/sbin:/sbin"
self=$(id -un)
uid=$(id -u)
cd / || exit

fail() {
    printf '%s\n' "$1" >&2
    exit 1
}

can_act_as() {
    [ "$uid" = 0 ] || [ "$1" = "$self" ]
}

home_of() {
    getent passwd "$1" | cut -d: -f6
}

# as_user NAME COMMAND...
as_user() (
    name=$1
    shift
    can_act_as "$name" || fail "only root can act as $name"
    [ "$name" = "$self" ] || set -- setpriv --reuid "$(id -u "$name")" --regid "$(id -g "$name")" \
        --groups "$(id -G "$name" | tr ' ' ,)" "$@"
    exec env -i PATH="$PATH" LC_ALL=C HOME="$(home_of "$name")" timeout -k 1 60 "$@" </dev/null
)

# enter PATH: goes there unless a link is on the way. After that, . cannot be swapped for another.
enter() {
    cd -P "$1" || exit
    [ "$(pwd -P)" = "$1" ] || fail "$1 leads through a symbolic link, which gpuprov does not follow"
}

# put_file PATH TEXT
put_file() {
    draft=$(mktemp "${1%/*}/.gpuprov.XXXXXX")
    trap 'rm -f "$draft"' EXIT
    printf %s "$2" >"$draft"
    chmod 644 "$draft"
    mv -fT "$draft" "$1"
}

# attempt DESCRIPTION COMMAND...: one failure stops no other change. `finish` ends the script.
attempt() {
    description=$1
    shift
    said=$(
        set -e
        "$@" 2>&1
    )
    # shellcheck disable=SC2181 # Inside an if, the shell would ignore set -e.
    [ $? != 0 ] || return 0
    printf 'could not %s: %s\n' "$description" "$(printf '%s\n' "$said" | tail -n 3)" >&2
    failed=1
}

finish() {
    exit "${failed:-0}"
}
