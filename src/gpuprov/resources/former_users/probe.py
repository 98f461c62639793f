"""A node's roster of all whom the site has ever listed, and what those who left still have."""

from dataclasses import dataclass, field
from pathlib import Path

from gpuprov import node
from gpuprov.probe.frame import Reading, Section
from gpuprov.resources.keys.probe import ledger_folder
from gpuprov.site import Site
from gpuprov.site.scheduler import Scheduler

FORMAT = "1"
_HERE = Path(__file__).parent


@dataclass
class Roster:
    format: str | None = None
    users: set[str] = field(default_factory=set)
    groups: set[str] = field(default_factory=set)
    former: dict[str, list[str]] = field(default_factory=dict)
    """The gids of each user who has left, with the primary one first."""
    gids: dict[str, str] = field(default_factory=dict)
    local_members: dict[str, list[str]] = field(default_factory=dict)


def roster_section(site: Site, roster: str) -> Section:
    script = _script(site, roster, "groups.sh", groups=" ".join(site.groups))
    return Section("roster", script, is_local=True)


def jobs_section(site: Site, roster: str, scheduler: Scheduler) -> Section:
    """Apart from the roster, which is then read even if Slurm hangs."""
    script = scheduler.shell_setup + _script(site, roster, "jobs.sh")
    return Section("sshd-jobs", script, is_local=True)


def _script(site: Site, roster: str, name: str, **variables: str) -> str:
    given = {"roster": roster, "ledger": ledger_folder(site.name), "people": "\n".join(site.people)}
    return node.script(_HERE / "former.sh", _HERE / name, **given, **variables)


def parse_roster(reading: Reading) -> Roster:
    found = Roster()
    for line in reading.text.splitlines():
        match line.split():
            case ["format", version]:
                found.format = version
            case ["user", name]:
                found.users.add(name)
            case ["group", name]:
                found.groups.add(name)
            case ["former", name, *gids]:
                found.former[name] = gids
            case ["gid", name, gid, *members]:
                found.gids[name], found.local_members[name] = gid, members
    return found


def roster_text(users: set[str], groups: set[str]) -> str:
    lines = [f"user {name}" for name in users] + [f"group {name}" for name in groups]
    return "\n".join([f"format {FORMAT}", *sorted(lines), ""])
