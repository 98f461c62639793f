# shellcheck shell=bash disable=SC2154,SC2329
# Starting a job's command on several GPUs and nodes. Given: job.sh's variables and functions.

# provide NAME=VALUE...: for this job alone, not for the jobs that it submits.
provide() {
    export "${@?}" GPUPROV_JOB_VARIABLES="${GPUPROV_JOB_VARIABLES-} ${*%%=*}"
}

# provide_default NAME=VALUE: unless the user has set it.
provide_default() {
    local name=${1%%=*}
    [ -n "${!name-}" ] || provide "$1"
}

forget_submitters_job() {
    # shellcheck disable=SC2086
    unset ${GPUPROV_JOB_VARIABLES-} GPUPROV_JOB_VARIABLES
    unset -f accelerate
}

slurm() {
    "$(PATH=$job_path type -P "$1" || echo "$1")" "${@:2}"
}

# Jobs share nodes, so no fixed port will do. Outgoing connections take theirs from 32768 up.
free_port() {
    local port
    while port=$((20000 + RANDOM % 10000)); do
        grep -qs ":$(printf %04X "$port") " /proc/net/tcp /proc/net/tcp6 || break
    done
    echo "$port"
}

pin_generation() {
    [ -z "$job_env" ] || provide GPUPROV_PINNED="$SLURM_JOB_ID $job_env ${gpuprov_label##*_}" \
        GPUPROV_PINNED_GENERATION="$GPUPROV_GENERATION" GPUPROV_PINNED_LAYER="${GPUPROV_LAYER-}"
}

check_all_nodes() {
    local gpus=$job_gpus layout=(--ntasks="$SLURM_JOB_NUM_NODES" --ntasks-per-node=1)
    # Where the job gives GPUs to tasks, a task sees only its own.
    [ -z "${SLURM_NTASKS_PER_GPU-}" ] || gpus=1 layout=()
    [ -z "${SLURM_GPUS_PER_TASK-}" ] || gpus=${SLURM_GPUS_PER_TASK##*:} layout=()
    # From 23.11 on, Slurm says it only here, as in cpu=2,gres/gpu:A100=1.
    local per_task='gres/gpu(:[^,]*)?[:=]([0-9]+)'
    [[ ! ${SLURM_TRES_PER_TASK-} =~ $per_task ]] || gpus=${BASH_REMATCH[2]} layout=()
    echo "nodes:  $SLURM_JOB_NODELIST"
    slurm srun --nodes="$SLURM_JOB_NUM_NODES" "${layout[@]}" --job-name=check --mpi=none \
        --export=ALL --input=none --chdir=/ bash "$job_code/each_node.sh" \
        "$job_root" "${job_env:+${gpuprov_label##*_}}" "$PWD" "${job_script-}" "$gpus"
}

provide_address() {
    local first
    first=$(slurm scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
    provide MASTER_ADDR="$(slurm sinfo --noheader --all --nodes="$first" --format=%o | head -n 1)"
    [ -n "$MASTER_ADDR" ] || stop "Slurm gave no address for the node $first."
    provide_default MASTER_PORT="$(free_port)"
    provide NNODES="$SLURM_JOB_NUM_NODES"
    pin_generation
}

# The command runs once. If the job has several tasks, starting them is the command's business.
prepare_single_start() {
    if [ -n "${job_tasks-}" ] && ((${SLURM_JOB_NUM_NODES:-1} * ${SLURM_NTASKS:-1} > 1)); then
        provide_address
        return
    fi
    # Lightning takes SLURM_NTASKS for the number of processes, and starts no more.
    [ "$job_gpus" = 1 ] || [ "${job_tasks-}" = counted ] || unset SLURM_NTASKS SLURM_NPROCS SLURM_NTASKS_PER_NODE
    [ "$job_gpus" = 0 ] || provide_default PET_NPROC_PER_NODE="$job_gpus"
    provide_default PET_MASTER_PORT="$(free_port)"
}

# Returns the status of the first task that failed. srun's is the highest, even of those it killed.
launch() {
    local job_failure=$HOME/.gpu_submissions/failure.$SLURM_JOB_ID.${SLURM_RESTART_COUNT:-0} job_status
    local job_per_node=$((SLURM_NTASKS / SLURM_JOB_NUM_NODES)) job_role=rank
    local job_options=(--ntasks="$SLURM_NTASKS" --ntasks-per-node="$job_per_node" --kill-on-bad-exit=1 --export=ALL)
    provide_address
    if [ "$job_launch" = mpi ]; then
        type -P mpiexec >/dev/null || stop "--mpi needs mpiexec, and the env has none. Use --n_tasks."
        mpiexec -n "$SLURM_NTASKS" bash "$job_code/task.sh" "$job_failure" mpi "$job_gpus" "$@"
    else
        # Lightning would take a launcher for a rank of MPI's.
        [ "$job_per_node" -gt 1 ] || [ "$job_gpus" -le 1 ] || job_options+=(--mpi=none)
        [ "$job_per_node" -gt 1 ] || [ "$job_gpus" = 1 ] || job_role=launcher
        provide JAX_COORDINATOR_ADDRESS="$MASTER_ADDR:$(free_port)"
        # Slurm 22.05 does not pass this on from the job.
        slurm srun "${job_options[@]}" ${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"} \
            bash "$job_code/task.sh" "$job_failure" "$job_role" "$job_gpus" "$@"
    fi
    job_status=$?
    [ ! -s "$job_failure" ] || read -r job_status <"$job_failure"
    rm -f "$job_failure"
    return "$job_status"
}
