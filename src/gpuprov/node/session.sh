# shellcheck shell=sh
# Makes a long-lived sh that reads its stdin serve one command after another.
# A reply is the command's stdout and its stderr, each ended by the marker and the exit status.

exec 3>&1 4<&0

reply() {
    printf '%s %s\n' "$1" "$2" >&2
    printf '%s %s\n' "$1" "$2"
}

# serve MARKER FUNCTION ARGUMENT...
serve() {
    marker=$1
    shift
    # Pipes of its own keep what a command leaves in the background out of later replies.
    status=$({ { { "$@"; echo $? >&5; } 2>&1 >&6 | cat >&2; } 6>&1 | cat >&3; } 5>&1)
    reply "$marker" "${status:-255}"
}

# run SECONDS COMMAND STDIN
run() {
    # timeout gives the command a process group, and passes a signal on to all of it.
    printf %s "$3" | timeout -k 2 "$1" sh -c "$2" 3>&- 4<&- 5>&- 6>&- &
    command=$!
    # Nothing is sent during a command, so this read ends only when the controller has gone.
    # The group too: a timeout that is signalled just after its fork passes nothing on.
    { read -r _ <&4; kill -TERM "$command" "-$command"; } >/dev/null 2>&1 3>&- 5>&- 6>&- &
    watchdog=$!
    wait "$command" 2>/dev/null
    status=$?
    kill -9 "$watchdog" 2>/dev/null
    wait "$watchdog" 2>/dev/null
    return "$status"
}

# feed SECONDS COMMAND BYTES: the command's stdin is what the controller sends next.
feed() {
    head -c "$3" <&4 | {
        timeout -k 2 "$1" sh -c "$2" 3>&- 4<&- 5>&- 6>&-
        status=$?
        cat >/dev/null # What the command left unread must never reach the shell.
        return "$status"
    }
}
