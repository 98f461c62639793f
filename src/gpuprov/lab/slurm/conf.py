"""Slurm's configuration for a lab."""

import os

from gpuprov.lab.accounts import Accounts
from gpuprov.lab.devices import device_files
from gpuprov.lab.folder import Folder, remove, write
from gpuprov.lab.plan import CONTROLLER, DEFAULT_CLUSTER, Node, Plan
from gpuprov.lab.settings import Settings
from gpuprov.lab.slurm.accounting import sacctmgr_commands
from gpuprov.lab.slurm.records import first_job_id
from gpuprov.lab.slurm.settings import Partition
from gpuprov.lab.templates import render
from gpuprov.node import script
from gpuprov.site import Site
from gpuprov.site.nodes import by_value, fold
from gpuprov.site.scheduler import Scheduler
from gpuprov.slurm.units import mebibytes

_STATE = ("var/spool/slurmctld", f"var/spool/slurmctld-{DEFAULT_CLUSTER}")


def configure_slurm(
    folder: Folder, plan: Plan, site: Site, settings: Settings, accounts: Accounts
) -> None:
    scheduler, slurm = site.scheduler or Scheduler(), plan.slurm
    nodes = [node for node in plan.nodes.values() if node.partition]
    partitions = _partitions(nodes, settings)
    devices = {n.name: device_files(n.gpu) if n.gpu and slurm.gres else [] for n in nodes}
    cluster = slurm.require.cluster or site.name.lower().replace(".", "-")
    common = {
        "plan": plan,
        "controller": plan.nodes[CONTROLLER],
        "user": "root" if plan.as_root else plan.admin,
    }
    conf = render(
        "slurm.conf",
        **common,
        cluster=cluster,
        nodes=nodes,
        devices=devices,
        partitions=partitions,
        default=scheduler.partition if scheduler.partition in partitions else nodes[0].partition,
        cpus=max(64, scheduler.build.cpus),
        memory=max(512_000, mebibytes(scheduler.build.memory)),
        first_job=first_job_id(folder),
    )
    etc, controller = folder.common / "slurm", folder.disk(CONTROLLER)
    write(etc / "slurm.conf", conf)
    write(etc / "gres.conf", render("gres.conf", nodes=nodes, devices=devices))
    write(etc / "cgroup.conf", _cgroup_conf(plan))
    if slurm.filters_jobs:
        write(etc / "job_submit.lua", render("job_submit.lua", slurm=slurm))
    if slurm.pam:
        write(folder.common / "bin/pam", "#!/bin/sh\n" + script("lab/pam.sh", module=slurm.pam))
    if slurm.require.cluster:
        conf = render("slurm-default.conf", **common, cluster=DEFAULT_CLUSTER)
        write(folder.common / "slurm-default/slurm.conf", conf)
    remove(controller / "var/lib/mysql")
    if slurm.accounting:
        write(etc / "slurmdbd.conf", render("slurmdbd.conf", **common), 0o600)
        clusters = [cluster, *([DEFAULT_CLUSTER] if slurm.require.cluster else [])]
        commands = sacctmgr_commands(slurm.accounting, site, accounts, clusters, list(partitions))
        write(controller / ".boot/associations", commands)

    for state in _STATE:
        remove(controller / state)
        (controller / state).mkdir(parents=True)
    write(controller / "etc/munge.key", os.urandom(64).hex(), 0o600)
    remove(folder.common / "munge")
    (folder.common / "munge").mkdir()


def _partitions(nodes: list[Node], settings: Settings) -> dict[str, tuple[str, str]]:
    """The nodes and the time limit of each."""
    own = by_value((node.name, str(node.partition)) for node in nodes)
    partitions = {}
    for name in (*own, *settings.slurm.partitions):
        given = settings.slurm.partitions.get(name, Partition())
        members = [*own.get(name, ()), *(given.nodes or ())] or [node.name for node in nodes]
        partitions[name] = fold(members), given.max_time or settings.max_time or "UNLIMITED"
    return partitions


def _cgroup_conf(plan: Plan) -> str:
    """Nothing uses cgroups, but slurmd must not go looking for them."""
    plugins = {"20.11": "", "24.11": "CgroupPlugin=disabled\n"}
    return plugins.get(plan.slurm.version or "", "CgroupPlugin=cgroup/v1\n")
