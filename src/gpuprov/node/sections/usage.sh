# shellcheck shell=sh disable=SC2154
# Signs that a generation is in use on this node. Given: root.

# "uses ENV/NUMBER", where a process's own records name one.
real=$(readlink -f "$root")
cat /proc/[0-9]*/cmdline /proc/[0-9]*/environ /proc/[0-9]*/maps 2>/dev/null | tr '\0' '\n' |
    grep -aF -e "$root/generations/" -e "$real/generations/" |
    grep -aoE '/generations/[A-Za-z0-9_.-]+/[0-9]+' | sort -u | sed 's|^/generations/|uses |'

# With hidepid, other users' processes are not even listed.
[ -e /proc/1 ] || echo blind

# "hidden START UID NAME", for a user's process that cannot be looked into and may be an env's.
programs=$(for folder in "$root"/generations/*/[0-9]*/bin; do ls "$folder"; done 2>/dev/null | cut -c -15 | sort -u | tr '\n' ' ')
for process in /proc/[0-9]*; do
    [ ! -r "$process/environ" ] || continue
    read -r name <"$process/comm" || continue
    case $name in
        python* | ipython* | jupyter* | pt_main*) ;;
        *) case " $programs" in *" $name "*) ;; *) continue ;; esac ;;
    esac
    uid=$(stat -c %u "$process") && [ "$uid" -ge 1000 ] || continue
    age=$(ps -o etimes= -p "${process#/proc/}") || age=$(date +%s)
    [ ! -d "$process" ] || echo "hidden $(($(date +%s) - age)) $uid $name"
done 2>/dev/null
exit 0
