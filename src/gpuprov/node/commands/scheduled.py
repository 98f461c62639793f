"""A job under Slurm."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from gpuprov.node.commands import RefusalError, envs, folders, logs, note
from gpuprov.node.commands.job import Job
from gpuprov.node.commands.placement import Placement, brief, eligible, gpu_types, place
from gpuprov.node.commands.waiting import wait
from gpuprov.slurm.client import Slurm
from gpuprov.slurm.nodes import CLOUD_ADVICE, Slot
from gpuprov.slurm.options import JobOptions, directives
from gpuprov.slurm.srun import users_job

_BATCH_ONLY = ("output", "error", "input", "open-mode", "parsable", "requeue", "no-requeue")


def run(jobs: Sequence[Job], slurm: Slurm) -> int:
    """Runs the first of these forms of one job that fits the cluster."""
    job, placement, text = prepare(jobs, slurm)
    given = job.request.given
    if "dry_run" in given:
        print(text, end="")
        return 0
    if "interactive" in given:
        command = [*users_job(placement.job), *(["--pty"] if os.isatty(0) else [])]
        os.execvpe("sh", [*command, *job.write(text)], slurm.environment(for_own_job=False))
    job_id = submit(job, slurm, placement, text)
    paths = {kind: logs.shown(job, pattern, job_id) for kind, pattern in logs.patterns(job).items()}
    if "parsable" in job.request.others:
        print(job_id)
        sys.stdout = sys.stderr
    print(f"Submitted job {job_id}")
    for kind, path in paths.items():
        print(f"{'Log' if kind == 'output' else 'Errors'}: {path}")
    return wait(job, slurm, job_id, paths["output"]) if "wait" in given else 0


def prepare(jobs: Sequence[Job], slurm: Slurm) -> tuple[Job, Placement, str]:
    """Makes every check. Returns the form that fits, its place and its batch script."""
    settings, slots = jobs[0].settings, _slots(jobs[0], slurm)
    job, placement = _first_that_fits(jobs, slurm, slots)
    archs = list(dict.fromkeys(settings.arch_of[slot.node] for slot in placement.slots))
    for arch in archs:
        nodes = [slot.node for slot in placement.slots if settings.arch_of[slot.node] == arch]
        envs.require(settings, arch, brief(nodes), _types_with_env(job, slots))
    text = job.text(archs, directives(placement.options), placement.job.partitions)
    if os.uname().nodename.partition(".")[0] not in {slot.node for slot in placement.slots}:
        _check_folders(job)
    for line in [*job.script.notes, *placement.notes, *_launch_notes(job)]:
        note(line)
    return job, placement, text


def submit(job: Job, slurm: Slurm, placement: Placement, text: str) -> str:
    job.write(text)
    for pattern in logs.patterns(job).values():
        logs.prepare(job, pattern)
    return slurm.submit(placement.job.partitions, placement.options, str(job.path))


def _slots(job: Job, slurm: Slurm) -> list[Slot]:
    if not (partitions := job.request.partitions):
        return slurm.slots()
    slots = replace(slurm, partitions=["*"]).slots(hidden=True)
    usable = sorted({slot.partition for slot in slots if slot.node in job.settings.arch_of})
    if unknown := [name for name in partitions if name not in usable]:
        raise RefusalError(
            f'the site has no nodes in a partition "{unknown[0]}". '
            f"--partition takes: {', '.join(usable)}.",
            "partition",
        )
    return [slot for slot in slots if slot.partition in partitions]


def _first_that_fits(jobs: Sequence[Job], slurm: Slurm, slots: list[Slot]) -> tuple[Job, Placement]:
    try:
        return jobs[0], _place(jobs[0], slurm, slots)
    except RefusalError as refusal:
        for job in jobs[1:]:
            with suppress(RefusalError):
                return job, _place(job, slurm, slots)
        raise explained(refusal, slurm, jobs[0].settings.arch_of) from None


def explained(refusal: RefusalError, slurm: Slurm, nodes: Iterable[str]) -> RefusalError:
    """With those of the site's `nodes` that Slurm does not list, as they might have done."""
    listed = {slot.node for slot in replace(slurm, partitions=["*"]).slots(hidden=True)}
    if not (unlisted := brief(node for node in nodes if node not in listed)):
        return refusal
    return RefusalError(
        f"{refusal}\nSlurm does not list {unlisted}. {CLOUD_ADVICE}", refusal.option
    )


