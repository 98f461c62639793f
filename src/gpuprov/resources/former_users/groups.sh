# shellcheck shell=sh disable=SC2086,SC2154
# The roster, and former users' groups. Follows former.sh. Given: groups, those of the site.

printf '%s\n' "$recorded"
[ -n "$former" ] || exit 0
for name in $former; do
    echo "former $name $(id -G "$name" 2>/dev/null)"
done
for name in $({ recorded_as group && printf '%s\n' $groups; } | sort -u); do
    entry=$(getent group "$name") || continue
    # /etc/group goes on naming a member whose account a directory has deleted.
    members=$(awk -F: -v name="$name" '$1 == name { gsub(",", " ", $4); print $4 }' /etc/group)
    echo "gid $name $(echo "$entry" | cut -d: -f3) $members"
done
