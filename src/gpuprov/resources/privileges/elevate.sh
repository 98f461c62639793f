# shellcheck shell=sh disable=SC2154
# Runs one section of a probe as root, so that the probe stays one round trip. If sudo wants a
# password, a deploy reads the section again through pyinfra's sudo, which asks for it.
# Given: body; seconds, since this login could not end root's processes; refused, an exit code.

if [ "$(id -u)" != 0 ]; then
    sudo -n true || exit "$refused"
    set -- sudo -n
fi
# On stdin the script may have any size, and stays out of sudo's log.
printf '{\n%s\n} </dev/null\n' "$body" | "$@" timeout -k 1 "$seconds" sh
