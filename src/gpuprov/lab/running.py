"""A lab that is up: commands on its nodes, its Slurm, and faults."""

import shlex
import subprocess
from collections.abc import Iterable
from pathlib import Path

from gpuprov.errors import GpuprovError, InputError, did_you_mean
from gpuprov.lab import faults
from gpuprov.lab.devices import device_files
from gpuprov.lab.disks import locate
from gpuprov.lab.drivers.disk import plant
from gpuprov.lab.drivers.package import TOOLS
from gpuprov.lab.folder import Folder, usual_umask
from gpuprov.lab.gpus import install_gpus
from gpuprov.lab.host import write_name_service
from gpuprov.lab.kernel import install_kernel
from gpuprov.lab.machines import Machines
from gpuprov.lab.plan import CONTROLLER, Node, Plan
from gpuprov.lab.ports import is_listening
from gpuprov.lab.slurm.records import parse_jobs
from gpuprov.site.nodes import expand, fold

_OFF = {"dead", "down", "powered-off"}
_JOINED = {"idle", "mix", "alloc", "comp", "drain", "drng", "resv"}


class RunningLab:
    def __init__(self, folder: Folder, plan: Plan, machines: Machines) -> None:
        self.plan = plan
        self._folder = folder
        self._machines = machines

    def node(self, name: str) -> Node:
        if name not in self.plan.nodes:
            raise InputError(f'the lab has no node "{name}".{did_you_mean(name, self.plan.nodes)}')
        return self.plan.nodes[name]

    def path(self, node_path: str, node: str | None = None) -> Path:
        """Where a node's file is on this machine. A shared one needs no node."""
        return locate(self._folder, self.plan, node_path, node and self.node(node).name)

    def ssh_command(self, node: str, user: str | None = None) -> list[str]:
        return [str(self._folder.bin / "ssh"), "-l", user or self.plan.admin, self.node(node).name]

    def slurm(self, *command: str) -> str:
        """Run one of Slurm's commands as its administrator."""
        return self._run(CONTROLLER, *command)

    def _run(self, node: str, *command: str) -> str:
        ssh = self.ssh_command(node, "root" if self.plan.as_root else None)
        done = subprocess.run(
            [*ssh, shlex.join(command)], stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        if done.returncode:
            said = done.stderr.strip() or done.stdout.strip()
            raise GpuprovError(f"{shlex.join(command)} failed in the lab: {said}")
        return done.stdout

    def jobs(self) -> list[dict[str, str]]:
        """Slurm's record of each job since the lab started, with scontrol's keys."""
        if CONTROLLER not in self.plan.nodes:
            return []
        return parse_jobs(self.slurm("scontrol", "--oneliner", "show", "job"))

    def boot(self) -> None:
        if controller := self.plan.nodes.get(CONTROLLER):
            self._machines.boot([CONTROLLER])
            self._machines.wait(lambda: is_listening(controller.slurm_port), "Slurm", CONTROLLER)
        self._machines.boot(self.plan.nodes)
        for name in self.plan.nodes:
            self._await_units(name)
        compute = [node.name for node in self.plan.nodes.values() if node.partition]
        if absent := fold(name for name in compute if not self._can_register(name)):
            # Slurm would come to this by itself, after five minutes.
            self.slurm(
                "scontrol", "update", f"NodeName={absent}", "State=DOWN", "Reason=Not responding"
            )
        self._await_slurm(compute)
        if self.plan.slurm.require.cluster:
            port = self.plan.default_cluster_port
            self._machines.wait(lambda: is_listening(port), "the default cluster", CONTROLLER)

    def fault(self, nodes: str, kind: str, value: object = None) -> None:
        """Plant a fault in a node or a range. It lasts until it is cleared or the lab stops."""
        texts = {node: faults.checked_value(self.node(node), kind, value) for node in _names(nodes)}
        for node, text in texts.items():
            if kind == "reboot":
                self._reboot(node)
            else:
                self._apply(node, faults.planted(self._folder, node) | {kind: text})

    def clear_faults(self, nodes: str | None = None) -> None:
        for node in _names(nodes) if nodes else self.plan.nodes:
            if faults.planted(self._folder, self.node(node).name):
                self._apply(node, {})

    def report_lost_jobs(self, node: str) -> bool:
        """Tell Slurm that a node has gone down, if it had jobs. Returns whether it had."""
        had_jobs = self.node(node).partition and self.slurm("squeue", "-ho%i", "-tR", f"-w{node}")
        if had_jobs:
            # A real reboot is slow enough for Slurm to see that they are gone. This one is not.
            self.slurm("scontrol", "update", f"NodeName={node}", "State=DOWN", "Reason=rebooted")
        return bool(had_jobs)

    def _reboot(self, node: str) -> None:
        planted = faults.planted(self._folder, node)
        self._machines.halt(node)
        had_jobs = self.report_lost_jobs(node)
        self._apply(node, planted)
        if had_jobs and not planted.keys() & {*_OFF, "no-boot"}:
            self._await_slurm([node])

    def _apply(self, name: str, wanted: dict[str, str]) -> None:
        node, disk = self.node(name), self._folder.disk(name)
        before = faults.planted(self._folder, name)
        is_on = self._machines.is_on(name)
        with usual_umask():
            install_kernel(self._folder, name, self.plan.site_folders, wanted)
            faults.record(self._folder, name, wanted)
            install_gpus(disk, node, wanted)
            write_name_service(disk, self.plan, online="no-network" not in wanted)
            if node.os:
                plant(disk, node.os, wanted)
        if wanted.keys() & _OFF:
            self._machines.halt(name)
        elif is_on or "no-boot" not in wanted:
            self._machines.boot([name])
            if not is_on:
                self._await_units(name)
            if ("no-headers" in wanted) != ("no-headers" in before):
                self._machines.set_sshd(name, on=True)
                self._run(name, f"{TOOLS}/headers", "remove" if "no-headers" in wanted else "offer")
            self._machines.set_sshd(name, on="sshd-stopped" not in wanted)
        if node.partition:
            self._tell_slurm(name, wanted.keys() - before.keys(), before.keys() - wanted.keys())

    def _tell_slurm(self, node: str, added: set[str], cleared: set[str]) -> None:
        update = ("scontrol", "update", f"NodeName={node}")
        if "dead" in added:
            # Slurm is not told, but jobs go elsewhere first, and so need not wait to be requeued.
            self.slurm(*update, "Weight=1000")
        if "down" in added:
            self.slurm(*update, "State=DOWN", "Reason=planted by the lab")
        if "powered-off" in added:
            self._power_down(node)
        if "dead" in cleared:
            self.slurm(*update, "Weight=1")
        if cleared & {*_OFF, "no-boot"}:
            self._await_slurm([node])

    def _power_down(self, node: str) -> None:
        def is_off() -> bool:  # Or hidden, as a cloud node then is.
            return all("~" in state for state in self._states([node]))

        state = "POWER_DOWN" if self.plan.slurm.version == "20.11" else "POWER_DOWN_FORCE"
        self.slurm("scontrol", "update", f"NodeName={node}", f"State={state}")
        self._machines.wait(is_off, f"{node} to power down")

    def _await_units(self, node: str) -> None:
        if self.node(node).os:
            booted = self._folder.disk(node) / "run/systemd/booted"
            self._machines.wait(booted.exists, f"the services of {node}", node)

    def _can_register(self, name: str) -> bool:
        node, disk = self.node(name), self._folder.disk(name)
        needed = device_files(node.gpu) if node.os and node.gpu else []
        return all((disk / path[1:]).is_symlink() for path in needed)

    def _await_slurm(self, nodes: list[str]) -> None:
        nodes = list(filter(self._can_register, nodes))

        def ready() -> bool:
            states = self._states(nodes)
            return len(states) == len(nodes) and set(states) <= _JOINED

        if nodes:
            self._machines.wait(ready, f"{fold(nodes)} to join Slurm", nodes[0])

    def _states(self, nodes: Iterable[str]) -> list[str]:
        """One for each node that Slurm shows."""
        rows = self.slurm("sinfo", "-hN", "--format=%N %t", f"--nodes={fold(nodes)}").splitlines()
        return list(dict(map(str.split, rows)).values())


def _names(nodes: str) -> tuple[str, ...]:
    try:
        return expand(nodes)
    except ValueError as error:
        raise InputError(str(error)) from None
