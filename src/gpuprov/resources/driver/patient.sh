# shellcheck shell=sh disable=SC2154
# Tries a command for up to ten minutes while another program has apt's locks. Given: command.

for _ in $(seq 300); do
    said=$(eval "$command" 2>&1) && status=0 || status=$?
    [ "$status" != 0 ] || break
    echo "$said" | grep -qE 'Could not get lock|locked by another process' || break
    sleep 2
done
echo "$said"
exit "$status"
