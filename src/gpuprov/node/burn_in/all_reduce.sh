# shellcheck shell=bash disable=SC2154
# Runs a program in the first of some envs that has PyTorch. Given: root, envs and all_reduce.

cd / || exit
if [ ! -e "$root/bin/activate_gpu_env" ]; then
    echo "Deploy the site first."
    exit 0
fi
export PYTHONDONTWRITEBYTECODE=1 GPUPROV_PERSONAL=0
for name in $envs; do
    (
        # shellcheck disable=SC1091
        . "$root/bin/activate_gpu_env" "$name" || exit 1
        python -c 'import importlib.util as i; raise SystemExit(not i.find_spec("torch"))' || exit 1
        printf '\n@env %s\n' "$name"
        printf %s "$all_reduce" | python -
        exit 0
    ) && break
done
exit 0
