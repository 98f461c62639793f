"""Where a job may land, and the options that send it there. Nothing here contacts Slurm."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from gpuprov.node.commands import RefusalError
from gpuprov.slurm.client import Slurm
from gpuprov.slurm.features import all_of, may_satisfy
from gpuprov.slurm.nodes import Slot, partitions_of
from gpuprov.slurm.options import MEMORY_OPTIONS, JobOptions
from gpuprov.slurm.units import format_size, mebibytes


@dataclass(frozen=True)
class Placement:
    slots: list[Slot]
    job: JobOptions
    notes: list[str]

    @property
    def options(self) -> list[str]:
        return self.job.arguments()


def place(
    slurm: Slurm,
    slots: Sequence[Slot],
    arch_of: Mapping[str, str],
    wanted: JobOptions,
    preferred: Collection[str] = (),
) -> Placement:
    """Nodes that `arch_of` lacks have no proven env, so the job is kept off them.

    A job on several nodes gets one architecture, and one of the `preferred` if it can.
    """
    known = [slot for slot in slots if slot.node in arch_of]
    if not known:
        raise RefusalError("Slurm offers none of the site's nodes to you. Ask the admin.")
    notes, wanted = [], slurm.at_site(wanted)
    if not wanted.request_memory:
        others = {k: value for k, value in wanted.others.items() if k not in MEMORY_OPTIONS}
        if wanted.mebibytes is not None or others != wanted.others:
            notes.append("Slurm takes no requests for memory here, so this job makes none")
        wanted = replace(wanted, mebibytes=None, others=others)
    types = dict.fromkeys(_canonical_type(name, known) for name in wanted.gpu_types)
    wanted = replace(wanted, gpu_type=",".join(types) or None)
    fitting = _fitting(eligible(known, wanted), wanted)
    allowed = {slot.node for slot in known if _has_gpus(slot, wanted)}
    if (wanted.nodes or 1) > 1:
        wanted, fitting = _of_one_kind(fitting, arch_of, wanted, preferred)
        allowed = {slot.node for slot in fitting}
    # If Slurm refuses a list, the job goes to the first that takes it.
    idle = {slot.partition for slot in fitting if slot.is_idle}
    partitions = sorted(partitions_of(fitting), key=lambda name: name not in idle)
    # Without GPUs, or with several types, nothing in the request names the type.
    asked = wanted if wanted.gpus and len(wanted.gpu_types) == 1 else replace(wanted, gpu_type=None)
    if wanted.gpu_request == "none":
        asked = replace(asked, gpus=0, gpu_type=None)
    unwanted = {s.node for s in slots if s.partition in partitions and _has_gpus(s, asked)}
    unwanted -= allowed | set(wanted.exclude)
    if unlisted := sorted(unwanted - set(arch_of)):
        notes.append(f"left out, as the site file does not list them: {brief(unlisted)}")
    if len({slot.node for slot in fitting if slot.takes_jobs}) < (wanted.nodes or 1):
        closed = brief(slot.node for slot in fitting if not slot.takes_jobs)
        notes.append(f"the job will wait: {closed} cannot take jobs now")
    job = replace(wanted, partitions=partitions, exclude=[*wanted.exclude, *sorted(unwanted)])
    return Placement(fitting, job, notes)


def eligible(slots: Sequence[Slot], wanted: JobOptions) -> list[Slot]:
    """Those that the job's --nodelist and --constraint leave."""
    named, found = _named(wanted), list(slots)
    if unknown := sorted(named - {slot.node for slot in slots}):
        only = brief(slot.node for slot in slots)
        raise RefusalError(f"this job cannot use {brief(unknown)}, only {only}.", "nodelist")
    if len(named) >= (wanted.nodes or 1):
        found = [slot for slot in slots if slot.node in named]
    constraint = all_of(wanted.others.get("constraint"), wanted.constraint) or ""
    if not found or (matching := [s for s in found if may_satisfy(constraint, s.features)]):
        return found and matching
    features = ", ".join(sorted({name for s in found for name in s.features} - {"(null)"}))
    raise RefusalError(
        f"no node meets --constraint={constraint}. The features are: {features or 'none'}.",
        "constraint",
    )


def brief(nodes: Iterable[str]) -> str:
    unique = list(dict.fromkeys(nodes))
    return ",".join(unique[:12]) + (f" and {len(unique) - 12} more" if unique[12:] else "")


def gpu_types(slots: Sequence[Slot]) -> list[str]:
    return sorted({name for slot in slots for name in slot.gpus if name})


def _named(wanted: JobOptions) -> set[str]:
    return set(wanted.node.split(",")) if wanted.node else set()


