"""Where a job may land, and the options that send it there. Nothing here contacts Slurm."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from gpuprov.node.commands import RefusalError
from gpuprov.slurm.client import Slurm
from gpuprov.slurm.nodes import Slot
from gpuprov.slurm.options import JobOptions
from gpuprov.slurm.units import format_size


@dataclass(frozen=True)
class Placement:
    slots: list[Slot]
    options: list[str]
    notes: list[str]


def place(
    slurm: Slurm,
    slots: Sequence[Slot],
    listed: Collection[str],
    wanted: JobOptions,
    excluded: Collection[str] = (),
) -> Placement:
    """`listed` are the site's nodes. Others have no proven env, so the job is kept off them."""
    known = [slot for slot in slots if slot.node in listed]
    if not known:
        raise RefusalError("Slurm offers none of the site's nodes to you. Ask the admin.")
    wanted = replace(wanted, gpu_type=_canonical_type(wanted.gpu_type, known))
    fitting = _fitting(known, wanted, excluded)
    partitions = list(dict.fromkeys(slot.partition for slot in fitting))
    # Without GPUs, nothing in the request names the type.
    asked = wanted if wanted.gpus else replace(wanted, gpu_type=None)
    unwanted = {s.node for s in slots if s.partition in partitions and _has_gpus(s, asked)}
    unwanted -= {slot.node for slot in known if _has_gpus(slot, wanted)} | set(excluded)
    notes = []
    if unlisted := sorted(unwanted - set(listed)):
        notes.append(f"left out, as the site file does not list them: {brief(unlisted)}")
    if not any(slot.takes_jobs for slot in fitting):
        notes.append(f"the job will wait: {brief(s.node for s in fitting)} cannot take jobs now")
    job = replace(wanted, account=slurm.account, gpu_request=slurm.gpu_request)
    job = replace(job, partitions=partitions, exclude=[*excluded, *sorted(unwanted)])
    return Placement(fitting, job.arguments(), notes)


def brief(nodes: Iterable[str]) -> str:
    unique = list(dict.fromkeys(nodes))
    return ",".join(unique[:12]) + (f" and {len(unique) - 12} more" if unique[12:] else "")


def gpu_types(slots: Sequence[Slot]) -> list[str]:
    return sorted({name for slot in slots for name in slot.gpus if name})


def _canonical_type(gpu_type: str | None, slots: Sequence[Slot]) -> str | None:
    types = gpu_types(slots)
    if gpu_type is None or gpu_type in types:
        return gpu_type
    if same := [name for name in types if name.lower() == gpu_type.lower()]:
        return same[0]
    choices = ", ".join([*types, "any"])
    raise RefusalError(f'there is no GPU type "{gpu_type}". --gpu_type takes: {choices}.')


def _gpus(slot: Slot, wanted: JobOptions) -> int:
    return slot.gpus.get(wanted.gpu_type, 0) if wanted.gpu_type else sum(slot.gpus.values())


def _has_gpus(slot: Slot, wanted: JobOptions) -> bool:
    return _gpus(slot, wanted) >= max(wanted.gpus, bool(wanted.gpu_type))


def _fitting(slots: Sequence[Slot], wanted: JobOptions, excluded: Collection[str]) -> list[Slot]:
    kind = f"{wanted.gpu_type} node" if wanted.gpu_type else "node"
    fitting = [slot for slot in slots if _has_gpus(slot, replace(wanted, gpus=0))]
    if all(slot.node in excluded for slot in fitting):
        raise RefusalError(f"--exclude_nodes names every {kind}: {brief(s.node for s in fitting)}")
    fitting = [slot for slot in fitting if slot.node not in excluded]
    limits: list[tuple[str, int | None, Callable[[Slot], float], Callable[[int], str]]] = [
        ("n_gpus", wanted.gpus, lambda slot: _gpus(slot, wanted), str),
        ("n_threads", wanted.cpus, lambda slot: slot.cpus, str),
        ("mem_limit", wanted.mebibytes, lambda slot: slot.mebibytes, format_size),
        ("time_limit", wanted.minutes, lambda slot: slot.max_minutes, "{} minutes".format),
    ]
    for option, amount, offered, show in limits:
        most = max(map(offered, fitting))
        if amount and amount > most:
            raise RefusalError(
                f"no {kind} can meet --{option} {show(amount)}. The most is {show(int(most))}."
            )
        fitting = [slot for slot in fitting if offered(slot) >= (amount or 0)]
    if wanted.minutes != 0:
        return fitting
    if endless := [slot for slot in fitting if math.isinf(slot.max_minutes)]:
        return endless
    most = max(slot.max_minutes for slot in fitting)
    raise RefusalError(
        f"no {kind} can meet --time_limit 0, which is no limit. The most is {most} minutes."
    )
