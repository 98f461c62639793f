# shellcheck shell=sh disable=SC2154
# Runs a script as a Slurm job, and prints its output, then srun's status.
# Given: job, options, busy_status, and path, the folder of Slurm's commands, which may be empty.

PATH=${path:+$path:}$PATH
# Inside another job, srun would start a step of that job.
unset SLURM_JOB_ID SLURM_JOBID
eval "set -- $options"
printf '%s\n' "$job" | SLURM_EXIT_IMMEDIATE=$busy_status srun --quiet --chdir=/ "$@" sh 2>&1
printf '\n@srun %s\n' "$?"
