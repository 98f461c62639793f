"""One node's part in an all-reduce: by NCCL or RCCL on each of its GPUs, or else by Gloo."""

from __future__ import annotations

import importlib
import ipaddress
import os
import signal
import socket
import time
from collections.abc import Callable
from datetime import timedelta
from statistics import median
from typing import Any

from .protocol import GRACE_SECONDS, OPERATION_SECONDS, Group, RankResult, answer
from .sensors import settled
from .worker import Worker, supervise

_BYTES = {"nccl": 1 << 28, "gloo": 1 << 22}
_OPERATIONS = 9
_CYCLE = 251  # Sums of such small whole numbers are exact in any order.


def main(group: Group) -> None:
    torch = importlib.import_module("torch")
    result = RankResult(socket.gethostname())
    # CUDA does not survive a fork, so this process must not start it.
    counting = Worker(lambda _pause: torch.cuda.device_count() if torch.cuda.is_available() else 0)
    supervise([counting], GRACE_SECONDS)
    result.backend, result.ranks = ("nccl", counting.result) if counting.result else ("gloo", 1)
    gpus = settled("amd" if torch.version.hip else "nvidia") if counting.result else {}
    if any(gpu.is_in_use for gpu in gpus.values()):
        result.skipped = f"another process uses a GPU of {result.host}"
        answer(result)
        return
    ranks = [Worker(_rank, torch, group, result, local) for local in range(result.ranks)]
    errors: list[Exception] = []

    def stop_on_failure() -> None:
        errors.extend(rank.error for rank in ranks if rank.error)
        for rank in ranks if errors else ():
            rank.stop(errors[0])

    supervise(ranks, seconds_for(group), stop_on_failure)
    stop_on_failure()
    if error := counting.error or next(iter(errors), None):
        result.failure = " ".join(str(error).split())[:300]
    else:
        result.bandwidth = ranks[0].result
    answer(result)


def seconds_for(group: Group) -> int:
    return group.start_seconds + GRACE_SECONDS + _OPERATIONS * OPERATION_SECONDS


def _rank(
    _pause: Callable[[], None], torch: Any, group: Group, node: RankResult, local: int
) -> float | None:
    position = list(group.hosts).index(os.environ["GPUPROV_NODE"])
    rank, world = position * node.ranks + local, len(group.hosts) * node.ranks
    device = f"cuda:{local}" if node.backend == "nccl" else "cpu"
    if node.backend == "nccl":
        torch.cuda.set_device(local)
    torch.set_num_threads(1)

    def reduce(values: Any) -> None:
        torch.distributed.all_reduce(values)
        if node.backend == "nccl":
            torch.cuda.synchronize()

    signal.alarm(group.start_seconds + GRACE_SECONDS)  # Its default action ends a call that hangs.
    store = _store(torch, group, rank, world)
    torch.distributed.init_process_group(node.backend, store=store, rank=rank, world_size=world)
    reduce(barrier := torch.zeros(1, device=device))
    size, times = _BYTES[node.backend], []
    base = (torch.arange(size // 4, dtype=torch.int32, device=device) % _CYCLE).float()
    for step in range(_OPERATIONS):
        signal.alarm(OPERATION_SECONDS)
        values = base + (rank + step)
        reduce(barrier)
        began = time.perf_counter()
        reduce(values)
        times.append(time.perf_counter() - began)
        if wrong := int((values != (base + step) * world + sum(range(world))).sum()):
            raise ArithmeticError(f"{wrong} of {len(values)} sums are wrong on rank {rank}")
    reduce(barrier)
    return size / median(times) / 1e9 * 2 * (world - 1) / world if world > 1 else None


def _store(torch: Any, group: Group, rank: int, world: int) -> Any:
    hosts = list(group.hosts.values()) if len(group.hosts) > 1 else ["127.0.0.1"]
    addresses = [socket.gethostbyname(host) for host in hosts]
    options = {}
    is_local = all(ipaddress.ip_address(address).is_loopback for address in addresses)
    release = tuple(map(int, torch.__version__.split(".")[:2]))
    if rank == 0 and is_local and release >= (2, 1):
        # Left to itself, the store listens on every address.
        options["master_listen_fd"] = socket.create_server((addresses[0], group.port)).detach()
        if (2, 4) <= release < (2, 8):
            options["use_libuv"] = False  # That backend refuses the socket in these releases.
    wait = timedelta(seconds=group.start_seconds)
    return torch.distributed.TCPStore(addresses[0], group.port, world, rank == 0, wait, **options)
