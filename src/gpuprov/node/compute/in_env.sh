# shellcheck shell=bash disable=SC2154
# Enters an env as a user's job does, and runs the probes that suit it.
# Given: root, name, on_gpu, and the texts of selection, harness, torch_probe and so on.

cd / || exit
export CLUSTER_GPU_ENV=$name PYTHONDONTWRITEBYTECODE=1 GPUPROV_PERSONAL=0
# A job that finds no candidate gets the current generation, which would then pass for it.
case $name in *@next) SLURM_JOB_ID='' bash "$root/bin/activate_gpu_env" --locate "$name" || exit ;; esac
# shellcheck disable=SC1091
. "$root/bin/activate_gpu_env" || exit
export GPUPROV_GPU_VENDOR=nvidia
[ -e /dev/nvidiactl ] || [ ! -e /dev/kfd ] || GPUPROV_GPU_VENDOR=amd
selected=$(printf %s "$selection" | python -) || exit
printf '\n@entered\n'

[ -n "$on_gpu" ] || exit 0
printf '%s\n' "$selected" | while read -r mark probe role; do
    [ "$mark" = @select ] || continue
    text=${probe}_probe
    printf '\n@probe %s %s\n' "$probe" "$role"
    printf %s "$harness${!text}" | GPUPROV_PROBE_ROLE=$role python -
    printf '\n@status %s\n' "$?"
done