def _canonical_type(gpu_type: str, slots: Sequence[Slot]) -> str:
    types = gpu_types(slots)
    if gpu_type in types:
        return gpu_type
    if same := [name for name in types if name.lower() == gpu_type.lower()]:
        return same[0]
    choices = ", ".join([*types, "any"])
    message = f'there is no GPU type "{gpu_type}". --gpu_type takes: {choices}.'
    raise RefusalError(message, "gpu_type")


def _gpus(slot: Slot, wanted: JobOptions) -> int:
    types = wanted.gpu_types
    if len(types) > 1 and not slot.gpus.keys() <= set(types):
        return 0  # Slurm might hand out one of the node's other GPUs.
    return sum(count for name, count in slot.gpus.items() if name in types or not types)


def _has_gpus(slot: Slot, wanted: JobOptions) -> bool:
    return _gpus(slot, wanted) >= max(wanted.gpus, bool(wanted.gpu_type))


def _needs(wanted: JobOptions) -> tuple[int, int | None]:
    """The CPUs and the memory on each node."""
    cpus, memory = (wanted.cpus or 1) * (wanted.tasks_per_node or 1), wanted.mebibytes
    if per_gpu := wanted.others.get("cpus-per-gpu"):
        cpus = int(per_gpu) * wanted.gpus
    for option, count in {"mem-per-cpu": cpus, "mem-per-gpu": wanted.gpus}.items():
        if size := wanted.others.get(option):
            memory = mebibytes(size) * count
    return cpus, memory


def _fitting(slots: Sequence[Slot], wanted: JobOptions) -> list[Slot]:
    kind = f"{wanted.gpu_type} node" if wanted.gpu_type else "node"
    fitting = [slot for slot in slots if _has_gpus(slot, replace(wanted, gpus=0))]
    if not fitting:
        raise RefusalError(f"there is no {kind} among {brief(s.node for s in slots)}", "gpu_type")
    if all(slot.node in wanted.exclude for slot in fitting):
        message = f"--exclude_nodes names every {kind}: {brief(s.node for s in fitting)}"
        raise RefusalError(message, "exclude_nodes")
    fitting = [slot for slot in fitting if slot.node not in wanted.exclude]
    cpus, memory = _needs(wanted)
    show_cpus = str if cpus == wanted.cpus else "{} for all tasks".format
    limits: list[tuple[str, int | None, Callable[[Slot], float], Callable[[int], str]]] = [
        ("n_gpus", wanted.gpus, lambda slot: _gpus(slot, wanted), str),
        ("n_threads", cpus, lambda slot: slot.cpus, show_cpus),
        ("mem_limit", memory, lambda slot: slot.mebibytes, format_size),
        ("time_limit", wanted.minutes, lambda slot: slot.max_minutes, "{} minutes".format),
    ]
    for option, amount, offered, show in limits:
        most = max(map(offered, fitting))
        if amount and amount > most:
            raise RefusalError(
                f"no {kind} can meet --{option} {show(amount)}. The most is {show(int(most))}.",
                option,
            )
        fitting = [slot for slot in fitting if offered(slot) >= (amount or 0)]
    if wanted.minutes != 0:
        return fitting
    if endless := [slot for slot in fitting if math.isinf(slot.max_minutes)]:
        return endless
    most = max(slot.max_minutes for slot in fitting)
    raise RefusalError(
        f"no {kind} can meet --time_limit 0, which is no limit. The most is {most} minutes.",
        "time_limit",
    )


def _of_one_kind(
    slots: Sequence[Slot], arch_of: Mapping[str, str], job: JobOptions, preferred: Collection[str]
) -> tuple[JobOptions, list[Slot]]:
    """Slurm knows nothing of architectures, so the one that may start soonest is chosen here."""
    count, most, choices = job.nodes or 1, 0, []
    for arch in dict.fromkeys(arch_of[slot.node] for slot in slots):
        of_arch = [slot for slot in slots if arch_of[slot.node] == arch]
        # Mixed GPUs all run at the pace of the slowest, so they are the last resort.
        mixed = gpu_types(of_arch) if job.gpus and gpu_types(of_arch)[1:] else []
        for name in job.gpu_types or [*mixed, ""]:
            typed = replace(job, gpu_type=name or None)
            alike = [slot for slot in of_arch if _has_gpus(slot, typed)]
            if not _named(job) <= {slot.node for slot in alike}:
                continue
            sizes = Counter(slot.partition for slot in alike)
            most = max([most, *sizes.values()])
            if alike := [slot for slot in alike if sizes[slot.partition] >= count]:
                up = len({slot.node for slot in alike if slot.takes_jobs})
                idle = len({slot.node for slot in alike if slot.is_idle})
                merit = arch in preferred, up >= count, bool(name or not mixed), idle >= count, up
                choices.append((merit, typed, alike))
    if not choices:
        raise RefusalError(
            f"--n_nodes {count} needs that many suitable nodes of one architecture, in one "
            f"partition. The most is {most}.",
            "n_nodes",
        )
    return max(choices, key=lambda choice: choice[0])[1:]
