"""A /proc/cpuinfo in which archspec finds a given CPU."""

from functools import cache

from archspec.cpu import TARGETS
from archspec.cpu.schema import TARGETS_JSON


@cache
def cpuinfo(cpu: str) -> str:
    target = TARGETS[cpu]
    lineage = [target, *target.ancestors]
    features = set().union(*(each.features for each in lineage))
    if target.family.name == "aarch64":
        codes = {name: code for code, name in TARGETS_JSON["conversions"]["arm_vendors"].items()}
        fields = {
            "Features": " ".join(sorted(features)),
            "CPU implementer": codes.get(target.vendor, "0x00"),
            "CPU architecture": "8",
            "CPU part": target.cpu_part or "0x000",
        }
    else:
        fields = {
            "vendor_id": target.vendor,
            "model name": f"Stand-in {cpu} processor",
            "physical id": "0",
            # The kernel's word for SSE3 is pni.
            "flags": " ".join(sorted(features | {"pni"} if "sse3" in features else features)),
        }
    body = "".join(f"{key}\t: {value}\n" for key, value in fields.items())
    return "".join(f"processor\t: {number}\n{body}\n" for number in range(2))
