"""Slurm's configuration for a lab, and its records."""

import os
import re
from collections import defaultdict

from gpuprov.lab.devices import device_files
from gpuprov.lab.folder import Folder, remove, write
from gpuprov.lab.plan import CONTROLLER, Plan
from gpuprov.lab.settings import Settings
from gpuprov.lab.templates import render
from gpuprov.site import Site
from gpuprov.site.nodes import fold
from gpuprov.site.scheduler import Scheduler
from gpuprov.slurm.units import mebibytes


def configure_slurm(folder: Folder, plan: Plan, site: Site, settings: Settings) -> None:
    scheduler = site.scheduler or Scheduler()
    nodes = [node for node in plan.nodes.values() if node.partition]
    members = defaultdict(list)
    for node in nodes:
        members[node.partition].append(node.name)
    devices = {node.name: device_files(node.gpu) if node.gpu else [] for node in nodes}
    conf = render(
        "slurm.conf",
        plan=plan,
        cluster=site.name.lower(),
        controller=plan.nodes[CONTROLLER],
        user="root" if plan.as_root else plan.admin,
        nodes=nodes,
        devices=devices,
        partitions={name: fold(names) for name, names in members.items()},
        default=scheduler.partition if scheduler.partition in members else nodes[0].partition,
        cpus=max(64, scheduler.build.cpus),
        memory=max(512_000, mebibytes(scheduler.build.memory)),
        max_time=settings.max_time or "UNLIMITED",
        first_job=_first_job(folder),
    )
    etc = folder.common / "slurm"
    write(etc / "slurm.conf", conf)
    write(etc / "gres.conf", render("gres.conf", nodes=nodes, devices=devices))
    # Nothing uses cgroups, but slurmd must not go looking for them.
    write(etc / "cgroup.conf", "CgroupPlugin=cgroup/v1\n")

    controller = folder.disk(CONTROLLER)
    remove(controller / "var/spool/slurmctld")
    (controller / "var/spool/slurmctld").mkdir(parents=True)
    write(controller / "etc/munge.key", os.urandom(64).hex(), 0o600)
    remove(folder.common / "munge")
    (folder.common / "munge").mkdir()


def parse_jobs(text: str) -> list[dict[str, str]]:
    """The records that `scontrol --oneliner show job` prints, oldest first."""
    jobs = [
        dict(re.findall(r"([\w:/]+)=(.*?)(?= +[A-Z][\w:/]*=| *$)", line))
        for line in text.splitlines()
        if line.startswith("JobId=")
    ]
    return sorted(jobs, key=lambda job: int(job["JobId"]))


def _first_job(folder: Folder) -> int:
    """Each start has an empty queue, but the disks may still name the jobs of the last."""
    log = folder.logs / "slurmctld.log"
    used = re.findall(r"JobId=(\d+)", log.read_text(errors="replace")) if log.exists() else []
    return max(map(int, used), default=0) + 1
