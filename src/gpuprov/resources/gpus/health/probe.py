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
_SXID = re.compile(
    r": SXid \(([^)]*)\): (\d{1,9}), "
    r"(?:(Fatal|Non-fatal|Correctable),? )?(?:Link \d+ )?(.*?)(?: \(First\))?\s*$",
    re.ASCII,
)


@dataclass(frozen=True)
class Xid:
    code: int
    bus: str | None
    logged: float | None
    """The line's timestamp, in seconds since the node booted."""
    age_seconds: float | None
    on_switch: bool = False
    """An SXid, which an NVSwitch's driver logs."""
    rating: str | None = None
    """`fatal`, `non-fatal` or `correctable`, where the line says so."""
    description: str = ""
    """An SXid's own words, without the link's number."""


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
    # Only the first line of a message has a timestamp, and the rest are indented.
    messages = re.sub(r"\n +(?=NVRM: fallen off)", " ", parts["log"]).splitlines()
    return tuple(filter(None, (_xid(line, uptime) for line in messages)))


def _xid(line: str, uptime: int | None) -> Xid | None:
    stamp = search(r"^\[\s*(\d{1,12}\.\d{1,9})\]", line)
    logged = float(stamp) if stamp else None
    age = None if logged is None or uptime is None else uptime - logged
    code = number(search(r"NVRM: Xid \([^)]*\): (\d+)", line))
    if code is None and (sxid := _SXID.search(line)):
        bus, digits, rating, description = sxid.groups()
        rating = rating and rating.lower()
        return Xid(int(digits), pci_address(bus), logged, age, True, rating, description)
    if code is None and "fallen off the bus" in line:
        code = _OFF_THE_BUS
    if code is None:
        return None
    # The last match counts, since the name of the user's process comes before it.
    word = search(r".*\b(Fatal|Nonfatal)\s+XC\d", line)
    rating = word and ("fatal" if word == "Fatal" else "non-fatal")
    return Xid(code, pci_address(line.partition("NVRM")[2]), logged, age, rating=rating)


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
