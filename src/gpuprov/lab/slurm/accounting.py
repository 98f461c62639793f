"""The clusters, accounts, QOS and users in a lab's accounting database."""

import shlex

from gpuprov.lab.accounts import Accounts
from gpuprov.lab.slurm.settings import Accounting
from gpuprov.site import Site

_DEFAULT_QOS = "normal"
"""slurmdbd makes this one by itself."""


def sacctmgr_commands(
    accounting: Accounting, site: Site, people: Accounts, clusters: list[str], partitions: list[str]
) -> str:
    """A script that fills an empty database. Every user may use every account and QOS."""
    assert site.scheduler
    accounts = _distinct(*accounting.accounts, site.scheduler.account) or ["lab"]
    qos = _distinct(_DEFAULT_QOS, *accounting.qos, site.scheduler.qos, site.sshd.qos, site.jobs.qos)
    commands = [["add", "qos", name] for name in qos[1:]]
    for name in clusters:
        commands.append(
            ["add", "cluster", name, f"QOS={','.join(qos)}", f"DefaultQOS={_DEFAULT_QOS}"]
        )
    users = ",".join(user.name for user in people.users)
    association = [f"Accounts={','.join(accounts)}", f"DefaultAccount={accounts[0]}"]
    if accounting.per_partition:
        association.append(f"Partitions={','.join(partitions)}")
    commands += [["add", "account", ",".join(accounts)], ["add", "user", users, *association]]
    return "".join(f"sacctmgr --immediate {shlex.join(words)}\n" for words in commands)


def _distinct(*names: str | None) -> list[str]:
    return list(dict.fromkeys(filter(None, names)))
