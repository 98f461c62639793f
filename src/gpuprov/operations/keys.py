"""Users' authorized keys, and the host keys of their own sshds."""

from collections.abc import Iterable
from typing import Any

from pyinfra import host

from gpuprov.operations.define import checked, manages
from gpuprov.resources import Resource
from gpuprov.resources.keys.compare import WantedKeys
from gpuprov.resources.keys.resource import Keys
from gpuprov.site.users import User
from gpuprov.site.values import Model, Name


class _Arguments(Model):
    label: Name
    users: dict[Name, User]


@manages("keys")
def authorized(user: str, keys: str | Iterable[str], label: str = "deploy") -> list[Resource]:
    """Let these public keys log in as a user, and revoke those that this label added before.

    + user: the account. Any but the login's own needs `_sudo=True`
    + keys: lines as in id_ed25519.pub
    + label: marks the lines that are added. Other lines are kept

    **Example:**

    .. code:: python

        keys.authorized(user="alice", keys=[Path("alice.pub").read_text()], _sudo=True)
    """
    return [_keys(label, user, {"keys": keys, "sshd": False}, revoke=True)]


@manages(None)
def sshd_host_key(user: str) -> list[Resource]:
    """Make `~/.ssh/cluster_user_sshd` on the node, unless it is there.

    + user: the account. Any but the login's own needs `_sudo=True`
    """
    return [_keys("deploy", user, {"sshd": True}, revoke=False)]


def _keys(label: str, name: str, user: dict[str, Any], revoke: bool) -> Keys:
    given = checked(_Arguments, label=label, users={name: user})
    ssh_name = host.data.get("ssh_hostname") or host.name.rpartition("/")[2]
    wanted = WantedKeys(given.label, given.users, revoke=revoke)
    return Keys(wanted, [ssh_name], host.data.get("ssh_config_file"), is_strict=True)
