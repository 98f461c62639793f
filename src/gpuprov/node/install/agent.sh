# shellcheck shell=sh disable=SC2154
# Unpacks the build agent. Given: agent, archive, and count, the number of its files.

take_lock agent
if [ -n "$(code_damage "$agent" "$count")" ]; then
    begin_draft "$agent"
    mkdir -p "$draft"
    # With today's date, or a purge of old files would take them at once.
    tar -xzmf "$archive" -C "$draft"
    publish_draft "$agent"
fi
