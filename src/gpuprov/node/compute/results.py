"""What the probes answered, and which answers count against an env. For builds and verify alike."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from .harness import EXIT_STATUS
from .selection import DRIVERS, FRAMEWORKS, TORCH_ADD_ONS, TORCH_PARTS


@dataclass(frozen=True)
class ProbeResult:
    probe: str
    status: str
    """passed; failed; skipped; or unavailable, where it found nothing to compute with."""
    detail: str
    required: bool = True
    """False for a package that is only a dependency of another."""


def read_result(probe: str, role: str, output: str, exit_status: int | None) -> ProbeResult:
    """`exit_status` is as a shell gives it."""
    required = role == "required"
    for line in reversed(re.findall(r'\{"schema".*', output)):
        with suppress(ValueError, KeyError):
            said = json.loads(line)
            # A crash on the way out would fail a job too.
            if EXIT_STATUS[said["status"]] or exit_status == 0:
                return ProbeResult(probe, said["status"], str(said["detail"]), required)
    signal = (exit_status or 0) - 128
    death = f"signal {signal}" if signal > 0 else f"status {exit_status}"
    detail = f"Python ended with {death}. {last_words(output)}".strip()
    return ProbeResult(probe, "failed", detail, required)


def last_words(output: str) -> str:
    said = [line.strip() for line in output.splitlines() if line.strip()[:1] not in ("", "@", "{")]
    return " ".join(said[-3:])[-400:]


def shortfalls(results: Sequence[ProbeResult]) -> Iterator[tuple[ProbeResult, str | None]]:
    """Each result that is no pass, with the reason why it is only unchecked, if there is one."""
    passed = {r.probe for r in results if r.status == "passed"} - set(DRIVERS.values())
    for result in results:
        only_repeats_torch = result.probe in TORCH_PARTS | TORCH_ADD_ONS and "torch" not in passed
        if result.status != "passed" and not only_repeats_torch:
            yield result, _excuse(result, gpu_is_used=bool(passed))


def _excuse(result: ProbeResult, gpu_is_used: bool) -> str | None:
    if result.status == "skipped":
        return "its probe was skipped"
    if result.status == "failed":
        is_spare = gpu_is_used and not result.required
        return "it is only a dependency, and failed its probe" if is_spare else None
    if result.probe in DRIVERS.values():
        return "the env has no GPU framework, and the GPU's own library found nothing to try"
    if result.probe in FRAMEWORKS or (result.required and not gpu_is_used):
        return None  # Its jobs would die, or crawl on the CPU.
    return "its probe found nothing to try"
