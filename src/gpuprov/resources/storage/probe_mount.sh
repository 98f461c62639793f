# shellcheck shell=sh disable=SC2154
# Whether a filesystem is mounted and answers, and how full it is.

if find_mount; then
    part type
    echo "$type"
    ask usage stat -f -c '%S %b %f %a %c %d' "$real/."
fi
exit 0
