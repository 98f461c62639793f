"""Mounts, groups' work folders and quotas. Nothing is made where the filesystem is absent."""

from collections.abc import Iterable

from gpuprov.errors import InputError
from gpuprov.operations.define import checked, manages
from gpuprov.resources import Resource
from gpuprov.resources.storage.filesystem import WantedFilesystem
from gpuprov.site.filesystems import InnerFolder, Limits, MountPoint
from gpuprov.site.values import Many, Model, Name


class _Arguments(Model):
    mount: MountPoint
    type: Name | None = None
    folder: InnerFolder = "."
    user: Name | None = None
    group: Name | None = None
    members: Many[Name] = ()
    limits: Limits = Limits()


@manages("mounts")
def mounted(mount: str, type: str | None = None) -> list[Resource]:  # noqa: A002
    """Fail this host unless a filesystem is mounted at this very path, and answers.

    + mount: the mount point
    + type: such as `lustre` or `nfs`
    """
    given = checked(_Arguments, mount=mount, type=type)
    return [WantedFilesystem(given.mount, given.type)]


@manages("work_folders")
def work_folder(mount: str, folder: str, group: str, members: Iterable[str] = ()) -> list[Resource]:
    """Make a setgid folder for a group, with a subfolder for each member. Needs `_sudo=True`.

    + mount: the mount point
    + folder: the group's folder, relative to it
    + group: a group that exists
    + members: users in that group

    **Example:**

    .. code:: python

        storage.work_folder("/lustreFS", "data/vision", "vision", ["alice"], _sudo=True)
    """
    given = checked(_Arguments, mount=mount, folder=folder, group=group or "", members=members)
    work = {given.folder: (str(given.group), given.members)}
    return [WantedFilesystem(given.mount, work=work, is_strict=True)]


@manages(None)
def quota(
    mount: str,
    user: str | None = None,
    group: str | None = None,
    space: str = "0",
    files: int = 0,
    soft_space: str = "0",
    soft_files: int = 0,
) -> list[Resource]:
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
    given = checked(_Arguments, mount=mount, user=user, group=group, limits=limits)
    quotas = {f"u:{given.user}" if given.user else f"g:{given.group}": given.limits}
    return [WantedFilesystem(given.mount, quotas=quotas, warn_at=None, is_strict=True)]
