# shellcheck shell=sh disable=SC2154
# Prints a line if a job of submit_gpu_job's holds a claim here. Given: folders, jobs.

is_held() {
    flock -n -E 75 9
    [ $? = 75 ]
}

for folder in $folders; do
    for claim in "$folder/.$(uname -n).$jobs" "$folder/.$(uname -n)".gpu[0-9]*; do
        [ -f "$claim" ] || continue
        # NFS wants the file open for writing. In a sticky folder, <> is refused on another user's.
        if is_held 9<"$claim" || is_held 9<>"$claim"; then echo "a job of submit_gpu_job's"; fi
    done
done 2>/dev/null
