"""What only a health check asks: the kernel's log, NVLink, and AMD's memory error counters."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from gpuprov.probe.frame import Reading
from gpuprov.probe.gpus import pci_address
from gpuprov.probe.parts import Parts, fields, number, search, section_of_parts

# Apart, because the log matters most when nvidia-smi hangs.
KERNEL_LOG = section_of_parts("kernel-log", sysroot="")
GPU_HEALTH = section_of_parts("gpu-health", sysroot="")

_OFF_THE_BUS = 79


@dataclass(frozen=True)
class Xid:
    code: int
    bus: str | None
    age_seconds: int | None


@dataclass(frozen=True)
class Links:
    index: int
    model: str
    active: int


@dataclass
class AmdMemory:
    uncorrected: int | None = None
    bad_pages: Counter[str] | None = None
    """By amdgpu's flag: R reserved, P pending, F could not be reserved."""


def parse_xids(reading: Reading) -> tuple[Xid, ...] | None:
    """Oldest first. None where the log cannot be read."""
    if reading.status != "ok":
        return None
    parts = Parts(reading)
    uptime = number(parts.file("/uptime"))
    xids = []
    for line in parts["log"].splitlines():
        code = number(search(r"NVRM: Xid \([^)]*\): (\d+)", line))
        if code is None and "fallen off the bus" in line:
            code = _OFF_THE_BUS
        if code is not None:
            logged = number(search(r"^\[\s*(\d+)\.\d+\]", line))
            age = None if logged is None or uptime is None else uptime - logged
            xids.append(Xid(code, pci_address(line.partition("NVRM")[2]), age))
    return tuple(xids)


def parse_links(reading: Reading) -> tuple[Links, ...] | None:
    """Each GPU's NVLinks. None where nvidia-smi did not answer."""
    parts = Parts(reading)
    not_supported = 3
    if parts.exit_code("nvlink") not in (0, not_supported):
        return None
    pieces = re.split(r"(?am)^GPU (\d{1,4}): (.*?) \(UUID.*$", parts["nvlink"])[1:]
    return tuple(
        Links(int(index), model, text.count("GB/s"))
        for index, model, text in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True)
    )


def parse_amd_memory(reading: Reading) -> dict[str | None, AmdMemory]:
    """By PCI address. A card without ECC has no counters."""
    cards: defaultdict[str | None, AmdMemory] = defaultdict(AmdMemory)
    for path, text in Parts(reading).items():
        bus = pci_address(path.rpartition("/amdgpu/")[2])
        if path.endswith("_err_count") and (count := number(fields(text).get("ue"))) is not None:
            cards[bus].uncorrected = (cards[bus].uncorrected or 0) + count
        elif path.endswith("/gpu_vram_bad_pages"):
            cards[bus].bad_pages = Counter(re.findall(r"(?m): ([RPF])$", text))
    return dict(cards)
