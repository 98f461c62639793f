"""Environments."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

from gpuprov.errors import InputError
from gpuprov.operations.define import checked, manages
from gpuprov.pyinfra_internals import current_host
from gpuprov.resources import Resource
from gpuprov.resources.commands.resource import ActivationFiles
from gpuprov.resources.envs.resource import Envs
from gpuprov.resources.root.resource import Root
from gpuprov.resources.root.routes import Routes
from gpuprov.site import RootSettings, Software
from gpuprov.site.consistency import software_inconsistencies
from gpuprov.site.nodes import LOCAL, ArchName, Nodes, fold
from gpuprov.site.root_length import refuse_long_root
from gpuprov.site.values import Many, Name


class _Activation(RootSettings):
    envs: Many[Name]
    archs: dict[ArchName, Nodes]


@manages("envs")
def built(
    root: str,
    env: str,
    file: str,
    arch: str = "default",
    modules: list[str] | None = None,
    scheduler: dict[str, Any] | None = None,
    network: dict[str, Any] | None = None,
    **settings: Any,
) -> list[Resource]:
    """Lock an env for this host's hardware, build it here, and publish it as ROOT/envs/ENV_ARCH.

    + root: a new or empty folder, or one that gpuprov has used
    + env: its name
    + file: an environment.yml or a project's file. Its lock is kept in `./locks/`.
    + arch: the name of this host's kind of hardware
    + modules: loaded before the env
    + scheduler: the keys of the site file's `scheduler`, to build in a job on this host
    + network: the keys of the site file's `network`
    + settings: the other keys of an env in the site file, such as `sources` and `checks`

    **Example:**

    .. code:: python

        envs.built(root="/shared/gpuprov", env="train", file="train.yml", arch="rome")
    """
    given = checked(
        Software,
        root=root,
        scheduler=scheduler,
        network=network,
        compute={arch: {"nodes": LOCAL}},
        profiles={env: {"modules": modules}} if modules else None,
        envs={env: {"file": file, "profile": env if modules else None, **settings}},
    )
    if problems := [f"arguments: {cause}" for _, cause in software_inconsistencies(given)]:
        raise InputError(*problems)
    refuse_long_root(given, installs_conda=False)
    return [Root(given), Envs(given, {arch: current_host().name})]


@manages(None)
def activation(
    root: str, envs: list[str], archs: Mapping[str, Any] | None = None
) -> list[Resource]:
    """Install ROOT/bin/activate_gpu_env, and a modulefile for each env.

    + root: the root of `built`
    + envs: their names, the default first
    + archs: the nodes of each architecture, where there are several

    **Example:**

    .. code:: python

        envs.activation(root="/shared/gpuprov", envs=["train"], archs={"rome": "gpu[11-20]"})
    """
    given = checked(_Activation, root=root, envs=envs, archs=archs or {"default": LOCAL})
    for (one, nodes), (other, others) in combinations(given.archs.items(), 2):
        if twice := set(nodes) & set(others):
            raise InputError(f"arguments: {fold(twice)} is in both {one} and {other}")
    return [Root(given), ActivationFiles(given, Routes(given.envs, given.archs))]
