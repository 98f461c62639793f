# shellcheck shell=sh disable=SC2154
# Prints the free KiB, then those of the wanted files that the cache lacks. Given: wanted.

df -Pk "$root" | awk 'NR == 2 { print $4 }'
printf '%s\n' "$wanted" | while read -r file; do
    [ -f "$files/$file" ] || printf '%s\n' "$file"
done
