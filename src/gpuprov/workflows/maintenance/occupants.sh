# shellcheck shell=sh disable=SC2154
# Prints what a reboot would kill, one thing on a line. It is run as root.

describe() {
    name=$(cat "/proc/$1/comm" 2>/dev/null) && name=" ($name, $(stat -c %U "/proc/$1"))" || name=
    echo "process $1$name on a GPU"
}

{
    timeout 60 nvidia-smi --query-compute-apps=pid --format=csv,noheader
    ls /sys/class/kfd/kfd/proc
    # nvidia-smi may be broken. The system's own daemons keep the devices open for good.
    find /proc/[0-9]*/fd \( -lname '/dev/nvidia[0-9]*' -o -lname /dev/kfd \) -printf '%U %h\n' |
        awk '$1 >= 1000 { split($2, path, "/"); print path[3] }'
} 2>/dev/null | grep -xE '[0-9]+' | sort -un | while read -r pid; do describe "$pid"; done

for process in /proc/[0-9]*; do
    read -r name <"$process/comm" || continue
    case $name in
    # Slurm may know the node by another name.
    slurmstepd) tr -d '\0' <"$process/cmdline" | sed -n 's/^slurmstepd: \[\([0-9]*\)\..*/job \1\n/p' ;;
    # On a login node, these hold jobs that run elsewhere.
    srun | salloc) echo "$name of $(stat -c %U "$process")" ;;
    esac
done 2>/dev/null
exit 0
