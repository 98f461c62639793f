"""Where a job may land, and the options that send it there. Nothing here contacts Slurm."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from gpuprov.node.commands import RefusalError
from gpuprov.node.commands.resources import Resources
from gpuprov.node.commands.settings import Scheduler
from gpuprov.node.commands.slurm import Slot


@dataclass(frozen=True)
class Placement:
    slots: list[Slot]
    options: list[str]
    notes: list[str]


def place(
    scheduler: Scheduler,
    slots: Sequence[Slot],
    listed: Collection[str],
    wanted: Resources,
    excluded: Collection[str] = (),
) -> Placement:
    """`listed` are the site's nodes. Others have no proven env, so the job is kept off them."""
    known = [slot for slot in slots if slot.node in listed]
    if not known:
        raise RefusalError("Slurm offers none of the site's nodes to you. Ask the admin.")
    wanted = replace(wanted, gpu_type=_spelling(wanted.gpu_type, known))
    fitting = _fitting(known, wanted, excluded)
    partitions = list(dict.fromkeys(slot.partition for slot in fitting))
    # Without GPUs, nothing in the request names the type.
    asked = wanted if wanted.gpus else replace(wanted, gpu_type=None)
    strays = {s.node for s in slots if s.partition in partitions and _has_gpus(s, asked)}
    strays -= {slot.node for slot in known if _has_gpus(slot, wanted)} | set(excluded)
    notes = []
    if unlisted := sorted(strays - set(listed)):
        notes.append(f"left out, as the site file does not list them: {some(unlisted)}")
    if all(slot.is_down for slot in fitting):
        notes.append(f"the job will wait: {some([s.node for s in fitting])} cannot take jobs now")
    values = {
        "account": scheduler.account,
        "partition": ",".join(partitions),
        "qos": wanted.qos,
        "nodes": 1,
        "ntasks": 1,
        "cpus-per-task": wanted.cpus,
        "mem": None if wanted.mebibytes is None else _size(wanted.mebibytes),
        "time": wanted.minutes,
        **_gpu_options(scheduler, wanted),
        "exclude": ",".join([*excluded, *sorted(strays)]) or None,
    }
    options = [f"--{name}={value}" for name, value in values.items() if value is not None]
    return Placement(fitting, options, notes)


def some(names: Sequence[str]) -> str:
    unique = list(dict.fromkeys(names))
    return ",".join(unique[:12]) + (f" and {len(unique) - 12} more" if unique[12:] else "")


def gpu_types(slots: Sequence[Slot]) -> list[str]:
    return sorted({name for slot in slots for name in slot.gpus if name})


def _spelling(gpu_type: str | None, slots: Sequence[Slot]) -> str | None:
    types = gpu_types(slots)
    if gpu_type is None or gpu_type in types:
        return gpu_type
    if same := [name for name in types if name.lower() == gpu_type.lower()]:
        return same[0]
    choices = ", ".join([*types, "any"])
    raise RefusalError(f'there is no GPU type "{gpu_type}". --gpu_type takes: {choices}.')


def _gpus(slot: Slot, wanted: Resources) -> int:
    return slot.gpus.get(wanted.gpu_type, 0) if wanted.gpu_type else sum(slot.gpus.values())


def _has_gpus(slot: Slot, wanted: Resources) -> bool:
    return _gpus(slot, wanted) >= max(wanted.gpus, bool(wanted.gpu_type))


def _fitting(slots: Sequence[Slot], wanted: Resources, excluded: Collection[str]) -> list[Slot]:
    kind = f"{wanted.gpu_type} node" if wanted.gpu_type else "node"
    fitting = [slot for slot in slots if _has_gpus(slot, replace(wanted, gpus=0))]
    if all(slot.node in excluded for slot in fitting):
        raise RefusalError(f"--exclude_nodes names every {kind}: {some([s.node for s in fitting])}")
    fitting = [slot for slot in fitting if slot.node not in excluded]
    limits: list[tuple[str, int | None, Callable[[Slot], float], Callable[[int], str]]] = [
        ("n_gpus", wanted.gpus, lambda slot: _gpus(slot, wanted), str),
        ("n_threads", wanted.cpus, lambda slot: slot.cpus, str),
        ("mem_limit", wanted.mebibytes, lambda slot: slot.mebibytes, _size),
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


def _gpu_options(scheduler: Scheduler, wanted: Resources) -> dict[str, str | None]:
    count, name = wanted.gpus, wanted.gpu_type
    typed = f"{name}:{count}" if name else str(count)
    if not count:
        return {}
    if scheduler.gpu_request == "feature":
        return {"gres": f"gpu:{count}", "constraint": name and f"gpu={name}"}
    return {"gres": f"gpu:{typed}"} if scheduler.gpu_request == "gres" else {"gpus-per-node": typed}


def _size(mebibytes: int) -> str:
    return f"{mebibytes}M" if mebibytes % 1024 else f"{mebibytes // 1024}G"
