# shellcheck shell=bash disable=SC2154
# What a job finds out about a node before its command runs there. Given: stop.

# One to a line. Without cgroups nvidia-smi also lists the GPUs of other jobs.
usable_gpus() {
    if [ -e /dev/kfd ] && [ "${ROCR_VISIBLE_DEVICES-all}" != "" ]; then
        # With cgroups, reading another job's GPU fails. awk would stop there, and cat goes on.
        cat /sys/class/kfd/kfd/topology/nodes/*/properties |
            awk -v given="${ROCR_VISIBLE_DEVICES-all}" '$1 == "gfx_target_version" && $2 > 0 {
                if (given == "all" || found++ < split(given, list, ","))
                    printf "AMD gfx%d%x%x\n", $2 / 10000, $2 / 100 % 100, $2 % 100
            }'
    fi
    timeout 120 nvidia-smi -L | awk -v given="${CUDA_VISIBLE_DEVICES-all}" '/\(UUID: / {
        count = split(given, list, ",")
        for (i = 1; i <= count; i++) {
            by_uuid = list[i] ~ /^(GPU|MIG)-/ && index($0, list[i])
            if (by_uuid || $1 == "GPU" && (list[i] == "all" || $2 == list[i] ":")) {
                sub(/^ */, "")
                sub(/:? *\(UUID: .*/, "")
                print
            }
        }
    }'
}

# torch_build OWNER VERSION_PY. It is read, since importing torch takes seconds.
torch_build() {
    local value="(:[^=]*)? *= *['\"]([0-9]+\.[0-9]+).*"
    # Where there is a rocm, it follows hip, and is the release that HIP belongs to.
    sed -nE -e "s/^cuda$value/\2 in the $1's torch/p" \
        -e "s/^(hip|rocm)$value/ROCm \3 in the $1's torch/p" "$2" | tail -n 1 | grep .
}

cuda_versions() {
    local own driver env=${GPUPROV_GENERATION:-/nonexistent} layer=${GPUPROV_LAYER:-/nonexistent}
    own=$(printf '%s\n' "$env"/conda-meta/{cuda-version,cudatoolkit}-[0-9]* \
        "$env"/lib/python*/site-packages/{nvidia_cuda_runtime*,cuda_toolkit}-[0-9]* |
        sed -nE 's/.*\/[a-z_0-9-]+-([0-9]+\.[0-9]+)[^/]*$/\1 in the env/p' | head -n 1)
    [ -n "$own" ] || own=$(
        torch_build layer "$layer"/lib/python*/site-packages/torch/version.py ||
            torch_build env "$env"/lib/python*/site-packages/torch/version.py ||
            torch_build module "$env/.gpuprov/module-packages/torch/version.py"
    )
    [ -n "$own" ] || own=${EBVERSIONCUDA:+$EBVERSIONCUDA from a module}
    driver=$(timeout 120 nvidia-smi | sed -nE 's/.*CUDA (UMD )?Version: *([0-9.]+).*/\2/p')
    echo "${own:-none found in the env}, ${driver:+driver supports }${driver:-no NVIDIA driver}"
}

# check_paths FOLDER SCRIPT: also goes to the folder.
check_paths() {
    local cure="Use a folder that the nodes share, such as your home."
    [ -z "$1" ] || cd "$1" || stop "$(uname -n) cannot see the folder $1. $cure"
    [ -z "$2" ] || [ -e "$2" ] || stop "$(uname -n) cannot see the script $2. $cure"
}

# check_gpus NUMBER [LABEL]
check_gpus() {
    local found='' count
    [ "$1" = 0 ] || found=$(usable_gpus 2>/dev/null)
    echo "GPUs:   $(echo "${found:-none}" | sed -e "s/^/${2-}/" -e '2,$s/^/        /')"
    count=$(printf %s "$found" | grep -c .)
    if [ "$count" -lt "$1" ]; then
        [ -e /dev/kfd ] || timeout 120 nvidia-smi -L >&2
        stop "${2-}It asked for $1 GPU(s), and $count can be used here."
    fi
}
