"""A node as Slurm offers it, against its class. A job that asks as the site file says must fit."""

from collections.abc import Iterator

from gpuprov.findings import Difference, Finding, Outcome, Passed, Severity
from gpuprov.probe.gpus import cards_among, devices_among
from gpuprov.probe.slurm import SlurmNode
from gpuprov.probe.state import NodeState
from gpuprov.resources.gpus.health.gres import NO_GRES, check_gres
from gpuprov.site import Site
from gpuprov.slurm.features import may_satisfy
from gpuprov.slurm.nodes import CLOUD_ADVICE


def check_slurm(
    site: Site, node: str, state: NodeState, slurm: SlurmNode | None
) -> Iterator[Outcome]:
    assert site.scheduler
    name = site.class_of[node]
    spec, by_feature = site.compute[name], site.scheduler.gpu_request == "feature"

    def compare(key: str, holds: bool, actual: str, wanted: str, severity: Severity) -> Outcome:
        if holds:
            return Passed((node,), f"slurm.{key}")
        what = "features" if key == "constraint" else key
        hint = f" {NO_GRES}" if key == "gres" and not actual else ""
        return Difference(
            *((node,), f"slurm.{key}", severity, wanted, actual or "none"),
            fix=f"Correct the node's {what} in Slurm's configuration, or the class.{hint}",
            subject=f"Slurm has {what}",
            wanted_by="scheduler.constraint" if key == "constraint" else f"class {name}",
        )

    if slurm is None:
        fix = f"Name the node as Slurm does, or add it to slurm.conf. {CLOUD_ADVICE}"
        yield Finding((node,), "slurm.node", "error", "a node of Slurm's", "unknown to Slurm", fix)
        return
    if partition := spec.partition or site.scheduler.partition:
        actual = ",".join(slurm.partitions)
        yield compare("partition", partition in slurm.partitions, actual, partition, "error")

    if constraint := site.scheduler.constraint:
        holds, actual = may_satisfy(constraint, slurm.features), ",".join(slurm.features)
        yield compare("constraint", holds, actual, constraint, "error")
    if not site.has_gres:
        return

    gpu_type, count = (spec.gpu.type, spec.gpu.count) if spec.gpu else (None, None)
    if gpu_type and (by_feature or any(word.startswith("gpu=") for word in slurm.features)):
        feature, actual = f"gpu={gpu_type}", ",".join(slurm.features)
        severity: Severity = "error" if by_feature else "warning"
        yield compare("features", feature in slurm.features, actual, feature, severity)

    if not count:
        yield from check_gres(node, state, slurm)
    # MIG devices have types of their own.
    typed = gpu_type if not by_feature and all(gpu.mig is None for gpu in state.gpus) else None
    if count or typed:
        offered = sum(gres.count for gres in slurm.gpus if typed in (None, gres.type))
        holds = offered in _countings(count, state) if count else offered > 0
        wanted = _gres(typed, count)
        yield compare("gres", holds, describe_gres(slurm), wanted, "error")


def describe_gres(slurm: SlurmNode) -> str:
    return ",".join(_gres(gres.type, gres.count) for gres in slurm.gpus)


def _gres(gpu_type: str | None, count: int | None) -> str:
    return ":".join(str(word) for word in ("gpu", gpu_type, count) if word is not None)


def _countings(count: int, state: NodeState) -> set[int]:
    """Slurm may count the MIG devices or the partitions of the declared cards."""
    gpus = state.stack().gpus
    return {count, devices_among(gpus)} if cards_among(gpus) == count else {count}
