"""The counters and modes that nvidia-smi reports for each GPU."""

from collections.abc import Callable, Iterator

from gpuprov.findings import Finding, Outcome, Passed, Unchecked
from gpuprov.hardware.lookup import SHIPPED
from gpuprov.probe.gpus import Gpu
from gpuprov.probe.nvidia import Nvidia
from gpuprov.probe.nvidia_xml import Condition
from gpuprov.resources.gpus.health.verdicts import REPLACE, CannotTell, Fault, Verdict, outcomes

RESET = "Drain the node, then reset the GPU (`nvidia-smi -r`) or reboot."
_RETIRED_PAGES_LIMIT = 60  # NVIDIA's threshold for replacing a card.


def check_nvidia(node: str, nvidia: Nvidia) -> Iterator[Outcome]:
    yield _kernel_module(node, nvidia)
    # Hidden GPUs come last, and have no condition.
    gpus = list(zip(nvidia.gpus, nvidia.conditions, strict=False))
    for name, judge in _JUDGES.items():
        verdicts = [(gpu.bus, judge(gpu, condition)) for gpu, condition in gpus]
        yield from outcomes(node, f"nvidia.{name}", verdicts)


def _kernel_module(node: str, nvidia: Nvidia) -> Outcome:
    check, module = "nvidia.module", nvidia.kernel_module
    if not module:
        return Unchecked((node,), check, "/proc/driver/nvidia/version could not be read")
    if module == nvidia.driver:
        return Passed((node,), check)
    expected, actual = f"{nvidia.driver}, as the library", f"kernel module {module}"
    return Finding((node,), check, "error", expected, actual, "Reboot, or reload the modules.")


def _responsive(gpu: Gpu, now: Condition) -> Verdict:
    if now.failed_query:
        return Fault("error", f'nvidia-smi says "{now.failed_query}"', "an answer", RESET)
    if now.recovery:
        return Fault("error", f'the driver asks for recovery by "{now.recovery}"', "none", RESET)
    return "well"


def _ecc(gpu: Gpu, now: Condition) -> Verdict:
    if now.sram_worn_out:
        return Fault("error", "SRAM errors passed NVIDIA's threshold", "fewer", REPLACE)
    if now.uncorrected:
        actual = f"{now.uncorrected} uncorrected ECC errors since the driver was loaded"
        return Fault("error", actual, "0", f"{RESET} If they come back, replace it.")
    if now.uncorrected_ever:
        actual = f"{now.uncorrected_ever} uncorrected ECC errors in its life, none lately"
        return Fault("info", actual, "0", "Nothing now. Replace it if the count grows.")
    return None if now.uncorrected is None else "well"


def _remapped_rows(gpu: Gpu, now: Condition) -> Verdict:
    if now.remap_failed:
        return Fault("error", "a bad memory row could not be remapped", "no failure", REPLACE)
    if now.remap_pending:
        return Fault("error", "a bad memory row waits to be remapped", "none pending", RESET)
    if now.remapped_rows:
        actual = f"{now.remapped_rows} memory rows were remapped after uncorrected errors"
        return Fault("info", actual, "0", "Nothing now. Replace it if the count grows.")
    return None if now.remapped_rows is None else "well"


def _retired_pages(gpu: Gpu, now: Condition) -> Verdict:
    if (now.retired_pages or 0) >= _RETIRED_PAGES_LIMIT:
        actual = f"{now.retired_pages} retired memory pages"
        return Fault("error", actual, f"fewer than {_RETIRED_PAGES_LIMIT}", REPLACE)
    if now.retirement_pending:
        return Fault("error", "a bad memory page waits to be retired", "none pending", RESET)
    return None if now.retired_pages is None else "well"


def _pcie(gpu: Gpu, now: Condition) -> Verdict:
    if not now.link_width or not now.max_link_width:
        return None
    # The T4 is made for x8 slots too.
    expected = min(8, now.max_link_width) if gpu.is_model("T4", SHIPPED) else now.max_link_width
    if now.link_width >= expected:
        return "well"
    if now.idle:
        return CannotTell(f"idle, so its PCIe link may be at x{now.link_width} to save power")
    fix = "Unless its slot has only so many lanes, reseat the card and its riser."
    return Fault("warning", f"PCIe link width x{now.link_width}", f"x{now.max_link_width}", fix)


def _slowdown(gpu: Gpu, now: Condition) -> Verdict:
    if not now.slowdowns:
        return None if now.slowdowns is None else "well"
    if "hw_thermal_slowdown" in now.slowdowns:
        cause, fix = "heat", "Check the node's fans and airflow."
    elif "hw_power_brake_slowdown" in now.slowdowns:
        cause, fix = "the power brake", "Check the node's power supplies and cables."
    else:
        cause, fix = "heat or power", "Check the node's cooling and power supplies."
    return Fault("warning", f"hardware slowdown, for {cause}", "full speed", fix)


def _persistence(gpu: Gpu, now: Condition) -> Verdict:
    if now.persistence is False:
        fix = "Enable nvidia-persistenced, so that jobs need not wait for the driver to start."
        return Fault("info", "persistence mode is off", "on", fix)
    return "well" if now.persistence else None


def _mig(gpu: Gpu, now: Condition) -> Verdict:
    if now.mig_change_pending:
        return Fault("warning", "a change of MIG mode is pending", "none pending", RESET)
    if gpu.mig == ():
        fix = "Create instances (`nvidia-smi mig -cgi PROFILE -C`), or turn MIG off."
        return Fault("warning", "MIG is on with no instance to run a job", "an instance", fix)
    return "well" if gpu.mig else None


def _fabric(gpu: Gpu, now: Condition) -> Verdict:
    if now.fabric_state in (None, "Not Supported"):
        return None
    fix = "Start nvidia-fabricmanager, of exactly the driver's version, and read its log."
    if now.fabric_state != "Completed":
        return Fault("error", f'NVLink fabric state "{now.fabric_state}"', "Completed", fix)
    if now.fabric_status not in (None, "Success"):
        return Fault("error", f'NVLink fabric status "{now.fabric_status}"', "Success", fix)
    if now.fabric_bandwidth == "Degraded":
        fix = "Look for links that are down in nvidia-fabricmanager's log."
        return Fault("warning", "NVLink fabric bandwidth is degraded", "full", fix)
    return "well"


_JUDGES: dict[str, Callable[[Gpu, Condition], Verdict]] = {
    "responsive": _responsive,
    "ecc": _ecc,
    "remapped-rows": _remapped_rows,
    "retired-pages": _retired_pages,
    "pcie": _pcie,
    "slowdown": _slowdown,
    "persistence": _persistence,
    "mig": _mig,
    "fabric": _fabric,
}
