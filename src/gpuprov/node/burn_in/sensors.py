"""Each GPU's clock, temperature and power, and whether anybody else uses it."""

from __future__ import annotations

import re
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element

from gpuprov.node.gpu_use import amd_is_quiet, is_quiet
from gpuprov.node.nvidia_log import clock_reasons, split_log, value

IN_USE = "another process uses it"

_SECONDS = 30
_SETTLE_SECONDS = 2
_EMPTY_MIB = 64
# Not the power cap, which a healthy GPU reaches under load.
_THROTTLING = (
    "hw_slowdown",
    "hw_thermal_slowdown",
    "hw_power_brake_slowdown",
    "sw_thermal_slowdown",
)


@dataclass(frozen=True)
class Sample:
    is_quiet: bool
    clock: float | None
    temperature: float | None
    power: float | None
    processes: int = 0
    """Those that compute. A desktop does not count."""
    has_mig: bool = False
    throttling: tuple[str, ...] = ()

    @property
    def is_in_use(self) -> bool:
        return bool(self.processes) or not self.is_quiet


def sample(vendor: str) -> dict[str, Sample]:
    """By PCI address. Empty if the driver does not answer."""
    if vendor == "amd":
        return amd_samples(Path("/sys/bus/pci/drivers/amdgpu"))
    try:
        done = subprocess.run(["nvidia-smi", "-q", "-x"], capture_output=True, timeout=_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return {}
    return nvidia_samples(done.stdout.decode(errors="replace"))


def settled(vendor: str) -> dict[str, Sample]:
    """Utilisation lags behind work that has just ended."""
    deadline = time.monotonic() + _SETTLE_SECONDS
    while True:
        now = sample(vendor)
        if all(s.is_quiet or s.processes for s in now.values()) or time.monotonic() > deadline:
            return now
        time.sleep(0.5)


def nvidia_samples(text: str) -> dict[str, Sample]:
    log = split_log(text)[0]
    gpus = [] if log is None else log.findall("gpu")
    return {gpu.get("id", "").lower()[-len("0000:3b:00.0") :]: _nvidia(gpu) for gpu in gpus}


def amd_samples(driver: Path) -> dict[str, Sample]:
    def sensor(card: Path, scale: float, *names: str) -> float | None:
        for path in (path for name in names for path in card.glob(f"hwmon/*/{name}")):
            try:
                return int(path.read_text()) / scale
            except (OSError, ValueError):
                continue
        return None

    return {
        card.name: Sample(
            amd_is_quiet(card),
            clock=sensor(card, 1e6, "freq1_input"),
            temperature=sensor(card, 1e3, "temp2_input", "temp1_input"),  # junction, or edge
            power=sensor(card, 1e6, "power1_average", "power1_input"),
        )
        for card in driver.glob("*:*")
    }


def _nvidia(gpu: Element) -> Sample:
    def number(*paths: str) -> float | None:
        digits = re.match(r"[0-9]+(\.[0-9]+)?", value(gpu, *paths) or "")
        return float(digits[0]) if digits else None

    # A GPU that shares the host's memory reports none of its own.
    used, total = number("fb_memory_usage/used") or 0, number("fb_memory_usage/total") or 0
    # With no program on it, a GPU is busy only while the driver starts and scrubs its memory.
    percent = (number("utilization/gpu_util") or 0) if used > _EMPTY_MIB else 0
    readings = ("gpu_power_readings", "power_readings")
    kinds = (kind.text or "" for kind in gpu.iterfind("processes/process_info/type"))
    reasons = clock_reasons(gpu)
    return Sample(
        is_quiet(used, total, percent),
        clock=number("clocks/sm_clock"),
        temperature=number("temperature/gpu_temp"),
        power=number(*(f"{r}/{k}power_draw" for r in readings for k in ("instant_", ""))),
        processes=sum("C" in kind for kind in kinds),
        has_mig=value(gpu, "mig_mode/current_mig") == "Enabled",
        throttling=tuple(name for name in _THROTTLING if reasons.get(name)),
    )
