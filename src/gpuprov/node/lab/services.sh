#!/bin/sh
# Starts the daemons of node $1, then takes orders. The node halts when this exits.
set -eu
daemon='' uid='' gid='' system='' devices='' accounting='' default_cluster=''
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

# slurmd does not start without the device files that gres.conf names.
start_slurmd() {
    for device in $devices; do
        until [ -e "$device" ]; do sleep 0.5; done
    done
    (run slurmd -D -b -N "$1" 2>/dev/null) || : >/.boot/failed
}

start_slurmctld() {
    [ -z "$accounting" ] || (run /.lab/bin/accounting) || return
    if [ -n "$default_cluster" ]; then
        { (run slurmctld -D -c -f /.lab/slurm-default/slurm.conf 2>/dev/null) || : >/.boot/failed; } &
    fi
    (run slurmctld -D -c 2>/dev/null)
}

[ ! -e /.boot/install ] || exec sh /.boot/install

exec 3<>/.boot/orders
: >>"/.lab/log/sshd-$1.log"
case $daemon in
slurmctld)
    (run munged --force --socket /.lab/munge/socket --key-file /etc/munge.key \
        --log-file /.lab/log/munged.log --pid-file /run/munged.pid --seed-file /run/munged.seed)
    { start_slurmctld || : >/.boot/failed; } 3<&- &
    ;;
slurmd) rm -rf /var/spool/slurmd/* ;;
esac
{
    [ -z "$system" ] || systemctl start default.target
    [ "$daemon" != slurmd ] || start_slurmd "$1"
} 3<&- &
start_sshd "$1" 3<&- &
if [ -e /.boot/rebooting ]; then
    until [ -e /run/sshd.pid ] || [ -e /.boot/failed ]; do sleep 0.02; done
    rm /.boot/rebooting
fi

while read -r order <&3; do
    case $order in
    sshd) start_sshd "$1" 3<&- & ;;
    no-sshd) kill "$(cat /run/sshd.pid)" || : ;;
    reboot)
        : >/.boot/rebooting
        : >/.boot/again
        sleep 0.3 # The command that asked for it may end first, as it often does on a real node.
        exit
        ;;
    halt) exit ;;
    esac
done
