"""From a site and its lab.yaml to the nodes and filesystems of a lab."""

import os
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import Any, Literal, NoReturn

from pydantic import BaseModel

from gpuprov.errors import InputError, did_you_mean
from gpuprov.hardware.drivers import flavour_for
from gpuprov.lab.drivers.systems import SystemName
from gpuprov.lab.settings import Hardware, Settings
from gpuprov.lab.slurm.settings import Accounting, SlurmSettings
from gpuprov.site import Site
from gpuprov.site.drivers import declared_cards
from gpuprov.site.install import Install
from gpuprov.site.nodes import LOCAL, Gpu, NodeClass, fold
from gpuprov.site.tables import Tables
from gpuprov.site.yamlfile import Document

CONTROLLER = "lab-controller"
"""The node that runs slurmctld and munge, so that any of the site's may die."""
DEFAULT_CLUSTER = "elsewhere"
"""Where jobs go without --clusters, if lab.yaml requires a cluster. It runs none."""
MODULES = "/easybuild"
MAX_NODES = 1024

_DEFAULT_CPU = "haswell" if os.uname().machine == "x86_64" else "neoverse_n1"
_SYSTEM = ("/bin", "/dev", "/etc", "/lib", "/lib64", "/proc", "/run", "/sbin", "/sys", "/usr")
_NEVER_SHARED = ("/", "/opt", "/root", "/tmp", "/usr/local", "/var")


class Node(BaseModel):
    name: str
    arch: str
    cpu: str
    is_login: bool = False
    glibc: str | None = None
    gpu: Gpu | None = None
    driver: str | None = None
    cuda: str | None = None
    rocm: str | None = None
    os: SystemName | None = None
    """Set for the nodes whose driver is a set of packages."""
    bare: bool = False
    installed: Install | None = None
    """How the `driver` is installed on a new disk."""
    nvswitch: bool = False
    partition: str | None = None
    """Set for the nodes that run slurmd."""
    ssh_port: int = 0
    slurm_port: int = 0


class Plan(BaseModel):
    """What is running. It is stored, since the site may change meanwhile."""

    schema_version: Literal[1] = 1
    nodes: dict[str, Node]
    shared: list[str]
    admin: str
    as_root: bool
    hostname: str
    """The site's `connection.hostname`."""
    site_folders: list[str] = []
    """Those of the root, the homes and the filesystems, whether shared or not."""
    closed_port: int = 0
    srun_ports: tuple[int, int] = (0, 0)
    accounting_port: int = 0
    default_cluster_port: int = 0
    slurm: SlurmSettings = SlurmSettings()
    tables: Tables = Tables()

    def model_post_init(self, _context: Any, /) -> None:
        for node in self.nodes.values():
            node.gpu = node.gpu and node.gpu.using(self.tables.with_shipped)

    @property
    def systems(self) -> list[SystemName]:
        return sorted({node.os for node in self.nodes.values() if node.os})

    def aliases(self, node: str) -> list[str]:
        return list(dict.fromkeys((node, f"{node}.cluster", self.hostname.format(node=node))))

    def refuses_ssh(self, node: Node) -> bool:
        """To those who have no job there."""
        return bool(self.slurm.pam and node.partition and not node.is_login)

    def is_shared(self, path: str) -> bool:
        return _within(path, self.shared)


def make_plan(site: Site, settings: Settings, document: Document) -> Plan:
    if LOCAL in site.nodes:
        raise InputError(f"{site.path}: {LOCAL} is this machine. The lab needs named nodes.")
    compute = {node.name: node for node in _compute_nodes(site, settings, document)}
    first = compute[next(iter(site.class_of))]
    nodes = {}
    for group in filter(None, (site.login, site.storage)):
        like = next((node for node in compute.values() if node.cpu == group.cpu), first)
        for name in group.nodes:
            cpu, glibc = group.cpu or like.cpu, group.glibc or like.glibc
            nodes[name] = Node(name=name, arch=like.arch, cpu=cpu, glibc=glibc)
    nodes |= compute
    for name in site.login_nodes:
        nodes[name].is_login = True
    if len(nodes) > MAX_NODES:
        raise InputError(f"{site.path}: {len(nodes)} nodes, but a lab holds {MAX_NODES} at most")
    _check_slurm(settings, [node for node in compute.values() if node.partition], document)
    slurm = settings.slurm
    if slurm.require.cluster and not slurm.accounting:  # Clusters find each other through slurmdbd.
        slurm = slurm.model_copy(update={"accounting": Accounting()})
    if site.scheduler:
        nodes[CONTROLLER] = Node(name=CONTROLLER, arch=first.arch, cpu=first.cpu)
    return Plan(
        nodes=nodes,
        shared=_shared_folders(site, settings, document),
        admin=settings.admins[0],
        as_root=os.geteuid() == 0,
        hostname=site.connection.hostname,
        site_folders=[admins_folder(site), settings.homes, *settings.shared, *site.filesystems],
        slurm=slurm,
        tables=site.tables,
    )


