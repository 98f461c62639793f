"""`nvidia-smi -q -x`, whose format is stable since driver 384."""

from dataclasses import dataclass
from xml.etree.ElementTree import Element

from gpuprov.hardware.lookup import HardwareTables
from gpuprov.node.nvidia_log import clock_reasons, value
from gpuprov.probe.gpus import Gpu, pci_address
from gpuprov.probe.parts import number, search

FAILED_QUERIES = ("GPU is lost", "GPU requires reset", "ERR!")
# The generations that have only one compute capability.
_GENERATIONS = {"Volta": "sm_70", "Turing": "sm_75", "Ada Lovelace": "sm_89", "Hopper": "sm_90"}


@dataclass(frozen=True)
class Condition:
    """The health counters of one GPU. None stands for what the card does not report."""

    bus: str | None
    failed_query: str | None
    """What nvidia-smi printed in place of a value, such as `GPU requires reset`."""
    recovery: str | None
    uncorrected: int | None
    """ECC errors since the driver was loaded."""
    uncorrected_ever: int | None
    sram_worn_out: bool
    remapped_rows: int | None
    remap_pending: bool
    remap_failed: bool
    retired_pages: int | None
    retirement_pending: bool
    link_width: int | None
    max_link_width: int | None
    idle: bool
    slowdowns: tuple[str, ...] | None
    persistence: bool | None
    mig_change_pending: bool
    fabric_state: str | None
    fabric_status: str | None
    fabric_bandwidth: str | None


def read_gpu(gpu: Element, capability: str | None, tables: HardwareTables) -> Gpu:
    device_id = search(r"\A(\w{4})10de", (value(gpu, "pci/pci_device_id") or "").lower())
    model, arch = tables.identify("nvidia", device_id, value(gpu, "product_name"))
    generation = _GENERATIONS.get(value(gpu, "product_architecture") or "")
    slices = gpu.iterfind("mig_devices/mig_device/fb_memory_usage/total")
    mig_on = value(gpu, "mig_mode/current_mig") == "Enabled"
    return Gpu(
        "nvidia",
        model,
        arch=f"sm_{capability.replace('.', '')}" if capability else arch or generation,
        memory_mib=number(value(gpu, "fb_memory_usage/total")),
        bus=pci_address(gpu.get("id")),
        device_id=device_id,
        vbios=value(gpu, "vbios_version"),
        mig=tuple(number(size.text) or 0 for size in slices) if mig_on else None,
    )


def read_condition(gpu: Element) -> Condition:
    def yes(*paths: str) -> bool:
        return value(gpu, *paths) == "Yes"

    reasons = clock_reasons(gpu)
    slowdowns = tuple(name for name, on in reasons.items() if on and name.startswith("hw_"))
    texts = (text.strip(" []\t\n") for text in gpu.itertext())
    action = value(gpu, "gpu_recovery_action")
    reset = any(status.text == "Yes" for status in gpu.iterfind("gpu_reset_status/*"))
    persistence = value(gpu, "persistence_mode")
    return Condition(
        bus=pci_address(gpu.get("id")),
        failed_query=next((text for text in texts if text in FAILED_QUERIES), None),
        recovery=action if action not in (None, "None") else "Reset" if reset else None,
        uncorrected=_uncorrected(gpu, "volatile"),
        uncorrected_ever=_uncorrected(gpu, "aggregate"),
        sram_worn_out=yes("ecc_errors/aggregate/sram_threshold_exceeded"),
        remapped_rows=number(value(gpu, "remapped_rows/remapped_row_unc")),
        remap_pending=yes("remapped_rows/remapped_row_pending"),
        remap_failed=yes("remapped_rows/remapped_row_failure"),
        retired_pages=_total(gpu.findall("retired_pages/*/retired_count")),
        retirement_pending=yes("retired_pages/pending_retirement")
        or yes("retired_pages/pending_blacklist"),
        link_width=number(value(gpu, "pci/*/link_widths/current_link_width")),
        max_link_width=number(value(gpu, "pci/*/link_widths/max_link_width")),
        idle=reasons.get("gpu_idle", False)
        or (number(search(r"P(\d+)", value(gpu, "performance_state") or "")) or 0) > 2,
        slowdowns=slowdowns if reasons else None,
        persistence=persistence == "Enabled" if persistence else None,
        mig_change_pending=value(gpu, "mig_mode/pending_mig")
        not in (None, value(gpu, "mig_mode/current_mig")),
        fabric_state=value(gpu, "fabric/state"),
        fabric_status=value(gpu, "fabric/status"),
        fabric_bandwidth=value(gpu, "fabric/health/bandwidth"),
    )


def _uncorrected(gpu: Element, period: str) -> int | None:
    counters = gpu.findall(f"ecc_errors/{period}/double_bit/total")
    since_ampere = [c for c in gpu.iterfind(f"ecc_errors/{period}/*") if "uncorrectable" in c.tag]
    return _total(counters + since_ampere)


def _total(counters: list[Element]) -> int | None:
    counts = [count for counter in counters if (count := number(counter.text)) is not None]
    return sum(counts) if counts else None
