# shellcheck shell=bash disable=SC2154
# Enters an env as a user's job does, and runs the probes that suit it.
# Given: root, name, on_gpu, and the text of each probe, as torch_probe and so on.

cd / || exit
export CLUSTER_GPU_ENV=$name PYTHONDONTWRITEBYTECODE=1 GPUPROV_PERSONAL=0
# shellcheck disable=SC1091
. "$root/bin/activate_gpu_env" || exit
probes=$(python -c 'from importlib.util import find_spec
print(*filter(find_spec, ["torch", "tensorflow", "jax"]))') || exit
printf '\n@entered\n'

[ -n "$on_gpu" ] || exit 0
if [ -z "$probes" ]; then
    probes=cuda
    [ -e /dev/nvidiactl ] || [ ! -e /dev/kfd ] || probes=hip
fi
for probe in $probes; do
    text=${probe}_probe
    printf '\n@probe %s\n' "$probe"
    printf %s "${!text}" | python -
    printf '\n@status %s\n' "$?"
done
