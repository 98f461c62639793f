# shellcheck shell=bash disable=SC2154,SC2034,SC1090,SC1091
# The body of a job, whose command is "$@". Given: job_root, job_env, job_gpus, job_result and
# job_report. Queued jobs read this file when they start, so those names must stay.
# Jobs from the first release lack these: job_folder, job_script, job_slurm (its folder), and
#   job_launch  srun or mpi to start the command in each task, or exec to make it the batch shell
#   job_tasks   empty without a scheduler; counted if the script relies on SLURM_NTASKS
#   job_partitions  those that it asked for

job_code=${BASH_SOURCE[0]%/*} job_terminated=''
job_result=${job_result:+$job_result.${SLURM_ARRAY_TASK_ID-}}
. "$job_code/checks.sh"
. "$job_code/distributed.sh"

# A command that saves its work and exits 0 when it is told to end has still not finished.
finish() {
    if [ "$1" = 0 ] && [ -n "$job_terminated" ]; then
        [ -n "${SLURM_JOB_ID-}" ] || exit 143
    elif [ -n "$job_result" ]; then
        echo "$1" >"$job_result"
    fi
    exit "$1"
}

stop() {
    echo "submit_gpu_job: $* The job stops here." >&2
    finish 1
}

[ -z "$job_result" ] || rm -f "$job_result" # from before a requeue
forget_submitters_job
export ON_CLUSTER=1 CLUSTER_GPU_ENV="$job_env"
echo "node:   $(uname -n)${SLURM_JOB_ID:+, job $SLURM_JOB_ID}${SLURM_RESTART_COUNT:+, restart $SLURM_RESTART_COUNT}"
# It may run there all the same: the env is chosen by the node, and its GPUs are counted.
case ,${job_partitions-}, in
    ,, | *,"${SLURM_JOB_PARTITION-}",*) ;;
    *) echo "moved:  to the partition ${SLURM_JOB_PARTITION-}, from $job_partitions" ;;
esac
check_paths "${job_folder-}" "${job_script-}"
job_path=${job_slurm:+$job_slurm:}$PATH # A purge of modules may take Slurm away.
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
# After --export=NONE, the script's own steps would start outside the env.
[ -z "${SLURM_EXPORT_ENV-}" ] || export SLURM_EXPORT_ENV=ALL
if [ -n "${job_tasks-}" ] && [ "${SLURM_JOB_NUM_NODES:-1}" -gt 1 ]; then
    check_all_nodes || stop "Not all of its nodes can run it."
else
    check_gpus "$job_gpus"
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
        job_launch=''
        ;;
    python) set -- "$GPU_PY" "${@:2}" ;;
esac
# This shell outlives the signal, or Slurm would cut short the command's time to save its work.
trap job_terminated=1 TERM
trap : USR1 USR2
case ${job_launch-} in
    srun | mpi) launch "$@" ;;
    exec) prepare_single_start && exec "$@" ;;
    *) prepare_single_start && command "$@" ;;
esac
finish $?
