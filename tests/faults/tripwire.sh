#!/bin/sh
# Stands before a node's real command. While the wire is armed, it reports and waits for leave.
name=${0##*/}
if [ -e /tmp/wire/armed ]; then
    for target; do :; done
    printf '%s %.300s\0' "$name" "${target:-}" 1<>/tmp/wire/report
    read -r _ <>/tmp/wire/leave
fi
exec "/usr/bin/$name" "$@"
