# shellcheck shell=sh disable=SC2154
# What would make an installation fail, asked as root. Changes nothing.
# Given: manager; names, to be found in the node's repositories; package, whose versions are
# wanted; repository, the vendor's, or empty.

secure_boot() {
    if command -v mokutil >/dev/null; then
        state=$(mokutil --sb-state 2>/dev/null)
        case $state in *disabled*) return 1 ;; *enabled*) return 0 ;; esac
    fi
    od -An -tu1 /sys/firmware/efi/efivars/SecureBoot-* 2>/dev/null | grep -q ' 1$'
}

if secure_boot; then
    echo secure-boot
    own=$(cat /etc/dkms/framework.conf /etc/dkms/framework.conf.d/*.conf 2>/dev/null |
        sed -n 's/^ *mok_certificate=//p' | tr -d "\"'" | tail -n 1)
    # DKMS signs with the first, and Ubuntu's DKMS with the second.
    for key in "${own:-/var/lib/dkms/mok.pub}" "${own:-/var/lib/shim-signed/mok/MOK.der}"; do
        ! mokutil --test-key "$key" 2>/dev/null | grep -q 'is already enrolled' || echo enrolled
    done
fi

[ -n "$names$package" ] || exit 0
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# apt deletes whatever else it finds among its lists.
mkdir -p "$work/lists/partial"
chmod 755 "$work" "$work/lists"
scratch="-o Dir::State::lists=$work/lists -o Dir::Cache=$work"

# versions NAME OPTION...
# shellcheck disable=SC2086
versions() {
    name=$1
    shift
    if [ "$manager" = apt ]; then
        apt-cache $scratch "$@" madison "$name" | cut -d '|' -f 2
    else
        dnf -q -y --setopt=cachedir="$work" --disableplugin=versionlock "$@" repoquery --qf '%{evr}\n' "$name"
    fi | tr -d ' ' | grep .
}

# shellcheck disable=SC2086
[ "$manager" != apt ] || apt-get -qq $scratch update >&2
for name in $names; do
    versions "$name" >/dev/null || echo "unavailable $name"
done

[ -n "$package" ] || exit 0
versions "$package" | sed 's/^/offered /'
[ -n "$repository" ] || exit 0
# Only the list is read, so its signature can wait until something is installed.
if [ "$manager" = apt ]; then
    echo "deb [trusted=yes] $repository" >"$work/vendor.list"
    set -- -o Dir::Etc::sourcelist="$work/vendor.list" -o Dir::Etc::sourceparts=-
    # shellcheck disable=SC2086
    apt-get -qq $scratch "$@" update >&2
else
    set -- --repofrompath "vendor,$repository" --repo vendor --setopt=vendor.module_hotfixes=1
fi
versions "$package" "$@" | sed 's/^/offered /'