def _place(job: Job, slurm: Slurm, slots: list[Slot]) -> Placement:
    settings, request, others = job.settings, job.request, _other_options(job)
    named = slurm.hostnames(others.pop("nodelist", None))
    wanted = replace(
        job.resources,
        name=request.name,
        node=",".join(named) or None,
        exclude=slurm.hostnames(request.excluded),
        others=others,
    )
    if "n_nodes" not in request.given and named:
        wanted = replace(wanted, nodes=len(named))
    if "interactive" in request.given:
        _check_interactive(job, wanted)
    if "gpu_type" not in request.given and (named or request.partitions or "constraint" in others):
        # The site's default must not contradict the nodes that the user chose.
        types = {name.lower() for name in gpu_types(eligible(slots, wanted))}
        if not types >= {name.lower() for name in wanted.gpu_types}:
            wanted = replace(wanted, gpu_type=None)
    if len(named) > (wanted.nodes or 1):  # Before 23.02, Slurm cannot choose among them itself.
        rest = {slot.node for slot in slots} - {slot.node for slot in eligible(slots, wanted)}
        wanted = replace(wanted, node=None, exclude=sorted({*wanted.exclude, *rest}))
    built = [arch for arch in settings.archs if envs.generation(settings, job.env, arch)]
    return place(slurm, slots, settings.arch_of, wanted, built)


def _other_options(job: Job) -> dict[str, str | None]:
    request = job.request
    options: dict[str, str | None] = {"export": "ALL"}
    if address := request.mail_address(job.settings.jobs["mail_domain"]):
        options |= {"mail-user": address, "mail-type": "FAIL,END"}
    if request.dependency:
        options["dependency"] = request.dependency
    if "interactive" in request.given:
        return options | {k: v for k, v in request.others.items() if k not in _BATCH_ONLY}
    options |= {"array": request.array} if request.array else {}
    # By default a job stays queued for ever once its dependency has failed.
    options |= {"kill-on-invalid-dep": "yes"} if request.dependency else {}
    options |= {"open-mode": "append", **request.others, **logs.patterns(job)}
    if job.launch in ("srun", "mpi") and (signal := options.get("signal")):
        flags, _, rest = signal.rpartition(":")  # The script is not the batch shell here.
        options["signal"] = f"R:{rest}" if "R" in flags.upper() else rest
    return options


def _check_interactive(job: Job, wanted: JobOptions) -> None:
    if job.request.array:
        raise RefusalError("an --array cannot be --interactive", "array")
    counts = {"n_nodes": wanted.nodes, "n_tasks": wanted.tasks_per_node}
    if several := [option for option, count in counts.items() if (count or 1) > 1]:
        raise RefusalError("an --interactive job has one task on one node", several[0])


def _check_folders(job: Job) -> None:
    root, paths = job.settings.root, {"the script": job.script.path, "the job's folder": job.folder}
    patterns = {} if "interactive" in job.request.given else logs.patterns(job)
    log_folders = {kind: logs.shown(job, pattern).parent for kind, pattern in patterns.items()}
    # A site may want its own logs on the nodes.
    paths |= {f"the folder of --{k}": v for k, v in log_folders.items() if k in job.request.others}
    for what, path in paths.items():
        if path:
            folders.refuse_if_temporary(path, what, root)
    if (folder := log_folders.get("output")) and folders.may_be_unshared(folder, root):
        note(
            f"{folder} is on a local disk of {os.uname().nodename}. "
            "If the nodes cannot see it, the job will fail and leave no log."
        )


def _launch_notes(job: Job) -> Iterator[str]:
    wanted, name = job.resources, job.request.command[:1]
    tasks = (wanted.nodes or 1) * (wanted.tasks_per_node or 1)
    if job.script.starts_tasks and job.request.asks_for_launch and job.script.path:
        yield f"{name[0]} calls srun or mpiexec itself, so it starts once, on the first node"
    elif tasks > 1 and not (job.script.starts_tasks or job.request.asks_for_launch):
        yield (
            f"the job has room for {tasks} tasks, but {name[0]} starts once, as under sbatch. "
            f"To start it in each, give --n_nodes {wanted.nodes} before it."
        )


def _types_with_env(job: Job, slots: Sequence[Slot]) -> list[str]:
    built, lacking = set[str](), set[str]()
    for arch, nodes in job.settings.archs.items():
        (built if envs.generation(job.settings, job.env, arch) else lacking).update(nodes)
    partly = gpu_types([slot for slot in slots if slot.node in lacking])
    return [t for t in gpu_types([slot for slot in slots if slot.node in built]) if t not in partly]
