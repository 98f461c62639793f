"""A node's accounts and packages."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from gpuprov import node
from gpuprov.probe.frame import Reading, Section


@dataclass
class AccountState:
    uids: dict[str, int] = field(default_factory=dict)
    gids: dict[str, int] = field(default_factory=dict)
    memberships: dict[str, set[int]] = field(default_factory=dict)
    local_groups: set[str] = field(default_factory=set)
    packages: set[str] | None = field(default_factory=set)
    """None where no package manager is known."""
    has_apt: bool = False
    profile_d: tuple[str, str] | None = None
    """Its mode and sha256."""


def accounts_section(
    users: Iterable[str], groups: Iterable[str], packages: Iterable[str], profile_d: str
) -> Section:
    lists = {"users": users, "groups": groups, "packages": packages}
    words = {name: " ".join(items) for name, items in lists.items()}
    script = node.script(Path(__file__).with_name("probe.sh"), profile_d=profile_d, **words)
    return Section("accounts", script, is_local=True)


def parse_accounts(reading: Reading) -> AccountState:
    found = AccountState()
    for line in reading.text.splitlines():
        match line.split():
            case ["user", name, uid, *gids] if "".join([uid, *gids]).isdecimal():
                found.uids[name], found.memberships[name] = int(uid), set(map(int, gids))
            case ["group", name, gid, source] if gid.isdecimal():
                found.gids[name] = int(gid)
                found.local_groups |= {name} if source == "local" else set()
            case ["package", name] if found.packages is not None:
                found.packages.add(name)
            case ["apt"]:
                found.has_apt = True
            case ["no_package_manager"]:
                found.packages = None
            case ["profile_d", mode, sha256, _]:
                found.profile_d = mode, sha256
    return found
