"""Another machine's CPU, by the name that archspec would detect on that machine."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from archspec.cpu import TARGETS
from archspec.cpu.schema import TARGETS_JSON

from gpuprov.probe.parts import Parts, fields, number, search


@dataclass(frozen=True)
class Cpu:
    microarch: str | None
    model: str | None
    machine: str | None
    """As `uname -m` has it."""


def parse_cpu(system: Parts) -> Cpu:
    info = fields(system["cpuinfo"])
    machine = search(r"^\S+ \S+ (\w+)$", system["uname"])
    return Cpu(_microarch(info, machine), info.get("model name") or info.get("cpu"), machine)


def _microarch(info: dict[str, str], machine: str | None) -> str | None:
    if "flags" in info:
        return _best("x86_64", info.get("vendor_id", ""), info["flags"])
    if "Features" in info:
        vendor = TARGETS_JSON["conversions"]["arm_vendors"].get(info.get("CPU implementer"), "")
        return _best("aarch64", vendor, info["Features"], info.get("CPU part", ""))
    if generation := number(search(r"POWER(\d+)", info.get("cpu", ""))):
        name = f"power{generation}{'le' if machine == 'ppc64le' else ''}"
        if name in TARGETS:
            return name
    return machine if info and machine in TARGETS else None


@cache
def _best(family: str, vendor: str, flags: str, part: str = "") -> str:
    """archspec's own detection reads only the machine that it runs on."""
    features = set(flags.split())
    if "ssse3" in features:
        features.add("sse3")  # Linux lists it under another name.
    fitting = [
        target
        for target in TARGETS.values()
        if target.family.name == family
        and target.vendor in (vendor, "generic")
        and target.features <= features
        # The features do not tell which version of the Arm architecture a CPU has.
        and not (family == "aarch64" and target.vendor == "generic" and target.parents)
    ]
    level = max((target for target in fitting if target.vendor == "generic"), key=_depth)
    same_part = [target for target in fitting if part and target.cpu_part == part]
    above_level = (target for target in same_part or fitting if target > level)
    return str(max(above_level, key=_depth, default=level).name)


def _depth(target: Any) -> tuple[int, int]:
    return len(target.ancestors), len(target.features)
