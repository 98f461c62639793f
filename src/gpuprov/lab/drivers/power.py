"""Powering on a node with driver packages, and loading its driver."""

import time
import uuid
from pathlib import Path

from gpuprov.lab.devices import Faults
from gpuprov.lab.drivers import kernel
from gpuprov.lab.drivers.systems import KERNEL
from gpuprov.lab.folder import remove, write
from gpuprov.lab.gpus import install_gpus
from gpuprov.lab.plan import Node


def power_on(disk: Path, node: Node, faults: Faults) -> None:
    """Make the disk of a node that is off as it would be early in a boot."""
    remove(disk / "run")
    (disk / "run/sshd").mkdir(parents=True)
    (disk / "run/lock").mkdir()
    (disk / "run/lock").chmod(0o1777)
    booted = kernel.Kernel(
        release=kernel.newest_release(disk),
        started=int(time.clock_gettime(time.CLOCK_BOOTTIME)),
        nouveau=kernel.loads_nouveau(disk, node),
    )
    booted.save(disk)
    write(disk / ".boot/started", f"{booted.started}\n")
    write(disk / ".boot/boot_id", f"{uuid.uuid4()}\n")
    remove(uname := disk / "usr/local/bin/uname")
    if booted.release != KERNEL:
        write(uname, f'#!/bin/sh\n/usr/bin/uname "$@" | sed "s/{KERNEL}/{booted.release}/"\n')
    load_driver(disk, node, faults)


def load_driver(disk: Path, node: Node, faults: Faults) -> None:
    booted = kernel.running_kernel(disk)
    booted.module = booted.module or kernel.loadable_module(disk, node, booted, faults)
    booted.save(disk)
    install_gpus(disk, node, faults)
