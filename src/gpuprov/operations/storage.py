"""Mounts, groups' work folders and quotas. Nothing is made where the filesystem is absent."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from pyinfra import host
from pyinfra.api import operation
from pyinfra.api.host import Host

from gpuprov import node
from gpuprov.errors import InputError
from gpuprov.operations.mending import mend
from gpuprov.operations.step import Commands, failing_alone
from gpuprov.resources.storage.filesystem import WantedFilesystem, check_filesystem
from gpuprov.site.filesystems import InnerFolder, Limits, MountPoint
from gpuprov.site.validation import validated
from gpuprov.site.values import Many, Model, Name


class _Arguments(Model):
    mount: MountPoint
    type: Name | None = None
    folder: InnerFolder = "."
    user: Name | None = None
    group: Name | None = None
    members: Many[Name] = ()
    limits: Limits = Limits()


@operation()
@failing_alone
def mounted(mount: str, type: str | None = None) -> Commands:  # noqa: A002
    """Fail this host unless a filesystem is mounted at this very path, and answers.

    + mount: the mount point
    + type: such as `lustre` or `nfs`
    """
    given = _given(mount=mount, type=type)
    yield from filesystem_steps(host, WantedFilesystem(given.mount, given.type))


@operation()
@failing_alone
def work_folder(mount: str, folder: str, group: str, members: Iterable[str] = ()) -> Commands:
    """Make a setgid folder for a group, with a subfolder for each member. Needs `_sudo=True`.

    + mount: the mount point
    + folder: the group's folder, relative to it
    + group: a group that exists
    + members: users in that group

    **Example:**

    .. code:: python

        storage.work_folder("/lustreFS", "data/vision", "vision", ["alice"], _sudo=True)
    """
    given = _given(mount=mount, folder=folder, group=group or "", members=members)
    work = {given.folder: (str(given.group), given.members)}
    yield from filesystem_steps(host, WantedFilesystem(given.mount, work=work), strict=True)


@operation()
@failing_alone
def quota(
    mount: str,
    user: str | None = None,
    group: str | None = None,
    space: str = "0",
    files: int = 0,
    soft_space: str = "0",
    soft_files: int = 0,
) -> Commands:
    """Set a user's or a group's limits, with lfs or setquota. Needs `_sudo=True`.

    + mount: the mount point, on a Lustre client or on the node whose disk it is
    + space: such as `20G`. Zero is no limit
    + files: how many. Zero is no limit
    + soft_space: may be passed for the filesystem's grace period, like `soft_files`

    **Example:**

    .. code:: python

        storage.quota("/lustreFS", group="vision", space="30T", files=20_971_520, _sudo=True)
    """
    if (user is None) == (group is None):
        raise InputError('arguments: give "user" or "group"')
    limits = {"space": str(space), "files": files}
    limits |= {"soft_space": str(soft_space), "soft_files": soft_files}
    given = _given(mount=mount, user=user, group=group, limits=limits)
    quotas = {f"u:{given.user}" if given.user else f"g:{given.group}": given.limits}
    wanted = WantedFilesystem(given.mount, quotas=quotas, warn_at=None)
    yield from filesystem_steps(host, wanted, strict=True)


def filesystem_steps(host: Host, wanted: WantedFilesystem, strict: bool = False) -> Commands:
    scripts = "people/mounted.sh", "people/storage.sh"
    library = node.script(*scripts, mount=wanted.mount, lustre="y" * wanted.lustre)
    compare = partial(check_filesystem, host.name, wanted)
    yield from mend(host, wanted.sections, compare, library, wanted.sudo, strict=strict)


def _given(**arguments: Any) -> _Arguments:
    return validated(_Arguments, arguments, lambda _: "arguments", folder=Path.cwd())
