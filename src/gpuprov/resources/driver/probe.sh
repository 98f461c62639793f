# shellcheck shell=sh disable=SC2154
# What a node has of a GPU driver.
# Given: names, a pattern for packages; files; modulefile; services; record.

PATH=$PATH:/usr/local/sbin:/usr/sbin:/sbin
show /usr/lib/os-release /etc/os-release "$record"

part running
running=$(uname -r)
echo "$running $(uname -m)"

part next
# Without its suffix, 4.18.0-553.el8_10 comes before 4.18.0-553.80.1.el8_10.
next=$(for image in /boot/vmlinuz-[1-9]*; do
    [ ! -e "$image" ] || echo "${image#/boot/vmlinuz-}"
done | sed 'h; s/\.el[0-9].*//; G; s/\n/ /' | sort -k 1,1V | tail -n 1 | cut -d ' ' -f 2)
echo "${next:=$running}"

part modules
for kernel in $(printf '%s\n' "$running" "$next" | uniq); do
    [ ! -e "/lib/modules/$kernel/build" ] || echo "$kernel headers"
    # Debian's own packages rename the module.
    for module in nvidia nvidia-current nvidia-current-open amdgpu; do
        version=$(modinfo -k "$kernel" -F version "$module") && [ -n "$version" ] || continue
        echo "$kernel ${module%%-*} $version $(modinfo -k "$kernel" -F license "$module")"
    done
done 2>/dev/null

part loaded
for module in nvidia amdgpu nouveau; do
    [ ! -d "/sys/module/$module" ] || echo "$module $(cat "/sys/module/$module/version")"
done 2>/dev/null

part deb
# shellcheck disable=SC2016
dpkg-query -W -f '${Package} ${Version} ${db:Status-Abbrev}\n' 2>/dev/null | grep -E "$names"
part rpm
rpm -qa --qf '%{NAME} %{EPOCHNUM}:%{VERSION}-%{RELEASE}\n' 2>/dev/null | grep -E "$names" | sort
part versionlock
grep -v '^#' /etc/dnf/plugins/versionlock.list 2>/dev/null | sort

part files
# shellcheck disable=SC2086
sha256sum $files "$modulefile" 2>/dev/null
part sources
find /etc/apt/sources.list /etc/apt/sources.list.d \( -name '*.list' -o -name '*.sources' \) \
    ! -name 'gpuprov-*' -exec grep -hiE '^(deb|URIs:) ' {} + 2>/dev/null | sed 's|://[^/ ]*@|://|'

part services
for service in $services; do
    echo "$service $(systemctl is-enabled "$service"),$(systemctl is-active "$service")"
done 2>/dev/null

part flags
for flag in /run/gpuprov/reboot-required /run/gpuprov/rebooting /usr/bin/nvidia-uninstall; do
    [ ! -e "$flag" ] || echo "${flag##*/}"
done
