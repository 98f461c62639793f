"""The accounts, groups and system packages that a node should have, against those that it has."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

from gpuprov.findings import Outcome
from gpuprov.node import script
from gpuprov.probe.frame import Reading, Section
from gpuprov.resources.accounts.probe import Accounts, accounts_section, parse_accounts
from gpuprov.resources.remedy import Subject, trouble
from gpuprov.site import Site
from gpuprov.site.duties import has_users, keeps_homes, may_sudo, people
from gpuprov.site.users import User


@dataclass(frozen=True)
class WantedSystem:
    site: Site
    node: str

    @property
    def sudo(self) -> bool:
        return may_sudo(self.site, self.node)

    @property
    def users(self) -> list[str]:
        return people(self.site) if self.sudo else []

    @property
    def groups(self) -> list[str]:
        """Without root, one node's word on them is enough."""
        return list(self.site.groups) if self.sudo or keeps_homes(self.site, self.node) else []

    @property
    def packages(self) -> tuple[str, ...]:
        return self.site.system.packages if has_users(self.site, self.node) else ()

    @property
    def profile_d(self) -> str:
        wanted = self.site.system.profile_d and self.sudo and has_users(self.site, self.node)
        return f"/etc/profile.d/gpuprov-{self.site.name}.sh" if wanted else ""

    @property
    def sections(self) -> list[Section]:
        users = people(self.site) if self.groups else self.users
        asked = (users, self.groups, self.packages, self.profile_d)
        return [accounts_section(*asked)] if any(asked) else []


def check_system(wanted: WantedSystem, reading: Reading) -> Iterator[Outcome]:
    """In the order in which they must be mended."""
    if reason := trouble(reading):
        yield Subject(wanted.node, "accounts").unchecked(reason)
        return
    found = parse_accounts(reading)
    yield from (_group(wanted, name, found) for name in wanted.groups)
    yield from (_user(wanted, name, found) for name in wanted.users)
    for name in wanted.groups:
        yield from _members(wanted, name, found)
    if wanted.packages:
        yield _packages(wanted, found)
    if wanted.profile_d:
        yield _profile_d(wanted, found)


def _group(wanted: WantedSystem, name: str, found: Accounts) -> Outcome:
    subject, gid = Subject(wanted.node, f"group {name}"), wanted.site.groups[name].gid
    if name in found.gids:
        return _same_id(subject, "gid", gid, found.gids[name])
    absent = "a group", f"there is no group {name}"
    if gid is None and wanted.sudo:
        return subject.error(*absent, "Correct the name, or give it a gid to have it made.")
    return subject.mend_if(wanted.sudo, *absent, f"make group {name}", "groupadd", "-g", gid, name)


def _user(wanted: WantedSystem, name: str, found: Accounts) -> Outcome:
    subject, uid = Subject(wanted.node, f"user {name}"), wanted.site.users.get(name, User()).uid
    if name in found.uids:
        return _same_id(subject, "uid", uid, found.uids[name])
    absent = "an account", f"there is no user {name}"
    if uid is None:
        return subject.error(*absent, "Correct the name, or give it a uid to have it made.")
    home = f"{wanted.site.accounts.homes}/{name}"
    return subject.mend(*absent, f"make user {name}", "add_user", name, uid, home)


def _same_id(subject: Subject, kind: str, wanted: int | None, actual: int) -> Outcome:
    if wanted in (None, actual):
        return subject.passed()
    fix = "Correct the site file, or renumber it and its files by hand."
    return subject.error(f"{kind} {wanted}", f"{subject.check} has {kind} {actual}", fix)


def _members(wanted: WantedSystem, name: str, found: Accounts) -> Iterator[Outcome]:
    site, subject = wanted.site, Subject(wanted.node, f"group {name}")
    if name not in found.gids and not (wanted.sudo and site.groups[name].gid):
        return
    for member in site.groups[name].members:
        never_exists = member not in found.uids and not site.users.get(member, User()).uid
        if found.gids.get(name) in found.memberships.get(member, ()):
            continue
        if never_exists and wanted.sudo:  # The check of that user says so.
            continue
        absent = "a member", f"{member} is not in {name}"
        if name in found.gids and name not in found.local_groups:
            yield subject.warning(*absent, "Add them in the directory that serves this group.")
        else:
            action = f"add {member} to {name}"
            yield subject.mend_if(wanted.sudo, *absent, action, "gpasswd", "-a", member, name)


def _packages(wanted: WantedSystem, found: Accounts) -> Outcome:
    subject = Subject(wanted.node, "system packages")
    if found.packages is None:
        return subject.unchecked("the node has neither apt nor rpm")
    if not (missing := [name for name in wanted.packages if name not in found.packages]):
        return subject.passed()
    names = ", ".join(missing)
    absent = "installed", f"missing packages: {names}"
    return subject.mend_if(wanted.sudo, *absent, f"install {names}", "add_packages", *missing)


def _profile_d(wanted: WantedSystem, found: Accounts) -> Outcome:
    subject, path = Subject(wanted.node, "profile.d"), wanted.profile_d
    text = script("people/profile_d.sh", gpuprov_bin=f"{wanted.site.root}/bin")
    if found.profile_d == ("644", hashlib.sha256(text.encode()).hexdigest()):
        return subject.passed()
    actual = f"{path} is {'different' if found.profile_d else 'missing'}"
    return subject.mend("as the site file has it", actual, f"write {path}", "put_file", path, text)
