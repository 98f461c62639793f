# shellcheck shell=sh disable=SC2154
# Prints a line if a job of submit_gpu_job's holds a claim here. Given: folder, jobs.

for claim in "$folder/.$(uname -n).$jobs" "$folder/.$(uname -n)".gpu[0-9]*; do
    [ -f "$claim" ] || continue
    flock -n -E 75 9 9<>"$claim"
    [ $? != 75 ] || echo "a job of submit_gpu_job's"
done
