# shellcheck shell=sh disable=SC2154
# What would make an installation fail, asked as root. Changes nothing. Given: manager, names.

secure_boot() {
    if command -v mokutil >/dev/null; then
        state=$(mokutil --sb-state 2>/dev/null)
        case $state in *disabled*) return 1 ;; *enabled*) return 0 ;; esac
    fi
    od -An -tu1 /sys/firmware/efi/efivars/SecureBoot-* 2>/dev/null | grep -q ' 1$'
}

if secure_boot; then
    echo secure-boot
    # DKMS signs with the first, and Ubuntu's DKMS with the second.
    for key in /var/lib/dkms/mok.pub /var/lib/shim-signed/mok/MOK.der; do
        ! mokutil --test-key "$key" 2>/dev/null | grep -q 'is already enrolled' || echo enrolled
    done
fi

[ -n "$names" ] || exit 0
lists=$(mktemp -d)
trap 'rm -rf "$lists"' EXIT
chmod 755 "$lists"
mkdir "$lists/partial"
[ "$manager" != apt ] || apt-get -qq -o Dir::State::lists="$lists" -o Dir::Cache="$lists" update >&2
for name in $names; do
    if [ "$manager" = apt ]; then
        apt-cache -o Dir::State::lists="$lists" -o Dir::Cache="$lists" madison "$name"
    else
        dnf -q -y --setopt=cachedir="$lists" repoquery --whatprovides "$name"
        dnf -q -y --setopt=cachedir="$lists" repoquery "$name"
    fi | grep -q . || echo "unavailable $name"
done
