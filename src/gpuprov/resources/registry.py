"""Every kind of resource, under the step of the deploy that applies it. Drift compares them all."""

from collections.abc import Iterable

from gpuprov.probe.frame import Section
from gpuprov.resources import Resource
from gpuprov.resources.accounts.resource import Accounts
from gpuprov.resources.commands.programs import Programs
from gpuprov.resources.commands.resource import CommandFiles
from gpuprov.resources.commands.switch import Switch
from gpuprov.resources.conda.no_lock import CondaNoLock
from gpuprov.resources.conda.resource import BaseConda, Condarc, ShellInit
from gpuprov.resources.driver.resource import Driver
from gpuprov.resources.envs.resource import Envs
from gpuprov.resources.envs.unlisted import UnlistedEnvs
from gpuprov.resources.former_users.resource import FormerUsers, FormerUsersWithoutSudo
from gpuprov.resources.gpus.resource import Hardware
from gpuprov.resources.keys.resource import Keys
from gpuprov.resources.permissions.resource import Permissions
from gpuprov.resources.profiles.resource import ProfileFiles, ProfilesLoad
from gpuprov.resources.root.resource import Root, RootIsVisible
from gpuprov.resources.slurm_includes.resource import SlurmIncludes
from gpuprov.resources.storage.resource import ManagedFilesystem, Mount, RootMount
from gpuprov.topology import Topology

STEPS: dict[str, list[type[Resource]]] = {
    "accounts": [FormerUsers, Accounts],
    "keys": [Keys],
    "work_folders": [ManagedFilesystem],
    "slurm_includes": [SlurmIncludes],
    "conda": [RootMount, Root, BaseConda, Condarc, CondaNoLock, ShellInit],
    "profiles": [RootMount, Root, ProfileFiles],
    "commands": [
        RootMount,
        Root,
        Programs,
        CommandFiles,
        UnlistedEnvs,
        FormerUsersWithoutSudo,
        Permissions,
    ],
    "envs": [RootMount, Root, Envs, Switch],
    "mounts": [Mount],
    "gpus": [Hardware],
    "driver": [Driver],
    "access": [RootIsVisible, ProfilesLoad],
}


def wanted(topology: Topology, node: str, steps: Iterable[str] = STEPS) -> list[Resource]:
    kinds = dict.fromkeys(kind for step in steps for kind in STEPS[step])
    return [resource for kind in kinds for resource in kind.wanted(topology, node)]


def sections(topology: Topology, node: str, steps: Iterable[str] = STEPS) -> list[Section]:
    resources = wanted(topology, node, steps)
    return list(dict.fromkeys(section for each in resources for section in each.sections))


def has_work(topology: Topology, step: str) -> bool:
    """Whether any available node has something to do in the step."""
    nodes = filter(topology.is_available, topology.site.nodes)
    return any(not r.is_prerequisite for node in nodes for r in wanted(topology, node, [step]))
