"""AMD GPUs: access, the driver against ROCm, and memory errors."""

from collections.abc import Iterator

from gpuprov.findings import Finding, Outcome, Passed, Unchecked
from gpuprov.hardware.lookup import HardwareTables
from gpuprov.probe.amd import Amd
from gpuprov.probe.frame import Reading
from gpuprov.resources.gpus.health.probe import AmdMemory, parse_amd_memory
from gpuprov.resources.gpus.health.verdicts import REPLACE, CannotTell, Fault, Verdict, outcomes

_WITH_ECC = {"gfx908", "gfx90a", "gfx942", "gfx950"}
_RESET = "Drain the node, then reset the GPU (`amd-smi reset -G`) or reboot."


def check_amd(node: str, amd: Amd, reading: Reading, tables: HardwareTables) -> Iterator[Outcome]:
    """For a driver that works. A closed /dev/kfd is reported as a broken driver."""
    if amd.kfd_open:
        yield Passed((node,), "amd.kfd")
    else:
        yield Unchecked((node,), "amd.kfd", "neither the kernel nor rocminfo told of /dev/kfd")
    if amd.rocm:
        yield _rocm(node, amd.driver or "", amd.rocm, tables)

    counters = parse_amd_memory(reading)
    cards = {gpu.bus: gpu for gpu in amd.gpus}
    for name, judge in (("ecc", _ecc), ("bad-pages", _bad_pages)):
        verdicts: list[tuple[str | None, Verdict]] = []
        for bus, gpu in cards.items():
            verdict = judge(counters.get(bus, AmdMemory()))
            if not verdict and (gpu.arch in _WITH_ECC or reading.status != "ok"):
                verdict = CannotTell("amdgpu's error counters could not be read")
            verdicts.append((bus, verdict))
        yield from outcomes(node, f"amd.{name}", verdicts)


def _rocm(node: str, driver: str, rocm: str, tables: HardwareTables) -> Outcome:
    check, suits = "amd.rocm", tables.driver_suits_rocm(driver, rocm)
    if not (supported := tables.rocm_range(driver)):
        module = f"amdgpu {driver}" if driver else "the kernel's own amdgpu"
        return Unchecked((node,), check, f"it is not known which ROCm suits {module}")
    if suits is None:
        return Unchecked((node,), check, f"ROCm {rocm} is newer than the table")
    if suits:
        return Passed((node,), check)
    oldest, newest = supported
    expected, actual = f"ROCm {oldest} to {newest}", f"ROCm {rocm} on amdgpu {driver}"
    fix = f"AMD does not support this pair. Install the amdgpu driver of ROCm {rocm}."
    return Finding((node,), check, "warning", expected, actual, fix)


def _ecc(memory: AmdMemory) -> Verdict:
    if memory.uncorrected:
        fix = f"{_RESET} If they come back, replace it."
        return Fault("error", f"{memory.uncorrected} uncorrected ECC errors", "0", fix)
    return None if memory.uncorrected is None else "well"


def _bad_pages(memory: AmdMemory) -> Verdict:
    pages = memory.bad_pages
    if pages is None:
        return None
    if pages["F"]:
        return Fault("error", f"{pages['F']} bad memory pages could not be retired", "0", REPLACE)
    if pages["P"]:
        return Fault("error", f"{pages['P']} bad memory pages wait to be retired", "0", _RESET)
    if pages["R"]:
        fix = "Nothing now. Replace it if the count grows."
        return Fault("info", f"{pages['R']} retired memory pages", "0", fix)
    return "well"
