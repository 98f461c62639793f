# shellcheck shell=sh disable=SC2154
# A lock that is safe on NFS, where making a symlink is atomic and flock may not be.

stale_after=${GPUPROV_LOCK_STALE_SECONDS:-60}

# take_lock NAME: held until this shell exits.
take_lock() {
    lock=$root/state/$1.lock
    me=$(uname -n):$(id -u):$$:$(started $$)
    [ -d "$root/state" ] || mkdir -p "$root/state" # A purge takes empty folders.
    seen='' since=$(date +%s)
    until ln -sT "$me" "$lock" 2>/dev/null; do
        [ -w "$root/state" ] || fail "$root/state is not writable for $(id -un)"
        if ! holder=$(readlink "$lock"); then
            [ $(($(date +%s) - since)) -lt 10 ] || fail "cannot make $lock. Is the disk full?"
            sleep 0.1
            continue
        fi
        # Only changes of the holder's heartbeat count, so the nodes' clocks need not agree.
        beat="$holder $(stat -c %Y "$lock" 2>/dev/null || :)"
        [ "$beat" = "$seen" ] || seen=$beat since=$(date +%s)
        silent=$(($(date +%s) - since))
        if [ "$silent" -gt "$stale_after" ] || died_here "$holder"; then
            break_lock "$holder" "$silent"
        fi
        sleep 0.3
    done
    while kill -0 $$ && holds_lock && touch -c -h "$lock"; do sleep 2; done </dev/null >/dev/null 2>&1 &
    heartbeat=$!
    trap 'kill "$heartbeat" 2>/dev/null || :; ! holds_lock || rm -f "$lock"' EXIT
    trap 'exit 1' HUP INT PIPE TERM
}

holds_lock() {
    [ "$(readlink "$lock")" = "$me" ]
}

# With its id, this tells a process from the one that has that id after a reboot.
started() {
    sed 's/.*) //' "/proc/$1/stat" 2>/dev/null | cut -d ' ' -f 20
}

died_here() {
    rest=${1#"$(uname -n):$(id -u):"}
    [ "$rest" != "$1" ] && [ "$(started "${rest%%:*}")" != "${rest#*:}" ]
}

# Of several waiters, one alone may remove the lock, or the second would remove the first's.
break_lock() {
    if mkdir "$lock.$1" 2>/dev/null; then
        [ "$(readlink "$lock")" != "$1" ] || rm -f "$lock"
        rmdir "$lock.$1"
    elif [ "$2" -gt $((3 * stale_after + 10)) ]; then
        fail "cannot take over $lock. Is the disk full?"
    elif [ "$2" -gt $((2 * stale_after)) ]; then
        rmdir "$lock.$1" 2>/dev/null || :
    fi
}
