"""Inventories of whole sites, with their service hosts. The lab's GPUs are stand-ins."""

import re

import pytest

from gpuprov.site import load_site
from gpuprov.site.nodes import fold

NFS_CLIENTS = """
[login]
door
[compute]
g[1:2]
[nfs]
disk
[admin]
ctl
[nfs_mount:children]
compute
login
[slurm-nfs-client:children]
compute
"""
SERVICES = """
all:
  children:
    cloud_api: {hosts: {localhost: }}
    mirror: {hosts: {pkg: }}
    controller: {hosts: {ctl: }}
    submit_hosts: {hosts: {door: }}
    workers:
      children:
        a100: {hosts: {g1: , g2: }}
"""
NO_ROLES = "[rack1]\ng1\npkg\n[rack2]\ng2\n[master]\nctl\n"
SITE = """
    login: {nodes: door}
    storage: {nodes: "disk,ctl,pkg"}
    compute: {a100: {nodes: "g[1-2]", gpu: {model: A100}}}
"""


@pytest.fixture(scope="module", params=["slurm", pytest.param("", marks=pytest.mark.slow)])
def lab(request, make_module_lab):
    return make_module_lab(SITE + ("    scheduler: {partition: gpu}" if request.param else ""))


def discover(lab, folder, inventory):
    """The login, compute and storage nodes, and those that are named as left out."""
    (folder / "hosts").write_text(inventory)
    done = lab.gpuprov("discover", "--ansible", folder / "hosts", "--output", folder / "site.yaml")
    assert done.returncode == 0, done.stderr
    site = load_site(folder / "site.yaml")
    assert bool(site.scheduler) == bool(lab.site.scheduler)
    left_out = ",".join(sorted(re.findall(r"(?m)^(\S+): left out", done.stderr)))
    storage = site.storage.nodes if site.storage else ()
    return fold(site.login_nodes), fold(site.class_of), fold(storage), left_out


def test_clients_of_nfs_stay_compute_nodes(lab, tmp_path):
    assert discover(lab, tmp_path, NFS_CLIENTS) == ("door", "g[1-2]", "disk", "ctl")


def test_service_hosts_are_left_out_and_named(lab, tmp_path):
    assert discover(lab, tmp_path, SERVICES) == ("door", "g[1-2]", "", "ctl,pkg,localhost")


@pytest.mark.slow
def test_where_the_groups_say_little_slurm_or_the_gpus_decide(lab, tmp_path):
    login, left_out = ("ctl", "pkg") if lab.site.scheduler else ("", "ctl,pkg")
    assert discover(lab, tmp_path, NO_ROLES) == (login, "g[1-2]", "", left_out)
