# shellcheck shell=sh disable=SC1090
# A lab node's /etc/profile.
PATH=/usr/local/bin:/usr/bin:/bin
[ "$(id -u)" != 0 ] || PATH=/usr/local/sbin:/usr/sbin:$PATH
export PATH
[ -z "${PS1-}" ] || [ -z "${BASH_VERSION-}" ] || PS1='\u@\h:\w\$ '
for script in /etc/profile.d/*.sh; do
    . "$script"
done
unset script
