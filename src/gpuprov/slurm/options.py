"""The one place that builds the options of sbatch and srun."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Self

from gpuprov.slurm import SlurmError, features, hostlist
from gpuprov.slurm.nodes import SlurmNode
from gpuprov.slurm.units import format_size

GpuRequest = Literal["gres", "feature", "gpus-per-node", "none"]

MEMORY_OPTIONS = ("mem", "mem-per-cpu", "mem-per-gpu")
_REPLACES = {
    "cpus-per-gpu": ["cpus-per-task"],
    "mem-per-cpu": ["mem"],
    "mem-per-gpu": ["mem"],
    "ntasks": ["ntasks-per-node"],
    "ntasks-per-gpu": ["ntasks", "ntasks-per-node"],
}


@dataclass(frozen=True)
class JobOptions:
    """What a job asks for. What is not set is left to Slurm."""

    name: str | None = None
    account: str | None = None
    partitions: Sequence[str] = ()
    qos: str | None = None
    cluster: str | None = None
    reservation: str | None = None
    constraint: str | None = None
    """The site's. One among `others` must hold as well."""
    nodes: int | None = 1
    tasks_per_node: int | None = None
    """One, unless it is set."""
    cpus: int | None = None
    """For each task."""
    mebibytes: int | None = None
    request_memory: bool = True
    minutes: int | None = None
    min_minutes: int | None = None
    gpus: int = 0
    """On each node."""
    gpu_type: str | None = None
    """Or several, with commas. A gres cannot name several: the other nodes must be excluded."""
    gpu_request: GpuRequest = "gres"
    node: str | None = None
    exclude: Sequence[str] = ()
    wait_seconds: int | None = None
    exclusive: bool = False
    others: Mapping[str, str | None] = field(default_factory=dict)
    """Any more of sbatch's options, by long name. They take the place of those they contradict."""

    @property
    def gpu_types(self) -> list[str]:
        return self.gpu_type.split(",") if self.gpu_type else []

    @property
    def all_constraints(self) -> str | None:
        by_feature = self.gpus and self.gpu_request == "feature"
        any_type = "|".join(f"gpu={name}" for name in self.gpu_types) if by_feature else None
        return features.all_of(self.others.get("constraint"), self.constraint, any_type)

    def arguments(self) -> list[str]:
        values: dict[str, object] = {
            "job-name": self.name,
            "account": self.account,
            "partition": ",".join(self.partitions) or None,
            "qos": self.qos,
            "clusters": self.cluster,
            "reservation": self.reservation,
            "nodes": self.nodes,
            "ntasks": self.nodes and self.nodes * (self.tasks_per_node or 1),
            "ntasks-per-node": self.tasks_per_node,
            "cpus-per-task": self.cpus,
            "mem": None if self.mebibytes is None else format_size(self.mebibytes),
            "time": self.minutes,
            "time-min": self.min_minutes,
            **(gpu_values := self._gpu_values()),
            "constraint": self.all_constraints,
            "nodelist": self.node,
            "exclude": ",".join(self.exclude) or None,
            "immediate": self.wait_seconds,
        }
        unwanted = () if self.request_memory else MEMORY_OPTIONS
        values |= dict.fromkeys(unwanted)
        merged = {*gpu_values, "constraint", *unwanted}
        others = {name: value for name, value in self.others.items() if name not in merged}
        for name in others:
            values |= dict.fromkeys([name, *_REPLACES.get(name, ())])
        options = [f"--{name}={value}" for name, value in values.items() if value is not None]
        options += [f"--{k}" if value is None else f"--{k}={value}" for k, value in others.items()]
        # Where Slurm hands out no GPUs, only a whole node keeps other jobs off them.
        needs_node = self.gpus and self.gpu_request == "none"
        is_exclusive = self.exclusive or (
            needs_node and not {"exclusive", "oversubscribe"} & {*others}
        )
        return [*options, "--exclusive"] if is_exclusive else options

    def on_any_of(self, nodes: Sequence[SlurmNode], cluster: Iterable[SlurmNode] = ()) -> Self:
        """Fits the partitions and memory to `nodes`, and excludes the rest of `cluster`.

        Other partitions' nodes too, since a site's plugin may move the job there.
        """
        theirs = list(dict.fromkeys(name for node in nodes for name in node.partitions))
        partitions = [name for name in self.partitions if name in theirs] or theirs
        memory = min([self.mebibytes or 0, *(n.memory_mib for n in nodes if n.memory_mib)])
        job = replace(self, partitions=partitions, mebibytes=memory or None)
        if len(nodes) == 1:
            return replace(job, node=nodes[0].name)
        # --nodelist would mean all of several nodes, not any of them.
        others = {node.name for node in cluster} - {node.name for node in nodes}
        return replace(job, exclude=hostlist.ranges(others))

    def on_all_of(self, nodes: Sequence[SlurmNode]) -> Self:
        """One task on each of these nodes, with the whole node to itself."""
        return replace(
            self.on_any_of(nodes),
            nodes=len(nodes),
            node=",".join(node.name for node in nodes),
            exclusive=True,
            # Even in an exclusive job, a task is confined to the CPUs and memory that it asks for.
            cpus=min((node.cpus or 1) - node.reserved_cpus for node in nodes),
            mebibytes=0,
            gpus=min(node.gpu_count for node in nodes),
            gpu_type=None,
        )

    def _gpu_values(self) -> dict[str, str | None]:
        """With the other gres, since sbatch takes each option once."""
        if self.gpu_request == "none":
            return {"gpus-per-task": None}
        if not self.gpus:
            return {}
        types, by_feature = self.gpu_types, self.gpu_request == "feature"
        prefix = f"{types[0]}:" if len(types) == 1 and not by_feature else ""
        values = {"gres": self.others.get("gres")}
        if per_task := self.others.get("gpus-per-task"):
            values["gpus-per-task"] = f"{prefix}{per_task}"
            # This is the default, but Slurm 22.05 binds no GPU if it has to derive it from a type.
            values["gpu-bind"] = self.others.get("gpu-bind") or f"per_task:{per_task}"
        elif self.gpu_request == "gpus-per-node":
            values["gpus-per-node"] = f"{prefix}{self.gpus}"
        else:
            values["gres"] = ",".join(filter(None, [f"gpu:{prefix}{self.gpus}", values["gres"]]))
        return values


def log_option(option: str, folder: Path, pattern: str) -> str:
    return f"--{option}={log_pattern(folder, pattern)}"


def log_pattern(folder: Path, pattern: str) -> str:
    if re.search(r"[\\\n\r]", str(folder)):
        raise SlurmError(f"Slurm cannot write logs to {str(folder)!r}. Use a plainer folder.", 2)
    return f"{str(folder).replace('%', '%%')}/{pattern}"


def directives(options: Sequence[str]) -> list[str]:
    """The options as the #SBATCH lines of a script."""

    def quoted(option: str) -> str:
        name, equals, value = option.partition("=")
        if re.fullmatch(r"[\w.,:=+@/%\[\]-]*", value):
            return option
        return name + equals + '"' + re.sub(r'["\\]', r"\\\g<0>", value) + '"'

    return [f"#SBATCH {quoted(option)}" for option in options]
