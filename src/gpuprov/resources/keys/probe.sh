# shellcheck shell=sh disable=SC2016,SC2086,SC2154
# Users' public keys. Given: names; own_ssh, a script; ledger, a folder or nothing; and
# with_login, if the account that gpuprov logs in as is read too.

login=$self
[ "$uid" != 0 ] || login=${SUDO_USER:-$self}
echo "- login $login"
[ "$uid" != 0 ] || echo "- root"
[ -z "$with_login" ] || names="$names $login"
[ -z "$ledger" ] || names="$names $(ls "$ledger" 2>/dev/null)"

set -f
for name in $(printf '%s\n' $names | sort -u); do
    home=$(home_of "$name")
    if [ -z "$home" ]; then
        echo "$name unknown"
    elif can_act_as "$name"; then
        echo "$name home $home"
        # Each line gets its user's name here, so that none can speak for another.
        as_user "$name" timeout -s KILL 10 sh -c "$own_ssh" sh report 2>&1 |
            timeout 12 awk -v name="$name" 'NR <= 2000 { print name, $0 }'
    fi
done
exit 0
