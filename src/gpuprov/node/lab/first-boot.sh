# shellcheck shell=sh disable=SC2154,SC2086
# Installs a new node's packages, as an admin would by hand: nothing is pinned or held.
# Given: top, sources, suite, key, packages.
set -eu
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin HOME=/root

if command -v dnf >/dev/null; then
    for source in $sources; do
        printf '[%s]\nname=vendor\nbaseurl=file://%s\ngpgkey=file://%s\n' \
            "$(echo "$source" | tr / -)" "$top/$source" "$top/$key"
    done >/etc/yum.repos.d/first-boot.repo
    dnf -qy --releasever=9 install $packages
    rm -r /etc/yum.repos.d/first-boot.repo /var/cache/dnf
else
    [ -z "$key" ] || cp "$top/$key" /run/vendor.asc
    for source in $sources; do
        echo "deb [signed-by=/run/vendor.asc] file:$top/$source $suite"
    done >/etc/apt/sources.list.d/first-boot.list
    apt-get -qq update
    apt-get -qq install $packages
    rm -f /etc/apt/sources.list.d/first-boot.list /var/lib/apt/lists/*_repositories_*
fi
for unit in nvidia-persistenced nvidia-fabricmanager; do
    [ ! -e "/usr/lib/systemd/system/$unit.service" ] || systemctl enable "$unit"
done