def admins_folder(site: Site) -> str:
    """The folder that the admins may write: the root's parent, unless that is the system's."""
    parent = str(PurePosixPath(site.root).parent)
    return site.root if parent in _NEVER_SHARED else parent


def _check_slurm(settings: Settings, nodes: list[Node], document: Document) -> None:
    def refuse(cause: str, *keys: str) -> NoReturn:
        raise InputError(f"{document.place(keys)}: {cause}")

    slurm = settings.slurm
    if not nodes and slurm != SlurmSettings():
        refuse('"slurm" needs a site with a scheduler', "slurm")
    for names, keys in (
        (settings.down, ["down"]),
        (settings.powered_off, ["powered_off"]),
        (slurm.cloud, ["slurm", "cloud"]),
        *((each.nodes, ["slurm", "partitions", name]) for name, each in slurm.partitions.items()),
    ):
        if others := set(names or ()) - {node.name for node in nodes}:
            refuse(f"Slurm has no node {fold(others)}", *keys)
    partitions = {str(node.partition) for node in nodes} | set(slurm.partitions)
    if (forced := slurm.force_partition) and forced not in partitions:
        cure = did_you_mean(forced, partitions) or ' Add it under "partitions".'
        refuse(f'Slurm has no partition "{forced}".{cure}', "slurm", "force_partition")
    if slurm.require.cluster == DEFAULT_CLUSTER:
        refuse(f"{DEFAULT_CLUSTER} is the lab's other cluster", "slurm", "require", "cluster")
    if slurm.pam and os.geteuid():
        refuse('"pam" needs a lab that is started as root', "slurm", "pam")


def _compute_nodes(site: Site, settings: Settings, document: Document) -> Iterator[Node]:
    # The site's classes come last, so that they win once they list a node.
    for name in [*(name for name in settings.classes if name not in site.compute), *site.compute]:
        actual = settings.classes.get(name, Hardware())
        if name not in site.compute and not actual.nodes:
            cure = did_you_mean(name, site.compute) or ' Give it "nodes".'
            place = document.place(("classes", name))
            raise InputError(f'{place}: the site has no class "{name}".{cure}')
        declared = site.compute.get(name) or NodeClass.model_validate({"nodes": actual.nodes})
        partition = site.scheduler and (declared.partition or site.scheduler.partition or "main")
        for node in dict.fromkeys((*declared.nodes, *(actual.nodes or ()))):
            # These stay with a node when the site comes to list it in a class of another name.
            fitted = next((c for c in settings.classes.values() if node in (c.nodes or ())), actual)
            yield Node(
                name=node,
                arch=actual.arch or declared.arch or name,
                cpu=actual.cpu or declared.cpu or _DEFAULT_CPU,
                glibc=actual.glibc or declared.glibc,
                gpu=actual.gpu or declared.gpu,
                driver=actual.driver or declared.driver,
                cuda=actual.cuda,
                rocm=actual.rocm,
                partition=partition,
                nvswitch=actual.nvswitch or fitted.nvswitch,
                **_packaging(declared, actual, fitted, document.place(("classes", name))),
            )


def _packaging(
    declared: NodeClass, actual: Hardware, fitted: Hardware, place: str
) -> dict[str, Any]:
    """The fields of a node whose driver is a set of packages."""
    bare, system = actual.bare or fitted.bare, actual.os or fitted.os
    if system and not (bare or declared.install):
        raise InputError(f'{place}: "os" needs "bare: true", or a class with "install" in the site')
    if bare and os.geteuid():
        raise InputError(f'{place}: "bare" needs a lab that is started as root')
    if bare:
        return {"os": system or "debian12", "bare": True}
    if not declared.install or os.geteuid():
        return {}
    driver = actual.driver or declared.driver or ""
    cards = [card for card in declared_cards(declared) if card.vendor == "nvidia"]
    flavour = declared.install.kernel_modules or flavour_for(cards, driver)
    installed = declared.install.model_copy(update={"kernel_modules": flavour})
    return {"os": system or "debian12", "installed": installed}


def _shared_folders(site: Site, settings: Settings, document: Document) -> list[str]:
    places = {path: document.place(("shared",)) for path in settings.shared}
    places |= {settings.homes: document.place(("homes",)), admins_folder(site): site.place("root")}
    conda = {site.conda.prefix: site.place("conda", "prefix")} if site.conda.prefix else {}
    mounts = {path: site.place("filesystems", path) for path in site.filesystems}
    for path, place in (places | conda | mounts).items():
        if path in _NEVER_SHARED or (_within(path, _SYSTEM) and not _within(path, ["/usr/local"])):
            raise InputError(f"{place}: in the lab, {path} belongs to the system. Name another.")
    folders = {MODULES, *(places if site.is_shared else settings.shared)}
    folders |= {path for path in mounts if site.filesystems[path].is_shared}
    return sorted(path for path in folders if not _within(path, folders - {path}))


def _within(path: str, folders: Iterable[str]) -> bool:
    return any(f"{path}/".startswith(f"{folder}/") for folder in folders)
