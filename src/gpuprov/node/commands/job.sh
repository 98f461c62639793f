# shellcheck shell=bash disable=SC2154,SC1090,SC1091
# The body of a job, whose command is "$@". Given: job_root, job_env, job_gpus, job_result and
# job_report. Queued jobs read this file when they start, so those names must stay.

finish() {
    [ -z "$job_result" ] || echo "$1" >"$job_result.${SLURM_ARRAY_TASK_ID-}"
    exit "$1"
}

stop() {
    echo "submit_gpu_job: $* The job stops here." >&2
    finish 1
}

# One to a line. Without cgroups nvidia-smi also lists the GPUs of other jobs.
usable_gpus() {
    if [ -e /dev/kfd ] && [ "${ROCR_VISIBLE_DEVICES-all}" != "" ]; then
        awk -v given="${ROCR_VISIBLE_DEVICES-all}" '$1 == "gfx_target_version" && $2 > 0 {
            if (given == "all" || found++ < split(given, list, ","))
                printf "AMD gfx%d%x%x\n", $2 / 10000, $2 / 100 % 100, $2 % 100
        }' /sys/class/kfd/kfd/topology/nodes/*/properties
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

export ON_CLUSTER=1 CLUSTER_GPU_ENV="$job_env"
echo "node:   $(uname -n)${SLURM_JOB_ID:+, job $SLURM_JOB_ID}"
# Where a site builds no env, the job runs in the submitter's.
if [ -n "$job_env" ]; then
    . "$job_root/bin/activate_gpu_env" "$job_env" || stop "The env $job_env could not be entered."
    generations=${GPUPROV_GENERATION%/*}
    echo "env:    ${gpuprov_label:-${generations##*/}}, generation ${GPUPROV_GENERATION##*/}, in $GPUPROV_GENERATION"
    [ -z "${GPUPROV_LAYER-}" ] || echo "layer:  $GPUPROV_LAYER"
else
    GPU_PY=$(command -v python3)
    echo "env:    none"
fi
echo "python: $("$GPU_PY" -V 2>&1)"
echo "CUDA:   $(cuda_versions 2>/dev/null)"
found=''
[ "$job_gpus" = 0 ] || found=$(usable_gpus 2>/dev/null)
echo "GPUs:   $(echo "${found:-none}" | sed '2,$s/^/        /')"
count=$(printf %s "$found" | grep -c .)
if [ "$count" -lt "$job_gpus" ]; then
    [ -e /dev/kfd ] || timeout 120 nvidia-smi -L >&2
    stop "It asked for $job_gpus GPU(s), and $count can be used here."
fi
for line in "${job_report[@]}"; do
    echo "\$ $line"
    (eval "$line") </dev/null 2>&1
done
echo

case ${1-} in
    '') # The env comes again after ~/.bashrc, which may put another Python first.
        exec {rc}< <(echo "[ ! -r ~/.bashrc ] || . ~/.bashrc; ${job_env:+. $job_root/bin/activate_gpu_env}")
        set -- bash --rcfile "/dev/fd/$rc"
        ;;
    python) set -- "$GPU_PY" "${@:2}" ;;
esac
# This shell outlives the signal, or Slurm would cut short the command's time to save its work.
trap : TERM USR1 USR2
"$@"
finish $?
