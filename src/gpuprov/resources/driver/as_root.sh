# shellcheck shell=sh
# Functions for changing a driver. They follow those of privileges/functions.sh.

umask 022
export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
log=/var/log/gpuprov-driver.log

# detached SCRIPT: it outlives the connection, since a package manager must not be cut short.
detached() {
    mkdir -p /run/gpuprov /var/log
    said=$(mktemp)
    # The daemons that a package starts must not inherit the lock.
    script=$1 setsid -w flock -o /run/gpuprov/lock sh -ec "
        exec >'$said' 2>&1
        trap \"cat '$said' >>$log\" EXIT
        date
        eval \"\$script\"" >/dev/null 2>&1 && status=0 || status=$?
    if [ "$status" != 0 ]; then
        { grep -E '^(E: |Error|dpkg: error|error: | Problem)|Depends: ' "$said" || tail -n 3 "$said"; } |
            head -n 8 >&2
        echo "The whole output is in $log on the node." >&2
    fi
    rm -f "$said"
    return "$status"
}

# write_file PATH MODE TEXT
write_file() {
    mkdir -p "${1%/*}"
    put_file "$1" "$3"
    chmod "$2" "$1"
}

# trust_key URL PATH FINGERPRINT...: only the keys with those fingerprints are kept.
trust_key() {
    url=$1 path=$2
    shift 2
    GNUPGHOME=$(mktemp -d)
    export GNUPGHOME
    curl -fsSL --max-time 120 -o "$GNUPGHOME/fetched" "$url" &&
        gpg -q --batch --no-autostart --import "$GNUPGHOME/fetched" 2>/dev/null || :
    key=$(gpg -q --batch --no-autostart --armor --export "$@" 2>/dev/null || :)
    has=$(gpg --no-autostart --with-colons --list-keys 2>/dev/null | grep -m 1 ^fpr | cut -d: -f10)
    rm -rf "$GNUPGHOME"
    [ -n "$has" ] || fail "no signing key could be fetched from $url"
    [ -n "$key" ] || fail "the key at $url has the fingerprint $has, which is not trusted. \
If the vendor has published that fingerprint, list it under system.repositories."
    write_file "$path" 644 "$key
"
}

require_reboot() {
    mkdir -p /run/gpuprov
    : >/run/gpuprov/reboot-required
}

# It returns at once. The flag is gone when the node is back, or has refused.
start_reboot() {
    mkdir -p /run/gpuprov
    setsid -w sh -c ': >/run/gpuprov/rebooting
        { sleep 1; flock -o /run/gpuprov/lock systemctl reboot || rm /run/gpuprov/rebooting; } &
    ' >/dev/null 2>&1
}
