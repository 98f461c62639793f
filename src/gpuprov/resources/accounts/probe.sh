# shellcheck shell=sh disable=SC2154
# Accounts, groups and system packages. Given: users, groups, packages, profile_d.

for name in $users; do
    number=$(id -u "$name" 2>/dev/null) && echo "user $name $number $(id -G "$name")"
done
for name in $groups; do
    entry=$(getent group "$name") || continue
    cut -d: -f1 /etc/group | grep -qxF "$name" && source=local || source=directory
    echo "group $name $(echo "$entry" | cut -d: -f3) $source"
done

if [ -n "$packages" ]; then
    if command -v apt-get >/dev/null; then
        echo apt
        has() { dpkg-query -W -f '${Status}\n' "$1" | grep -q ' installed$'; }
    elif command -v rpm >/dev/null; then
        has() { rpm -q --whatprovides "$1"; }
    else
        echo no_package_manager
        has() { false; }
    fi
    for name in $packages; do
        ! has "$name" >/dev/null 2>&1 || echo "package $name"
    done
fi

[ ! -r "$profile_d" ] || echo "profile_d $(stat -c %a "$profile_d") $(sha256sum <"$profile_d")"
