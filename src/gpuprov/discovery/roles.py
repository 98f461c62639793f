"""What an inventory's hosts are for. Slurm and the hosts outrank the names of their groups."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from gpuprov.discovery.ansible import Inventory
from gpuprov.discovery.found import Found
from gpuprov.probe.slurm import SlurmNode
from gpuprov.site.nodes import by_value, fold

# Each is looked for in the names of groups, in lower case and with _ between the words.
_LOGIN = (r"login|submit|user_?interface", r"(^|_)(head|front)(_?(node|end))?s?($|_)")
"""The first that any host has."""
_CONTROLLER = r"^(?!.*(kube|k8s|k3s|ansible)).*(control|master|slurmctld|slurm_?server|^sms$)"
_COMPUTE = r"compute|worker|gpu|exec|slurmd($|_)|^(slurm_?|c)?nodes?$"
_STORAGE = r"^(?!.*(client|mount)).*(storage|nfs|lustre|beegfs|gpfs|ceph|(^|_)(oss|mds|mgs))"
_OWN_MACHINE = ("localhost", "127.0.0.1")


@dataclass(frozen=True)
class Roles:
    inventory: Inventory

    @property
    def login(self) -> list[str]:
        return next(filter(None, map(self._in_groups, _LOGIN)), [])

    @property
    def controllers(self) -> list[str]:
        """Where no group is for logins, users log in to the one of these that has Slurm."""
        return self._in_groups(_CONTROLLER)

    @property
    def bastions(self) -> list[str]:
        """The last resort, since most are only for jumping through."""
        return self._in_groups("bastion")

    def to_read(self, slurm: Mapping[str, SlurmNode], login: Collection[str]) -> list[str]:
        """The hosts that may be compute nodes, under Slurm's names for them."""
        if slurm:
            return list({_slurm_name(host, slurm) for host in self._hosts} & _in_partitions(slurm))
        named = set(self._in_groups(_COMPUTE))
        return [host for host in self._hosts if host in named or host not in login]

    def compute_among(self, found: Sequence[Found]) -> list[Found]:
        """Without Slurm: those with GPUs, or in a group of compute nodes. Failing that, any."""
        known = {*self._in_groups(_COMPUTE), *(each.name for each in found if each.gpu)}
        storage = set(self.storage(known, ()))
        others = [each for each in found if each.name not in storage]
        return [each for each in others if each.name in known or each.unread or not known]

    def storage(self, compute: Collection[str], login: Collection[str]) -> list[str]:
        """A group that holds compute nodes is one of clients, whatever its name."""
        groups = self.inventory.groups
        of_clients = set().union(*(groups[host] for host in groups if _is_among(host, compute)))
        return [host for host in self._in_groups(_STORAGE, of_clients) if host not in login]

    def left_out(self, placed: Collection[str], slurm: Mapping[str, SlurmNode]) -> Iterator[str]:
        """A line for each reason. `placed` are the nodes that are accounted for."""
        hosts = [host for host in self.inventory.groups if not _is_among(host, placed)]
        for reason, names in by_value((host, self._why(host, slurm)) for host in hosts).items():
            yield f"{fold(names)}: left out: {reason}"
        listed = {_slurm_name(host, slurm) for host in self.inventory.groups}
        if self.inventory.groups and (others := _in_partitions(slurm) - {*placed, *listed}):
            yield f"{fold(others)}: left out: in Slurm, but not in the inventory"

    def _why(self, host: str, slurm: Mapping[str, SlurmNode]) -> str:
        if host in _OWN_MACHINE:
            return "it is Ansible's own machine"
        if (node := slurm.get(_slurm_name(host, slurm))) and node.partitions:
            return "not among the nodes that were asked for"
        why = "in no partition of Slurm's" if slurm else "not known to be a compute node"
        return f"{why}, and no login or storage node"

    @property
    def _hosts(self) -> list[str]:
        return [host for host in self.inventory.groups if host not in _OWN_MACHINE]

    def _in_groups(self, pattern: str, but: Collection[str] = ()) -> list[str]:
        groups = self.inventory.groups
        names = set().union(*groups.values()).difference(but)
        matching = {name for name in names if re.search(pattern, name.lower().replace("-", "_"))}
        return [host for host in self._hosts if groups[host] & matching]


def _slurm_name(host: str, slurm: Collection[str]) -> str:
    """Inventories often have the domain, which Slurm's names lack."""
    return host if host in slurm else host.partition(".")[0]


def _is_among(host: str, nodes: Collection[str]) -> bool:
    return _slurm_name(host, nodes) in nodes


def _in_partitions(slurm: Mapping[str, SlurmNode]) -> set[str]:
    """Login nodes may be in slurm.conf too, in no partition."""
    return {name for name, node in slurm.items() if node.partitions}
