# shellcheck shell=sh
# Runs its arguments until its stdin closes, as that does however the controller ends.

exec 3<&0
trap '' INT # After Ctrl-C the controller still needs its connection, to tidy up.
"$@" 3<&- &
child=$!
{ read -r _ <&3; kill "$child"; } >/dev/null 2>&1 &
watchdog=$!
wait "$child"
kill "$watchdog" 2>/dev/null
