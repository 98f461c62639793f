# shellcheck shell=sh disable=SC2154
# Signs that a generation is in use on this node. Given: root.

# "uses ENV/NUMBER", where a process's own records name one.
real=$(readlink -f "$root")
cat /proc/[0-9]*/cmdline /proc/[0-9]*/environ /proc/[0-9]*/maps 2>/dev/null | tr '\0' '\n' |
    grep -aF -e "$root/generations/" -e "$real/generations/" |
    grep -aoE '/generations/[A-Za-z0-9_.-]+/[0-9]+' | sort -u | sed 's|^/generations/|uses |'

# With hidepid, other users' processes are not even listed.
[ -e /proc/1 ] || echo blind

# "hidden START", for a user's Python whose records cannot be read.
for process in /proc/[0-9]*; do
    grep -qs '^i\?python\|^jupyter\|^pt_main' "$process/comm" && [ ! -r "$process/environ" ] || continue
    [ "$(stat -c %u "$process")" -ge 1000 ] || continue
    age=$(ps -o etimes= -p "${process#/proc/}") || age=$(date +%s)
    [ ! -d "$process" ] || echo "hidden $(($(date +%s) - age))"
done 2>/dev/null
exit 0
