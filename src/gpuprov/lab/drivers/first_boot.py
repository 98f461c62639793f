"""What is installed on a new node with driver packages: one node does it, and its like copy it."""

import subprocess
from collections import defaultdict
from pathlib import Path

from gpuprov.errors import GpuprovError
from gpuprov.lab.drivers import distribution, nvidia, repositories
from gpuprov.lab.drivers.power import power_on
from gpuprov.lab.drivers.systems import KERNEL, SYSTEMS, System
from gpuprov.lab.folder import Folder, remove, write
from gpuprov.lab.machines import Machines
from gpuprov.lab.plan import Node, Plan
from gpuprov.node import script

_MARKER = ".boot/installed"
_INSTALLED = (
    *("usr/lib", "usr/src", "usr/local/bin", "usr/local/lib", "opt/rocm*", "etc/systemd"),
    *(f"var/lib/{name}" for name in ("dpkg", "apt", "rpm", "dnf", "dkms")),
)
# What the lab wrote if the node was once one without driver packages.
_SUPERSEDED = ("opt/rocm", "usr/local/bin/nvidia-smi", "usr/local/bin/rocm*")


def prepare_nodes(folder: Folder, plan: Plan, machines: Machines) -> None:
    """Leaves them off, and ready to boot."""
    nodes = [node for node in plan.nodes.values() if node.os]
    alike = defaultdict(list)
    for node in nodes:
        disk = folder.disk(node.name)
        marker = disk / _MARKER
        if not marker.exists():
            for path in _matches(disk, _SUPERSEDED):
                remove(disk / path)
            alike[_script(node, plan), node.glibc].append(node)
        elif marker.read_text() != node.os:
            raise GpuprovError(f"the disk of {node.name} holds {marker.read_text()}. Use --fresh.")
    for (text, _), group in alike.items():
        _power_on(folder, group[0])
        write(folder.disk(group[0].name) / ".boot/install", text)
    machines.run_installers([group[0].name for group in alike.values()])
    for group in alike.values():
        _copy_from_first(folder, group)
    for node in nodes:
        remove(folder.disk(node.name) / ".boot/install")
        _power_on(folder, node)


def _copy_from_first(folder: Folder, group: list[Node]) -> None:
    first = folder.disk(group[0].name)
    for node in group:
        disk = folder.disk(node.name)
        if disk != first:
            command = ["cp", "-a", "--parents", *_matches(first, _INSTALLED), str(disk)]
            subprocess.run(command, cwd=first, check=True)
        write(disk / _MARKER, str(node.os))


def _power_on(folder: Folder, node: Node) -> None:
    """Here, which spares init from starting Python for each node."""
    power_on(folder.disk(node.name), node, {})
    write(folder.disk(node.name) / ".boot/powered", "")


def _matches(disk: Path, patterns: tuple[str, ...]) -> list[str]:
    return [str(path.relative_to(disk)) for pattern in patterns for path in disk.glob(pattern)]


def _script(node: Node, plan: Plan) -> str:
    assert node.os
    system = SYSTEMS[node.os]
    packages, sources, key = [distribution.base(system).name], [], ""
    if node.installed and node.gpu and node.gpu.vendor == "amd":
        releases = plan.tables.with_shipped.amdgpu_releases
        if not (row := releases.get(node.driver or "")):
            known = ", ".join(releases)
            raise GpuprovError(f"the lab has no amdgpu {node.driver} for {node.name}, only {known}")
        rocm = node.rocm or node.installed.rocm or row["rocm"]
        packages += [system.headers(KERNEL), "amdgpu-dkms", f"rocm{rocm}"]
        sources = [
            repositories.amdgpu_path(system, row["release"]),
            repositories.rocm_path(system, rocm),
        ]
        key = repositories.AMD_KEY
    elif node.installed:
        packages += [system.headers(KERNEL), *_nvidia_packages(node, system)]
        if node.installed.driver == "vendor":
            sources = [repositories.nvidia_path(system)]
            key = f"{sources[0]}/{system.nvidia_key}"
    return script(
        "lab/first-boot.sh",
        top=repositories.REPOSITORIES,
        sources=" ".join(sources),
        suite=f"{system.amd_suite} main" if key == repositories.AMD_KEY else "/",
        key=key,
        packages=" ".join(packages),
    )


def _nvidia_packages(node: Node, system: System) -> list[str]:
    assert node.os
    assert node.installed
    assert node.driver
    wanted = {node.installed.kernel_modules, "libcuda", "smi", "persistenced", "firmware", "common"}
    wanted |= {"fabricmanager"} if node.nvswitch else set()
    offered = list(nvidia.driver_packages(node.os, node.installed.driver, node.driver))
    chosen = [package for package, parts in offered if wanted.intersection(parts)]
    if not any(package.check for package in chosen):
        raise GpuprovError(
            f"the lab has no {node.installed.kernel_modules} modules of {node.driver} for "
            f"{node.name} among the {node.installed.driver}'s packages for {node.os}"
        )
    # apt does not look for an older version of a dependency by itself.
    exact = {f"{package.name} = {package.version}" for package in chosen}
    exact |= {need for package in chosen for need in package.depends}
    exact &= {f"{package.name} = {package.version}" for package, _ in offered}
    return sorted(each.replace(" = ", "=" if system.packaging == "deb" else "-") for each in exact)
