"""Loopback ports for a lab, which no other lab uses."""

import socket
import zlib

from gpuprov.errors import GpuprovError
from gpuprov.lab.plan import Plan

LOOPBACK = "127.0.0.1"

_BLOCK = 256
_BLOCKS = range(10240, 32768, _BLOCK)  # Below the ports that the kernel gives to clients.
_SRUN_PORTS = 128


def assign_ports(plan: Plan, seed: str) -> list[socket.socket]:
    """Give each daemon a port. They are reserved for as long as the sockets returned are open.

    Each socket is bound to the first port of a block and never listens, so that port is closed.
    """
    blocks_needed = 1 + (_SRUN_PORTS + 2 + 2 * len(plan.nodes)) // (_BLOCK - 1)
    offset = zlib.crc32(seed.encode()) % len(_BLOCKS)
    guards: list[socket.socket] = []
    ports: list[int] = []
    for first in [*_BLOCKS[offset:], *_BLOCKS[:offset]]:
        if guard := _reserve(first):
            guards.append(guard)
            ports.extend(range(first + 1, first + _BLOCK))
        if len(guards) == blocks_needed:
            break
    else:
        raise GpuprovError("no loopback ports are free. Bring another lab down.")
    plan.closed_port = ports[0] - 1
    plan.srun_ports = ports[0], ports[_SRUN_PORTS - 1]
    free = iter(ports[_SRUN_PORTS:])
    plan.accounting_port, plan.default_cluster_port = next(free), next(free)
    for node in plan.nodes.values():
        node.ssh_port, node.slurm_port = next(free), next(free)
    return guards


def is_listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex((LOOPBACK, port)) == 0


def _reserve(first: int) -> socket.socket | None:
    guard = socket.socket()
    try:
        guard.bind((LOOPBACK, first))
        for port in range(first + 1, first + _BLOCK):
            with socket.socket() as trial:
                trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                trial.bind((LOOPBACK, port))
    except OSError:
        guard.close()
        return None
    return guard
