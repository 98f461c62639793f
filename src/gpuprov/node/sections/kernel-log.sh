# shellcheck shell=sh disable=SC2154
# What NVIDIA's driver has logged about faults since the node booted. Given: sysroot.

# Without the right to read the journal, journalctl prints nothing and succeeds.
log=$(dmesg 2>/dev/null) || log=$(journalctl -kq --no-pager -o short-monotonic 2>/dev/null)
[ -n "$log" ] || exit 1
show "$sysroot/proc/uptime"
part log
printf '%s\n' "$log" | grep -E 'NVRM: Xid|NVRM:.*fallen off the bus' | tail -n 5000
