"""The burn-in of one node: all its idle GPUs at once, each in a process of its own."""

from __future__ import annotations

import fcntl
import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryFile
from typing import IO

from gpuprov.node.compute.harness import DriverError, NothingToTryError
from gpuprov.node.gpu_use import claim_gpu

from .gpus import GPUS
from .protocol import GRACE_SECONDS, GpuResult, NoGpus, Order, answer
from .sensors import IN_USE, Sample, sample, settled
from .stress import Stress, WrongResultError
from .worker import Worker, WorkerError, supervise

_NOT_AVAILABLE = (2, 46)  # out of memory; held by another process in exclusive mode


def main(order: Order) -> None:
    os.environ["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"  # as nvidia-smi numbers them
    listing = Worker(_list_gpus, order)
    supervise([listing], GRACE_SECONDS)
    if not listing.result:
        reason = str(listing.error or "the driver finds no GPU")
        answer(NoGpus(reason, _is_fault(listing.error)))
        return
    gpus: list[GpuResult] = listing.result
    before = settled(order.vendor)
    for gpu in gpus:
        gpu.skipped = _why_not(order, gpu, before.get(gpu.bus))
    loaded = _load(order, _sound(gpus))
    # A GPU that has failed may take the driver along, and its neighbours would get the blame.
    if len(sound := _sound(gpus)) > 1 and not any(gpu.failure for gpu in gpus):
        _copy_between(order, sound)
    after = sample(order.vendor)
    for gpu in _sound(gpus):
        _record_sensors(gpu, before[gpu.bus], loaded[gpu.bus], after.get(gpu.bus))
    for gpu in gpus:
        answer(gpu)


def _list_gpus(_pause: Callable[[], None], order: Order) -> list[GpuResult]:
    kind = GPUS[order.vendor]
    return [kind(number).describe(number) for number in range(kind.count())]


def _why_not(order: Order, gpu: GpuResult, now: Sample | None) -> str:
    if now is None:
        return "the driver does not say whether it is in use"
    if now.has_mig:
        return "MIG is on"
    if now.is_in_use:
        return IN_USE
    with suppress(OSError):  # With no such folder, nobody can claim a GPU.
        if order.claims and claim_gpu(Path(order.claims), gpu.number) is None:
            return "a job has claimed it"
    return ""


def _load(order: Order, gpus: list[GpuResult]) -> dict[str, list[Sample]]:
    """Returns what the sensors read under load."""
    loaded: dict[str, list[Sample]] = {gpu.bus: [] for gpu in gpus}

    def look(keep: bool = False) -> None:
        now = sample(order.vendor)
        for gpu, worker in zip(gpus, workers):
            if gpu.bus in now and worker.is_running:
                if now[gpu.bus].processes > 1:
                    worker.stop(NothingToTryError(IN_USE))
                elif keep and worker.is_working:
                    loaded[gpu.bus].append(now[gpu.bus])

    def resume() -> None:
        for worker in workers:
            worker.resume()

    with TemporaryFile(dir="/dev/shm") as turn:  # TMPDIR may have no locks.
        workers = [Worker(_stress, order, gpu, turn) for gpu in gpus]
        supervise(workers, GRACE_SECONDS)
        resume()
        supervise(workers, order.seconds + GRACE_SECONDS, lambda: look(keep=True))
        look()  # The memory test would leave no room for a job that has started meanwhile.
        resume()
        supervise(workers, GRACE_SECONDS)
    for gpu, worker in zip(gpus, workers):
        if worker.error:
            _blame(gpu, worker.error)
        else:
            gpu.figures, gpu.digest = worker.result
    return loaded


def _stress(
    pause: Callable[[], None], order: Order, gpu: GpuResult, turn: IO[bytes]
) -> tuple[dict[str, float], str]:
    _move_near(gpu)
    stress = Stress(GPUS[order.vendor](gpu.number), order.seed)
    stress.check_arithmetic()
    pause()
    figures = stress.sustain(order.seconds)
    stress.check_arithmetic()  # Again, now that it is hot.
    pause()
    figures["memory-tested"] = stress.check_memory()
    fcntl.lockf(turn, fcntl.LOCK_EX)  # GPUs may share a link to the host.
    return {**figures, **stress.host_copies()}, stress.digest


def _move_near(gpu: GpuResult) -> None:
    """Copies to the memory of another socket are slower."""
    with suppress(OSError):
        text = Path("/sys/bus/pci/devices", gpu.bus, "local_cpulist").read_text()
        spans = re.findall(r"(\d+)(?:-(\d+))?", text)
        near = {cpu for first, last in spans for cpu in range(int(first), int(last or first) + 1)}
        os.sched_setaffinity(0, near & os.sched_getaffinity(0))


def _copy_between(order: Order, gpus: list[GpuResult]) -> None:
    """From each GPU to the next, one pair at a time, until one fails."""
    for gpu, peer in zip(gpus, [*gpus[1:], gpus[0]]):
        worker = Worker(_peer_copy, order, gpu.number, peer.number)
        supervise([worker], GRACE_SECONDS)
        gpu.peer = peer.number
        if worker.error:
            _blame(gpu, worker.error, f"copying to GPU {peer.number}: ")
            return
        gpu.figures["to-peer"] = worker.result


def _peer_copy(_pause: Callable[[], None], order: Order, *numbers: int) -> float:
    source, target = (Stress(GPUS[order.vendor](number), order.seed) for number in numbers)
    return source.peer_copy(target)


def _record_sensors(
    gpu: GpuResult, before: Sample, loaded: list[Sample], after: Sample | None
) -> None:
    moments = {"before": [before], "loaded": loaded, "after": [after] if after else []}
    for moment, samples in moments.items():
        for sensor in ("clock", "temperature", "power"):
            if values := [getattr(s, sensor) for s in samples if getattr(s, sensor) is not None]:
                summary = median(values) if sensor == "clock" else max(values)
                gpu.figures[f"{sensor}-{moment}"] = summary
    # The driver also reports a slowdown for a moment when it changes the clock.
    lasting = (set(one.throttling) & set(two.throttling) for one, two in zip(loaded, loaded[1:]))
    gpu.throttling = sorted(set().union(*lasting))


def _sound(gpus: list[GpuResult]) -> list[GpuResult]:
    return [gpu for gpu in gpus if not (gpu.skipped or gpu.failure)]


def _blame(gpu: GpuResult, error: Exception, during: str = "") -> None:
    if _is_fault(error):
        gpu.failure = f"{during}{error}"
    else:
        gpu.skipped = f"{during}{error}"


def _is_fault(error: Exception | None) -> bool:
    """Whether it speaks against the GPU or its driver, rather than keeps the test from running."""
    if isinstance(error, DriverError):
        return error.status not in _NOT_AVAILABLE
    return isinstance(error, (WrongResultError, WorkerError))
