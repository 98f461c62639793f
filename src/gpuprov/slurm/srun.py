"""Command lines for jobs that srun holds."""

from collections.abc import Collection
from dataclasses import replace

from gpuprov.slurm.options import JobOptions
from gpuprov.slurm.variables import HONOURED, INPUTS

BUSY_STATUS = 75
"""What srun exits with if its job did not start within `wait_seconds`."""
MISPLACED = "Slurm started the job on"
"""How the message begins, if that was a node which the job did not ask for."""
MISPLACED_CURE = "A job_submit or cli_filter plugin may have moved it. Set the class's partition."

_FORGET_INPUTS = f"""\
unset $(env | grep -oE '^{INPUTS}[A-Z0-9_]*' | grep -vxE '{HONOURED}')
export SLURM_EXIT_IMMEDIATE={BUSY_STATUS}
"""
# SRUN PARTITIONS ARGUMENT...: Slurm may refuse a list of partitions, and yet take one of them.
_RUN = """\
srun=$1 partitions=$2
shift 2
case $partitions in *,*)
    for each in "$partitions" $(echo "$partitions" | tr , ' '); do
        "$srun" --test-only --partition="$each" "$@" </dev/null >/dev/null 2>&1 || continue
        partitions=$each
        break
    done
esac
exec "$srun" ${partitions:+"--partition=$partitions"} "$@"
"""
# NODES COMMAND...
_ONLY_ON = f"""\
case ,$1, in *,"$SLURMD_NODENAME",*) shift && exec "$@"; esac
echo "{MISPLACED} $SLURMD_NODENAME, which it did not ask for. {MISPLACED_CURE}" >&2
exit 1
"""


def users_job(job: JobOptions) -> list[str]:
    """What to put before more options and a command, to run that as this job."""
    return _command("", "srun", job)


def own_job(job: JobOptions, nodes: Collection[str], path: str | None) -> list[str]:
    """What to put before a command to run it as this job, on one of `nodes` or not at all.

    `path` is the folder of srun.
    """
    srun = _command(_FORGET_INPUTS, f"{path}/srun" if path else "srun", job)
    return [*srun, "--quiet", "sh", "-c", _ONLY_ON, "sh", ",".join(nodes)]


def _command(first: str, srun: str, job: JobOptions) -> list[str]:
    options = replace(job, partitions=()).arguments()
    return ["sh", "-c", first + _RUN, "sh", srun, ",".join(job.partitions), *options]
