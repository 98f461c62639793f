# shellcheck shell=bash disable=SC1091,SC2329
# task.sh FAILURE_FILE ROLE GPUS COMMAND...: one task of a job, which inherits the job's env.
# A launcher has a node to itself, and starts a process for each GPU. A rank is one such process.

. "${BASH_SOURCE[0]%/*}/distributed.sh"
job_failure=$1 job_role=$2 job_gpus=$3
shift 3

# `accelerate launch` reads none of this from the environment. Options that follow outrank these.
accelerate() {
    [ "${1-}" != launch ] || set -- launch --num_machines "$NNODES" --machine_rank "$NODE_RANK" \
        --main_process_ip "$MASTER_ADDR" --main_process_port "$MASTER_PORT" \
        --num_processes $((NNODES * PET_NPROC_PER_NODE)) "${@:2}"
    # For one process on a node, it starts the script without a rank.
    RANK=$NODE_RANK WORLD_SIZE=$NNODES LOCAL_RANK=0 command accelerate "$@"
}

if [ "$job_role" != mpi ]; then
    provide NODE_RANK="$SLURM_NODEID"
    if [ "$SLURM_NTASKS" = "$NNODES" ]; then
        provide PET_NNODES="$NNODES" PET_NODE_RANK="$NODE_RANK"
        provide PET_MASTER_ADDR="$MASTER_ADDR" PET_MASTER_PORT="$MASTER_PORT"
        provide_default PET_NPROC_PER_NODE=$((job_gpus > 1 ? job_gpus : 1))
        export -f accelerate
    else
        unset -f accelerate
    fi
fi
case $job_role in
    rank)
        provide RANK="$SLURM_PROCID" WORLD_SIZE="$SLURM_NTASKS" LOCAL_RANK="$SLURM_LOCALID"
        provide LOCAL_WORLD_SIZE=$((SLURM_NTASKS / NNODES))
        ;;
    launcher)
        # JAX needs SLURM_NTASKS. Under this name alone, Lightning ignores it and starts processes.
        export SLURM_JOB_NAME=bash
        # JAX would give each task one GPU.
        [ "$job_gpus" = 0 ] || provide_default JAX_LOCAL_DEVICE_IDS="$(seq -s , 0 $((job_gpus - 1)))"
        ;;
esac

# Slurm signals every process, and the command may need time to save its work.
trap job_terminated=1 TERM
trap : USR1 USR2
[ "$1" = accelerate ] || set -- command "$@"
"$@"
job_status=$?
if [ "$job_status" != 0 ] && [ -z "${job_terminated-}" ]; then
    (set -o noclobber && echo "$job_status" >"$job_failure") 2>/dev/null
fi
exit "$job_status"
