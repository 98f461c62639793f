"""A job on a machine with no scheduler."""

import fcntl
import os
import subprocess
from contextlib import suppress
from pathlib import Path

from gpuprov.node.commands import CommandError, RefusalError, envs, idle_gpus, logs, note
from gpuprov.node.commands.job import Job
from gpuprov.node.gpu_use import CLAIMS, claim
from gpuprov.node.maintenance import JOBS, RECORD

_NEED_SLURM = (
    *("mem_limit", "qos", "mail_address", "array", "exclude_nodes"),
    *("n_nodes", "n_tasks", "mpi", "partition", "account", "dependency"),
)


def run(job: Job) -> int:
    given = job.request.given
    if "dry_run" in given or "interactive" in given:
        return _run_here(job)
    return _finish(job, *start(job))


def start(job: Job) -> tuple[subprocess.Popen[bytes], Path, str]:
    """In the background. Returns its process, its log and its GPUs."""
    text, gpus, claims = _prepare(job)
    minutes, command = job.resources.minutes, job.write(text)
    limit = ["timeout", "--verbose", "--kill-after=30", f"{minutes}m"] if minutes else []
    logs.make_folder(job.logs)
    path = job.logs / job.path.with_suffix(".log").name
    with path.open("wb") as log:
        process = subprocess.Popen(
            [*limit, *command],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            pass_fds=claims,
        )
    return process, path, gpus


def _run_here(job: Job) -> int:
    text, _, claims = _prepare(job)
    if "dry_run" in job.request.given:
        print(text, end="")
        return 0
    for descriptor in claims:
        os.set_inheritable(descriptor, True)
    command = job.write(text)
    return os.execvp(command[0], command)


def _check_options(job: Job) -> None:
    """A script may be written for a cluster too, so its #SBATCH lines only get a note."""
    request = job.request
    asked = [option for option in _NEED_SLURM if option in request.given]
    theirs = [*(request.origins[o] for o in asked if o in request.origins), *request.sbatch]
    refused = [f"--{option}" for option in asked if option not in request.origins]
    refused += ["--sbatch"] if any(option.place == "--sbatch" for option in theirs) else []
    if refused:
        raise RefusalError(f"this site has no scheduler, so it has no {' or '.join(refused)}")
    if request.array:
        raise RefusalError("this site has no scheduler, so it has no arrays", "array")
    if ignored := sorted({f"--{option.name}" for option in theirs} - {"--chdir", "--job-name"}):
        note(f"there is no scheduler, so these #SBATCH lines have no effect: {', '.join(ignored)}")
    for line in job.script.notes:
        note(line)


def _prepare(job: Job) -> tuple[str, str, list[int]]:
    """The job's script, the numbers of its GPUs, and the descriptors that hold its claims."""
    settings, wanted = job.settings, job.resources
    _check_options(job)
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
    return job.text([arch], head), indexes, [*held, *claims.values()]


def _claim_node(folder: Path) -> list[int]:
    """A rollout writes its record and then looks for claims, so one of the two sees the other."""
    descriptor = None
    with suppress(OSError):  # A job without GPUs also runs where the root is full or read-only.
        descriptor = claim(folder, JOBS, fcntl.LOCK_SH)
    if os.path.exists(RECORD):
        raise CommandError("this machine is out of service for a change of its driver. Try later.")
    return [] if descriptor is None else [descriptor]


def _finish(job: Job, process: subprocess.Popen[bytes], path: Path, gpus: str) -> int:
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
