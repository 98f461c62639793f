# shellcheck shell=sh disable=SC2154
# What NVIDIA's drivers have logged about faults since the node booted, and the record of repairs.
# Given: sysroot.

# Without the right to read the journal, journalctl prints nothing and succeeds.
log=$(dmesg 2>/dev/null) || log=$(journalctl -kq --no-pager -o short-monotonic 2>/dev/null)
[ -n "$log" ] || exit 1
show "$sysroot/proc/uptime" "$sysroot/proc/sys/kernel/random/boot_id" "$sysroot/run/gpuprov/xids.json"
part log
# An SXid is followed by a dump of registers under the same number.
printf '%s\n' "$log" | grep -E 'NVRM: Xid|NVRM: The NVIDIA GPU|NVRM:.*fallen off the bus|: SXid \(' |
    grep -vE 'SXid \([^)]*\): [0-9]+, (Severity [0-9]|Data [{])' | tail -n 5000
