"""The variables from which Slurm's commands take options, and which of them are let through."""

import os
import re

# These patterns are read by grep -E too.
INPUTS = "(SBATCH|SALLOC|SRUN|SLURM)_"
_CLIENT = "SLURM_(CONF|CONF_SERVER|CLUSTERS|JWT|SACK_[A-Z]+|HOME|ROOT)"
HONOURED = f"{_CLIENT}|(SBATCH|SLURM)_(ACCOUNT|QOS|RESERVATION|WCKEY)"
"""Of the inputs: how Slurm is reached, and what a job is charged to. Not where or how it runs."""

_OUTPUT_FORMATS = "(SQUEUE|SINFO|SCANCEL)_.*"
_OF_A_JOB = "SLURM_.*|(CUDA|ROCR)_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL"
# These would change a user's job behind the checks that were made of it.
_UNCHECKED = "(SBATCH|SLURM)_(GRES|GPUS.*|PARTITION)|SBATCH_(ARRAY_INX|CLUSTERS|WAIT)"


def client_environment(for_own_job: bool) -> dict[str, str]:
    """Without the user's output formats, or the job that this shell may be a part of."""

    def is_dropped(name: str) -> bool:
        if re.fullmatch(_CLIENT, name):
            return False
        if "SLURM_JOB_ID" in os.environ and re.fullmatch(_OF_A_JOB, name):
            return True
        if for_own_job and re.match(INPUTS, name):
            return not re.fullmatch(HONOURED, name)
        return bool(re.fullmatch(f"{_OUTPUT_FORMATS}|{_UNCHECKED}", name))

    return {name: value for name, value in os.environ.items() if not is_dropped(name)}
