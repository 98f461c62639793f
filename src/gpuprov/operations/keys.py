"""Users' authorized keys, and the host keys of their own sshds."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from pyinfra import host
from pyinfra.api import operation

from gpuprov import node
from gpuprov.operations.mending import mend
from gpuprov.operations.step import Commands, failing_alone
from gpuprov.resources.accounts.probe import key_variables
from gpuprov.resources.keys.compare import WantedKeys, check_keys
from gpuprov.resources.keys.offered import offered_keys
from gpuprov.site.users import User
from gpuprov.site.validation import validated
from gpuprov.site.values import Model, Name


class _Arguments(Model):
    label: Name
    users: dict[Name, User]


@operation()
@failing_alone
def authorized(user: str, keys: str | Iterable[str], label: str = "deploy") -> Commands:
    """Let these public keys log in as a user, and revoke those that this label added before.

    + user: the account. Any but the login's own needs `_sudo=True`
    + keys: lines as in id_ed25519.pub
    + label: marks the lines that are added. Other lines are kept

    **Example:**

    .. code:: python

        keys.authorized(user="alice", keys=[Path("alice.pub").read_text()], _sudo=True)
    """
    yield from _steps(label, user, {"keys": keys, "sshd": False}, revoke=True)


@operation()
@failing_alone
def sshd_host_key(user: str) -> Commands:
    """Make `~/.ssh/cluster_user_sshd` on the node, unless it is there.

    + user: the account. Any but the login's own needs `_sudo=True`
    """
    yield from _steps("deploy", user, {"sshd": True}, revoke=False)


def library(wanted: WantedKeys) -> str:
    return node.script("people/keys.sh", **key_variables(wanted.label, wanted.sudo))


def _steps(label: str, name: str, user: dict[str, Any], revoke: bool) -> Commands:
    data = {"label": label, "users": {name: user}}
    given = validated(_Arguments, data, lambda _: "arguments", folder=Path.cwd())
    wanted = WantedKeys(given.label, given.users, revoke=revoke)
    names = [host.data.get("ssh_hostname") or host.name.rpartition("/")[2]]
    offered = partial(
        offered_keys, names, host.data.get("ssh_config_file"), host.data.get("ssh_key")
    )
    yield from mend(
        host,
        [wanted.section],
        lambda readings: check_keys(host.name, wanted, readings["keys"], offered),
        library(wanted),
        strict=True,
    )
