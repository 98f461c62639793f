#!/bin/sh
# Starts the daemons of node $1, then takes orders. The node halts when this exits.
set -eu
daemon='' uid='' gid=''
# shellcheck disable=SC1091
. /.boot/settings

# Without root there is one user, and the daemons run as that user.
run() {
    [ -z "$uid" ] || set -- unshare --map-user="$uid" --map-group="$gid" "$@"
    exec "$@" 3<&-
}

start_sshd() {
    (run /usr/sbin/sshd -D -E "/.lab/log/sshd-$1.log") || : >/.boot/failed
}

exec 3<>/.boot/orders
: >>"/.lab/log/sshd-$1.log"
case $daemon in
slurmctld)
    (run munged --force --socket /.lab/munge/socket --key-file /etc/munge.key \
        --log-file /.lab/log/munged.log --pid-file /run/munged.pid --seed-file /run/munged.seed)
    { (run slurmctld -D -c 2>/dev/null) || : >/.boot/failed; } 3<&- &
    ;;
slurmd)
    rm -rf /var/spool/slurmd/*
    { (run slurmd -D -b -N "$1" 2>/dev/null) || : >/.boot/failed; } 3<&- &
    ;;
esac
start_sshd "$1" 3<&- &

while read -r order <&3; do
    case $order in
    sshd) start_sshd "$1" 3<&- & ;;
    no-sshd) kill "$(cat /run/sshd.pid)" || : ;;
    halt) exit ;;
    esac
done
