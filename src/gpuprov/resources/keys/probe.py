"""The public keys in a node's homes."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from gpuprov import node
from gpuprov.probe.frame import Reading, Section
from gpuprov.resources.privileges import privileged_probe

HERE = Path(__file__).parent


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


def ledger_folder(label: str) -> str:
    """Has a file for each user whose home holds keys with this label."""
    return f"/var/lib/gpuprov/keys-1/{label}"


def key_variables(label: str, with_ledger: bool) -> dict[str, str]:
    """What the scripts on keys are given. The 1 in the mark and the ledger is their format."""
    return {
        "own_ssh": node.script(HERE / "own_ssh.sh", mark=f"gpuprov-1:{label}"),
        "ledger": ledger_folder(label) if with_ledger else "",
    }


def keys_section(label: str, names: Iterable[str], sudo: bool, with_login: bool) -> Section:
    given = {"names": " ".join(names), "with_login": "yes" * with_login}
    script = node.script(HERE / "probe.sh", **given, **key_variables(label, sudo))
    return Section("keys", privileged_probe(script, sudo))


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
