"""Names for classes and architectures, in the words that admins use."""

import itertools
import re
from collections.abc import Iterable

from gpuprov.hardware.cpu import known_cpus
from gpuprov.site.nodes import Gpu

_SERVER_NAMES = {
    "zen": "naples",
    "zen2": "rome",
    "zen3": "milan",
    "zen4": "genoa",
    "zen5": "turin",
    "skylake_avx512": "skylake",
}
_BRANDS = re.compile(r"(?i)\b(nvidia|geforce|tesla|quadro|amd|radeon|instinct|[rg]tx|rx)\b")


def cpu_word(cpu: str, model: str | None = None) -> str:
    """`rome` for zen2, unless it is a desktop CPU."""
    names = {} if "Ryzen" in (model or "") else _SERVER_NAMES
    return names.get(cpu, cpu).replace("_", "-")


def cpu_among(features: Iterable[str]) -> str | None:
    """The CPU that a node's features in Slurm name, if they name just one."""
    cpus = {cpu: cpu for cpu in known_cpus()} | {word: cpu for cpu, word in _SERVER_NAMES.items()}
    words = (feature.lower().rpartition("=")[2] for feature in features)
    named = {cpus[word] for word in words if word in cpus}
    return named.pop() if len(named) == 1 else None


def gpu_word(gpu: Gpu) -> str:
    """`2080Ti` for an RTX 2080 Ti."""
    name = _BRANDS.sub("", gpu.model or gpu.type or gpu.arch or "")
    return re.sub(r"[^A-Za-z0-9]", "", name) or "gpu"


def claim(choices: list[str], taken: set[str]) -> str:
    """Take the first choice that is free, or else the last with a number added."""
    numbered = (f"{choices[-1]}-{number}" for number in itertools.count(2))
    name = next(name for name in itertools.chain(choices, numbered) if name not in taken)
    taken.add(name)
    return name
