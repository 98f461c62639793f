"""What a build must run on: the lowest hardware among the classes of an architecture."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace

from gpuprov.errors import InputError
from gpuprov.hardware.cpu import lowest_cpu, runs_on
from gpuprov.hardware.gpu import vendor_of
from gpuprov.hardware.target import Target
from gpuprov.hardware.toolkits import capability
from gpuprov.hardware.versions import version_key
from gpuprov.site import Software
from gpuprov.site.nodes import NodeClass

Observer = Callable[[Sequence[str]], Iterable[Target]]
"""The hardware of those among some nodes that answer."""

_LAST_CUDA_BEFORE_TURING = "12.9"


def class_target(spec: NodeClass, observer: Observer | None = None) -> Target:
    """What is declared; the rest is read from the nodes."""
    declared = spec.declared
    if observer is None or _is_complete(declared):
        return declared
    seen = lowest(observer(spec.nodes))
    if spec.gpu and not seen.gpus:
        seen = replace(seen, gpus=None)  # GPUs that are lost or hidden must not mean a CPU build
    return replace(seen, **{key: value for key, value in asdict(declared).items() if value})


def arch_target(
    site: Software, arch: str, observer: Observer | None = None, earlier: Target | None = None
) -> Target:
    """`earlier`, the target of the last lock, stands in for classes that cannot be asked."""
    classes = {name: class_target(spec, observer) for name, spec in site.archs[arch].items()}
    targets = list(classes.values())
    for name, target in classes.items():
        if not _is_complete(target) and earlier is None:
            raise InputError(
                f"{site.place('compute', name)}: the hardware of class {name} is not known, and "
                "its nodes do not tell it. Declare its cpu, glibc, gpu and driver."
            )
    if earlier and not all(map(_is_complete, targets)):
        targets.append(earlier)
    target = lowest(targets)
    place = site.place("compute", next(iter(classes)))
    if target.cpu is None:
        cpus = ", ".join(sorted({t.cpu for t in targets if t.cpu}))
        raise InputError(f"{place}: arch {arch} has CPUs that cannot run one build: {cpus}")
    if len(set(map(vendor_of, target.gpus or ()))) > 1:
        raise InputError(f"{place}: arch {arch} has both NVIDIA and AMD GPUs")
    return target


def lowest(targets: Iterable[Target]) -> Target:
    targets = list(targets)

    def oldest(versions: Iterable[str | None]) -> str | None:
        return min(filter(None, versions), key=version_key, default=None)

    gpu_lists = [target.gpus for target in targets if target.gpus is not None]
    return Target(
        cpu=lowest_cpu(target.cpu for target in targets if target.cpu),
        glibc=oldest(target.glibc for target in targets),
        gpus=tuple(sorted({gpu for gpus in gpu_lists for gpu in gpus})) if gpu_lists else None,
        driver=oldest(target.driver for target in targets),
        cuda=oldest(target.cuda for target in targets),
    )


def weaker(declared: Target, seen: Target) -> Target:
    """What a node can be relied on for, when it may be behind its class."""
    if seen.gpus and seen.gpu_vendor != declared.gpu_vendor:
        return replace(seen, cpu=declared.cpu)
    if not seen.gpus:  # lost or hidden, which is for the health checks to report
        seen = replace(seen, gpus=declared.gpus, driver=None, cuda=None)
    both = lowest([declared, seen])
    return replace(both, cpu=both.cpu or declared.cpu)


def usable_cuda(target: Target) -> str | None:
    """The newest CUDA for the solver. A driver may offer 13 on a card that 13 has dropped."""
    if target.gpu_vendor != "nvidia" or not target.cuda:
        return None
    if any(capability(gpu) < 75 for gpu in target.gpus or ()):
        return min(target.cuda, _LAST_CUDA_BEFORE_TURING, key=version_key)
    return target.cuda


def still_suits(solved_for: Target, target: Target) -> bool:
    """Whether a solution holds on today's hardware, as it does after a driver's upgrade."""

    def no_newer(old: str | None, new: str | None) -> bool:
        return not (old and new) or version_key(old) <= version_key(new)

    return (
        (not (solved_for.cpu and target.cpu) or runs_on(solved_for.cpu, target.cpu))
        and (target.gpus is None or solved_for.gpu_vendor == target.gpu_vendor)
        and no_newer(solved_for.glibc, target.glibc)
        and no_newer(usable_cuda(solved_for), usable_cuda(target))
    )


def is_same_hardware(solved_for: Target, target: Target) -> bool:
    """Whether what was proven then is proven for this target."""
    return (solved_for.gpus or ()) == (target.gpus or ()) and still_suits(solved_for, target)


def _is_complete(target: Target) -> bool:
    has_driver = target.gpu_vendor != "nvidia" or target.cuda is not None
    return bool(target.cpu and target.glibc and target.gpus is not None and has_driver)
