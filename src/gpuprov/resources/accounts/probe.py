"""A node's accounts and packages, and the public keys in its homes."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from gpuprov import node
from gpuprov.probe.frame import Reading, Section
from gpuprov.probe.rights import as_root


@dataclass
class Accounts:
    uids: dict[str, int] = field(default_factory=dict)
    gids: dict[str, int] = field(default_factory=dict)
    memberships: dict[str, set[int]] = field(default_factory=dict)
    local_groups: set[str] = field(default_factory=set)
    packages: set[str] | None = field(default_factory=set)
    """None where no package manager is known."""
    profile_d: tuple[str, str] | None = None
    """Its mode and sha256."""


def accounts_section(
    users: Iterable[str], groups: Iterable[str], packages: Iterable[str], profile_d: str
) -> Section:
    lists = {"users": users, "groups": groups, "packages": packages}
    words = {name: " ".join(items) for name, items in lists.items()}
    return Section.from_file("accounts", profile_d=profile_d, **words)


def parse_accounts(reading: Reading) -> Accounts:
    found = Accounts()
    for line in reading.text.splitlines():
        match line.split():
            case ["user", name, uid, *gids] if "".join([uid, *gids]).isdecimal():
                found.uids[name], found.memberships[name] = int(uid), set(map(int, gids))
            case ["group", name, gid, source] if gid.isdecimal():
                found.gids[name] = int(gid)
                found.local_groups |= {name} if source == "local" else set()
            case ["package", name] if found.packages is not None:
                found.packages.add(name)
            case ["no_package_manager"]:
                found.packages = None
            case ["profile_d", mode, sha256, _]:
                found.profile_d = mode, sha256
    return found


@dataclass
class Home:
    path: str = ""
    flags: set[str] = field(default_factory=set)
    """unknown (no such account), homeless, host_key, open (others may write), end (all was read)"""
    problem: str | None = None
    ours: set[str] = field(default_factory=set)
    """The keys that carry the mark, in base64."""
    theirs: set[str] = field(default_factory=set)


@dataclass
class Homes:
    login: str = ""
    as_root: bool = False
    of: dict[str, Home] = field(default_factory=dict)
    """Without root, other users' are absent."""


def key_variables(label: str, with_ledger: bool) -> dict[str, str]:
    """What the scripts on keys are given. The 1 in the mark and the ledger is their format."""
    return {
        "own_ssh": node.script("people/own_ssh.sh", mark=f"gpuprov-1:{label}"),
        "ledger": f"/var/lib/gpuprov/keys-1/{label}" if with_ledger else "",
    }


def keys_section(label: str, names: Iterable[str], sudo: bool, with_login: bool) -> Section:
    given = {"names": " ".join(names), "with_login": "yes" * with_login}
    script = node.script("sections/keys.sh", **given, **key_variables(label, sudo))
    return Section("keys", as_root(script, sudo))


def parse_keys(reading: Reading) -> Homes:
    homes = Homes()
    for line in reading.text.split("\n"):
        match line.split(" ", 2):
            case ["-", "login", name]:
                homes.login = name
            case ["-", "root"]:
                homes.as_root = True
            case [name, "unknown" | "homeless" | "host_key" | "open" | "end" as flag]:
                homes.of.setdefault(name, Home()).flags.add(flag)
            case [name, "home", path]:
                homes.of.setdefault(name, Home(path))
            case [name, "problem", text] if name in homes.of:
                homes.of[name].problem = text
            case [name, "ours" | "theirs" as whose, blob] if name in homes.of:
                getattr(homes.of[name], whose).add(blob)
    return homes
