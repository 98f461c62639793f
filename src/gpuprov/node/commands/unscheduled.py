"""A job on a machine with no scheduler."""

import fcntl
import os
import subprocess
from contextlib import suppress
from pathlib import Path

from gpuprov.node.commands import CommandError, RefusalError, envs, idle_gpus
from gpuprov.node.commands.job import Job
from gpuprov.node.gpu_use import CLAIMS, claim
from gpuprov.node.maintenance import JOBS, RECORD

_NEED_SLURM = ("mem_limit", "qos", "mail_address", "array", "exclude_nodes")


def run(job: Job) -> int:
    settings, given, wanted = job.settings, job.request.given, job.resources
    if options := [f"--{option}" for option in _NEED_SLURM if option in given]:
        raise RefusalError(f"this site has no scheduler, so it has no {' or '.join(options)}")
    arch = envs.local_arch(settings)
    envs.require(settings, arch, os.uname().nodename)
    folder, claims = Path(settings.root, CLAIMS), {}
    held = _claim_node(folder)
    if wanted.gpus:
        claims = idle_gpus.claim(idle_gpus.local_gpus(), wanted.gpus, wanted.gpu_type, folder)
    indexes = ",".join(str(gpu.index) for gpu in claims)
    # CUDA numbers the fastest card first unless told to follow nvidia-smi.
    head = ["export PYTHONUNBUFFERED=1 CUDA_DEVICE_ORDER=PCI_BUS_ID"]
    variables = {gpu.variable for gpu in claims} or {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"}
    head += [f"export {variable}={indexes}" for variable in sorted(variables)]
    head += [f"export OMP_NUM_THREADS={wanted.cpus}"] if wanted.cpus else []
    text = job.text([arch], head)
    if "dry_run" in given:
        print(text, end="")
        return 0
    command = job.write(text)
    held += claims.values()
    if "interactive" in given:
        for descriptor in held:
            os.set_inheritable(descriptor, True)
        os.execvp(command[0], command)
    limit = ["timeout", "--verbose", "--kill-after=30", f"{wanted.minutes}m"]
    return _detach(job, [*(limit if wanted.minutes else []), *command], indexes, held)


def _claim_node(folder: Path) -> list[int]:
    """A rollout writes its record and then looks for claims, so one of the two sees the other."""
    descriptor = None
    with suppress(OSError):  # A job without GPUs also runs where the root has no flock.
        descriptor = claim(folder, JOBS, fcntl.LOCK_SH)
    if os.path.exists(RECORD):
        raise CommandError("this machine is out of service for a change of its driver. Try later.")
    return [] if descriptor is None else [descriptor]


def _detach(job: Job, command: list[str], gpus: str, claims: list[int]) -> int:
    job.make_log_folder()
    path = job.logs / job.path.with_suffix(".log").name
    with path.open("wb") as log:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            pass_fds=claims,
        )
    where = f"GPU {gpus}" if gpus else "no GPU"
    cancel = f"To end it: kill -- -{process.pid}"
    print(f"Started job {process.pid} on {where}. {cancel}\nLog: {path}")
    if "wait" not in job.request.given:
        return 0
    try:
        status = process.wait()
    except KeyboardInterrupt:
        raise CommandError(f"job {process.pid} goes on. {cancel}", 130) from None
    status = 128 - status if status < 0 else status
    print(f"Job {process.pid} ended with status {status}")
    return status
