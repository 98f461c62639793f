# shellcheck shell=sh
# Root's changes to accounts, groups and the system.

# add_user NAME UID HOME. Its own group has the same number, so that all nodes agree.
add_user() {
    getent group "$1" >/dev/null || groupadd -g "$2" "$1"
    # No password matches *. The default, !, would make sshd refuse keys too.
    useradd -M -u "$2" -g "$1" -d "$3" -s /bin/bash -p '*' "$1"
}

add_packages() {
    if command -v apt-get >/dev/null; then
        # One dead source must not stop packages that the others have.
        apt-get -qq update || :
        DEBIAN_FRONTEND=noninteractive apt-get -qq -y --no-remove -o DPkg::Lock::Timeout=300 \
            -o Dpkg::Options::=--force-confold install "$@"
    elif command -v zypper >/dev/null; then
        zypper --non-interactive --quiet install "$@"
    elif command -v dnf >/dev/null; then
        dnf -q -y install "$@"
    else
        yum -q -y install "$@"
    fi
}

# put_file PATH TEXT
put_file() {
    draft=$(mktemp "${1%/*}/.gpuprov.XXXXXX")
    trap 'rm -f "$draft"' EXIT
    printf %s "$2" >"$draft"
    chmod 644 "$draft"
    mv -fT "$draft" "$1"
}
