import pytest

from gpuprov.discovery.ansible import Inventory
from gpuprov.discovery.roles import Roles
from gpuprov.probe.slurm import SlurmNode


def roles(**hosts):
    """Each host with its groups. A _ in its name stands for a dot."""
    groups = {host.replace("_", "."): set(names.split()) for host, names in hosts.items()}
    return Roles(Inventory(groups))


def slurm(*names, no_partition=()):
    nodes = [SlurmNode(name, partitions=("gpu",)) for name in names]
    return {node.name: node for node in [*nodes, *map(SlurmNode, no_partition)]}


@pytest.mark.parametrize(
    ("groups", "login"),
    [
        ({"a": "bastion", "b": "headnode", "c": "submit_hosts", "d": "slurm-login"}, ["c", "d"]),
        ({"a": "bastion", "b": "Head-Nodes", "c": "frontend"}, ["b", "c"]),
        ({"a": "bastion", "b": "headless"}, []),
    ],
)
def test_login_nodes_are_those_of_the_plainest_groups(groups, login):
    assert roles(**groups).login == login


def test_other_systems_controllers_are_not_asked_for_slurm():
    hosts = roles(a="kube_control_plane", b="slurm-master", c="sms", localhost="control")
    assert hosts.controllers == ["b", "c"]


def test_clients_of_a_filesystem_are_no_storage_nodes():
    hosts = roles(
        disk="nfs", oss="lustre-oss", door="nfs", ctl="nfs_mount beegfs", g1_example="beegfs"
    )
    assert hosts.storage(compute={"g1"}, login=["door"]) == ["disk", "oss"]


def test_slurm_decides_and_all_else_is_named():
    hosts = roles(door="login", g1_example="nfs", g2="compute", pkg="mirror", localhost="cloud")
    known = slurm("g1", "g3", no_partition=["door", "pkg"])
    assert hosts.to_read(known, ["door"]) == ["g1"]
    assert list(hosts.left_out({"door", "g1"}, known)) == [
        "g2,pkg: left out: in no partition of Slurm's, and no login or storage node",
        "localhost: left out: it is Ansible's own machine",
        "g3: left out: in Slurm, but not in the inventory",
    ]
