"""Writing all that a lab boots from."""

import os
import shlex
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from gpuprov.errors import GpuprovError
from gpuprov.lab import host, libcuda, programs
from gpuprov.lab.accounts import Accounts
from gpuprov.lab.disks import Disks
from gpuprov.lab.drivers import repositories, usr
from gpuprov.lab.folder import Folder, link, remove, write
from gpuprov.lab.image import Image
from gpuprov.lab.modules import install_modules
from gpuprov.lab.packages import serve_packages
from gpuprov.lab.plan import Plan, admins_folder
from gpuprov.lab.settings import Settings
from gpuprov.lab.slurm import releases
from gpuprov.lab.slurm.conf import configure_slurm
from gpuprov.lab.software import Software
from gpuprov.lab.ssh import configure_ssh
from gpuprov.lab.volumes import install_volumes
from gpuprov.node import FOLDER, source
from gpuprov.site import Site

_SCRIPTS = ("init", "boot", "services", "power", "mail", "accounting")
_SLURM_COMMANDS = (
    *("sacct", "sacctmgr", "salloc", "sbatch", "scancel", "scontrol", "sinfo", "squeue", "srun"),
)


def build(
    folder: Folder, plan: Plan, site: Site, settings: Settings, say: Callable[[str], None]
) -> None:
    if settings.sudo and not plan.as_root:
        raise GpuprovError('"sudo: true" in lab.yaml needs a lab that is started as root')
    needed = [
        *programs.BASIC,
        *(programs.SLURM if site.scheduler else ()),
        *(["lmod"] if settings.module_system == "lmod" else ()),
        *(["sudo"] if settings.sudo else ()),
        *(["acl", "quota"] if site.filesystems else ()),
    ]
    fetched = programs.provide(needed, folder.tools, say)
    accounts = Accounts(site, settings, plan.as_root)
    disks, software = Disks(folder, plan, accounts), Software(folder.tools, say)

    folder.logs.mkdir(parents=True, exist_ok=True)
    for name in _SCRIPTS:
        write(folder.common / "bin" / name, source(f"lab/{name}.sh"))
    for order in ("resume", "suspend"):
        link(folder.common / "bin" / order, "power")
    _lay_out_usr(folder, fetched, settings.sudo)
    _lay_out_slurm(folder, plan, say)
    usr.lay_out(folder, plan, say)
    repositories.serve(folder, plan, site, settings, say)
    if plan.systems:
        write(folder.bin / "drivers", _drivers_command(folder))
    configure_ssh(folder, plan, accounts, fetched)
    _make_folders(disks, site, settings)
    image = Image(disks, settings, host.copy_etc(folder), host.network_variables(folder))
    for node in plan.nodes.values():
        image.write_node(node)
    install_modules(disks, site, settings, software)
    if site.conda.prefix:
        for path in disks.everywhere(site.conda.prefix):
            software.place(["conda"], site.conda.prefix, path)
    if site.scheduler:
        configure_slurm(folder, plan, site, settings, accounts)
        if site.scheduler.path not in (None, "/usr/bin", "/bin"):
            _link_slurm_commands(disks, str(site.scheduler.path))
    serve_packages(disks, site, say)
    install_volumes(disks, site, say)


def _drivers_command(folder: Folder) -> str:
    """What init runs, outside the nodes, when one of them boots or loads its driver."""
    words = [sys.executable, "-Pm", "gpuprov.lab.drivers", str(folder.path)]
    search = shlex.quote(str(FOLDER.parents[1]))
    return f'#!/bin/sh\nPYTHONPATH={search} exec {shlex.join(words)} "$@"\n'


def _lay_out_slurm(folder: Folder, plan: Plan, say: Callable[[str], None]) -> None:
    """More layers for init: another Slurm than this machine's, and what accounting needs."""
    trees: dict[str, Path | None] = {}
    if plan.slurm.version:
        trees["slurm"] = releases.provide(plan.slurm.version, folder.tools, say)
    elif plan.slurm.accounting:
        trees["slurm"] = programs.provide(programs.SLURMDBD, folder.tools, say, programs.SLURMDBD)
    if plan.slurm.accounting:
        trees["mariadb"] = programs.provide(programs.MARIADB, folder.tools, say, programs.MARIADB)
    for name, tree in trees.items():
        if tree:
            link(folder.path / "layers" / name, tree)


def _link_slurm_commands(disks: Disks, folder: str) -> None:
    for path in disks.everywhere(folder):
        for name in _SLURM_COMMANDS:
            link(path / name, f"/usr/bin/{name}")


def _make_folders(disks: Disks, site: Site, settings: Settings) -> None:
    disks.make(admins_folder(site))
    for path in settings.shared:
        disks.make(path, 0o1777)
    for user in disks.accounts.users:
        disks.make(user.home, 0o755, user)
    for path in disks.plan.shared:
        disks.make(path)


def _lay_out_usr(folder: Folder, fetched: Path | None, sudo: bool) -> None:
    """The layers that init lays over this machine's /usr, and its mount points."""
    layers = folder.path / "layers"
    remove(layers)
    (layers / "own/local").mkdir(parents=True)
    for name in ("usr", "cpu", "cuda"):
        (folder.path / name).mkdir(exist_ok=True)
    if library := libcuda.compile_stand_in(folder.tools):
        libraries = layers / "own/lib" / f"{os.uname().machine}-linux-gnu"
        libraries.mkdir(parents=True)
        for name in libcuda.NAMES:
            shutil.copy(library, libraries / name)
    if fetched:
        link(layers / "fetched", fetched)
        if sudo and (fetched / "bin/sudo").exists():
            (layers / "own/bin").mkdir()
            os.chmod(shutil.copy(fetched / "bin/sudo", layers / "own/bin"), 0o4755)
