# shellcheck shell=sh disable=SC2154
# Runs probe sections side by side, so that hung tools cost one wait between them. Writes nothing.
# Given: seconds, max_bytes.

export LC_ALL=C

# section INDEX SCRIPT
section() {
    # The reader has its own timeout, because a process stuck in a driver or on a stale mount
    # survives SIGKILL. It is cat, since head would lose its buffer when that timeout strikes.
    # Base64 carries any bytes, in lines short enough to be written atomically.
    chunks=$(
        { { timeout -k 1 "$seconds" sh -c "$2"; printf '\n%s' "exit $?"; } 2>&1 </dev/null & } |
            timeout $((seconds + 2)) cat | head -c "$max_bytes" | base64 -w 3000
    )
    for chunk in $chunks; do
        printf '\n%s\n' "@gpuprov $1 $chunk"
    done
}
