"""The keys that users should have in ~/.ssh, against those that they have."""

import base64
import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from gpuprov.findings import Outcome
from gpuprov.probe.frame import Reading, Section
from gpuprov.resources import Subject
from gpuprov.resources.keys.probe import Home, Homes, keys_section, parse_keys
from gpuprov.site.filesystems import is_within
from gpuprov.site.users import User

Offered = Callable[[], set[str] | None]
"""The keys that the controller may be logged in with. None if they cannot be told."""


@dataclass(frozen=True)
class WantedKeys:
    label: str
    """Marks the lines that are this site's to revoke."""
    users: Mapping[str, User]
    sudo: bool = False
    with_login: bool = False
    """The login's own account is looked at even if it is not listed."""
    revoke: bool = True

    @property
    def section(self) -> Section:
        return keys_section(self.label, self.users, self.sudo, self.with_login)


def check_keys(
    node: str, wanted: WantedKeys, reading: Reading, offered: Offered, unmounted: Sequence[str] = ()
) -> Iterator[Outcome]:
    if reading.status != "ok":
        yield Subject(node, "keys").unreadable(reading)
        return
    homes = parse_keys(reading)
    others = [name for name in wanted.users if not homes.as_root and name != homes.login]
    if others:
        reason = f"{', '.join(others)} {'is' if len(others) == 1 else 'are'} not covered"
        yield Subject(node, "keys").unchecked(f"{reason}: only root can reach other users' homes")
    for name, home in homes.of.items():
        if name in others or (name not in wanted.users and not home.ours and home.flags):
            continue
        subject, user = Subject(node, f"keys of {name}"), wanted.users.get(name, User(sshd=False))
        if obstacle := _obstacle(subject, name, user, home, homes, unmounted):
            yield obstacle
            continue
        in_use = offered if name == homes.login else None
        found = list(_home(subject, name, user, home))
        found += _authorized(subject, name, user, home, in_use, wanted.revoke)
        yield from found or [subject.passed()]


def _obstacle(
    subject: Subject, name: str, user: User, home: Home, homes: Homes, unmounted: Sequence[str]
) -> Outcome | None:
    """What one user does to their own home is a warning, so that it stops no deploy."""
    can_make = homes.as_root and user.uid is not None
    if absent := [mount for mount in unmounted if is_within(home.path, mount)]:
        return subject.error(f"the home {home.path}", f"{absent[0]} is not mounted", "Mount it.")
    if "unknown" in home.flags:
        fix = "Correct the name, or make the account."
        return None if can_make else subject.error("an account", f"there is no user {name}", fix)
    if "end" not in home.flags:
        return subject.unchecked(f"{home.path} could not be read as {name}")
    if home.problem:
        return subject.warning("keys that can be read", home.problem, f"Ask {name} to fix it.")
    if "homeless" in home.flags and not can_make:
        fix = f"Make it, or give {name} a uid in the site file."
        return subject.warning("a home", f"{home.path} does not exist", fix)
    return None


def _home(subject: Subject, name: str, user: User, home: Home) -> Iterator[Outcome]:
    if home.flags & {"unknown", "homeless"}:
        yield subject.remedy("a home", f"{name} has none", f"make {name}'s home", "make_home", name)
    if user.sshd and "host_key" not in home.flags:
        actual, action = f"{name} has no sshd host key", f"make {name}'s sshd host key"
        yield subject.remedy("~/.ssh/cluster_user_sshd", actual, action, "in_ssh", name, "host_key")
    if user.keys and "open" in home.flags:
        actual, action = f"others may write {home.path}/.ssh or its keys", f"close {name}'s ~/.ssh"
        yield subject.remedy("closed, as sshd demands", actual, action, "in_ssh", name, "close")


def _authorized(
    subject: Subject, name: str, user: User, home: Home, in_use: Offered | None, revoke: bool
) -> Iterator[Outcome]:
    lines = {key.split()[1]: key for key in user.keys}
    missing = [blob for blob in lines if blob not in home.ours | home.theirs]
    revoked = home.ours - lines.keys() if revoke else set()
    if revoked and in_use:
        offered, is_last = in_use(), not (lines or home.theirs)
        kept = revoked if offered is None or is_last else revoked & offered
        revoked = revoked - kept
        if kept:
            actual = f"{name} keeps {_fingerprints(kept)}, which this login may depend on"
            fix = "List another key, and deploy with an ssh config and agent that offer only that."
            yield subject.warning("revoked", actual, fix)
    changes = [("lacks", "add", missing), ("still has", "revoke", sorted(revoked))]
    if named := [(state, verb, _fingerprints(blobs)) for state, verb, blobs in changes if blobs]:
        actual = f"{name} " + " and ".join(f"{state} {keys}" for state, _, keys in named)
        action = " and ".join(f"{verb} {keys}" for _, verb, keys in named) + f" for {name}"
        added, left = "\n".join(map(lines.__getitem__, missing)), len(home.ours - revoked)
        arguments = name, " ".join(sorted(revoked)), added, left + len(missing)
        yield subject.remedy("the listed keys", actual, action, "set_keys", *arguments)


def _fingerprints(blobs: Iterable[str]) -> str:
    return ", ".join(map(_fingerprint, sorted(blobs)))


def _fingerprint(blob: str) -> str:
    """As ssh-keygen -l prints it."""
    try:
        digest = hashlib.sha256(base64.b64decode(blob)).digest()
    except ValueError:
        return "a damaged key"
    return "SHA256:" + base64.b64encode(digest).decode().rstrip("=")
