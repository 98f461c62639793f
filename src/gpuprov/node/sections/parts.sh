# shellcheck shell=sh
# Several answers in one section, each under a heading in the form that head(1) prints.

part() {
    printf '\n==> %s <==\n' "$1"
}

# Those of the files that can be read, in one process.
show() {
    echo
    head -v -n 500 "$@" 2>/dev/null
    return 0
}

# ask NAME COMMAND...: what an installed command prints, then its exit code.
ask() {
    name=$1
    shift
    command -v "$1" >/dev/null || return 127
    part "$name"
    "$@"
    code=$?
    part "$name exit"
    echo "$code"
    return "$code"
}

# The device files that exist but are closed to this login, by their mode or by a cgroup.
denied() {
    part denied
    for device; do
        if [ -e "$device" ] && ! { [ -r "$device" ] && [ -w "$device" ]; }; then
            echo "${device##*/}"
        fi
    done
}
