"""submit_gpu_job"""

import os
import sys
import time
from collections.abc import Sequence

from gpuprov.node.commands import CommandError, RefusalError, envs, unscheduled
from gpuprov.node.commands.job import Job
from gpuprov.node.commands.placement import brief, gpu_types, place
from gpuprov.node.commands.request import parse, usage
from gpuprov.node.commands.settings import Settings
from gpuprov.slurm import SlurmError
from gpuprov.slurm.client import Slurm
from gpuprov.slurm.nodes import Slot
from gpuprov.slurm.options import directives, log_option

_LONGEST_PAUSE_SECONDS = 30
_MAX_SQUEUE_FAILURES = 10


def main(settings: Settings, arguments: Sequence[str]) -> int:
    request = parse(arguments)
    if "help" in request.given:
        print(usage(settings))
        return 0
    if not request.command and "interactive" not in request.given:
        raise RefusalError("name a script to run. See --help.")
    if "interactive" in request.given and request.array:
        raise RefusalError("an --array cannot be --interactive")
    envs.note_other_active_env(settings)
    job = Job(settings, request)
    return _submit(job, settings.scheduler) if settings.scheduler else unscheduled.run(job)


def _submit(job: Job, slurm: Slurm) -> int:
    request = job.request
    arch_of = {node: arch for arch, nodes in job.settings.archs.items() for node in nodes}
    excluded = request.excluded and slurm.run("scontrol", "show", "hostnames", request.excluded)
    slots = slurm.slots()
    placement = place(slurm, slots, arch_of, job.resources, (excluded or "").split())
    archs = list(dict.fromkeys(arch_of[slot.node] for slot in placement.slots))
    for arch in archs:
        nodes = [slot.node for slot in placement.slots if arch_of[slot.node] == arch]
        envs.require(job.settings, arch, brief(nodes), _types_with_env(job, slots))
    options = [f"--job-name={request.name}", *placement.options, "--export=ALL"]
    if address := request.mail_address(job.settings.jobs["mail_domain"]):
        options += [f"--mail-user={address}", "--mail-type=FAIL,END"]
    if "interactive" not in request.given:
        options += [f"--array={request.array}"] if request.array else []
        options += [log_option(kind, job.logs, name) for kind, name in _log_names(job).items()]
    text = job.text(archs, directives(options))
    for note in placement.notes:
        print(f"submit_gpu_job: {note}", file=sys.stderr)
    if "dry_run" in request.given:
        print(text, end="")
        return 0
    if "interactive" in request.given:
        command = ["srun", *options, *(["--pty"] if os.isatty(0) else []), *job.write(text)]
        os.execvpe("srun", command, slurm.environment)
    job.make_log_folder()
    job.write(text)
    job_id = slurm.submit(*options, str(job.path))
    print(f"Submitted job {job_id}")
    for kind, name in _log_names(job).items():
        for mark, value in {"%j": job_id, "%A": job_id, "%a": "*", "%N": "*"}.items():
            name = name.replace(mark, value)
        print(f"{'Log' if kind == 'output' else 'Errors'}: {job.logs / name}")
    return _wait(job, slurm, job_id) if "wait" in request.given else 0


def _log_names(job: Job) -> dict[str, str]:
    number = "%A_%a" if job.request.array else "%j"
    if job.request.logs_to_scratch:
        return {"output": f"%N.{number}.out", "error": f"%N.{number}.err"}
    return {"output": f"{job.request.name}.{number}.log"}


def _types_with_env(job: Job, slots: Sequence[Slot]) -> list[str]:
    built, lacking = set[str](), set[str]()
    for arch, nodes in job.settings.archs.items():
        (built if envs.generation(job.settings, job.env, arch) else lacking).update(nodes)
    partly = gpu_types([slot for slot in slots if slot.node in lacking])
    return [t for t in gpu_types([slot for slot in slots if slot.node in built]) if t not in partly]


def _wait(job: Job, slurm: Slurm, job_id: str) -> int:
    """The job writes its own status: `sbatch --wait` notices late, and may report a false 0."""
    results = [job.result(task) for task in job.request.tasks]

    def have_all() -> bool:
        present = set(os.listdir(job.path.parent))  # which also makes an NFS client look again
        return all(path.name in present and path.read_text().strip() for path in results)

    began = next_query = time.monotonic()
    failures = 0
    try:
        while not have_all():
            time.sleep(min(2, 0.2 + (time.monotonic() - began) / 100))
            if (now := time.monotonic()) < next_query:
                continue
            next_query = now + min(1 + (now - began) / 5, _LONGEST_PAUSE_SECONDS)
            try:
                if [job_id] not in slurm.queue("%F", f"--user={os.getuid()}"):
                    break
                failures = 0
            except SlurmError:
                if (failures := failures + 1) > _MAX_SQUEUE_FAILURES:
                    raise
    except KeyboardInterrupt:
        raise CommandError(f"job {job_id} goes on. To end it: scancel {job_id}", 130) from None
    statuses = [int(path.read_text()) for path in results] if have_all() else []
    for path in results:
        path.unlink(missing_ok=True)
    if not statuses:
        raise CommandError(f"job {job_id} was cancelled or killed. See: scontrol show job {job_id}")
    print(f"Job {job_id} ended with status {max(statuses)}")
    return max(statuses)
