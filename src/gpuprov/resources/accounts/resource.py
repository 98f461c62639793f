"""The accounts, groups and system packages that a node should have, against those that it has."""

import hashlib
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from gpuprov.findings import Finding, Outcome
from gpuprov.node import script
from gpuprov.probe.frame import Section
from gpuprov.resources import Change, Node, NodeView, Remedy, Resource, Subject, remedies
from gpuprov.resources.accounts.probe import AccountState, accounts_section, parse_accounts
from gpuprov.resources.privileges import privileged_change
from gpuprov.site import Site
from gpuprov.site.users import User
from gpuprov.topology import Topology

_APT_OPTIONS = "--no-remove -o DPkg::Lock::Timeout=300"


@dataclass(frozen=True)
class Accounts(Resource):
    site: Site
    sudo: bool
    groups: Sequence[str]
    packages: Sequence[str]
    profile_d: str

    name = "accounts"

    @classmethod
    def wanted(cls, topology: Topology, node: str) -> Iterator["Accounts"]:
        site, sudo, has_users = topology.site, topology.may_sudo(node), topology.has_users(node)
        # Without root nothing can be fixed, so one node's word on the groups is enough.
        groups = list(site.groups) if sudo or topology.writes_homes(node) else []
        packages = site.system.packages if has_users else ()
        on_path = site.system.profile_d and sudo and has_users
        if groups or packages or on_path or (sudo and site.users):
            yield cls(
                site, sudo, groups, packages, f"/etc/profile.d/gpuprov-{site.name}.sh" * on_path
            )

    @property
    def sections(self) -> list[Section]:
        users = self.site.people if self.sudo or self.groups else []
        return [accounts_section(users, self.groups, self.packages, self.profile_d)]

    def compare(self, node: NodeView) -> Iterator[Outcome]:
        """In the order in which they must be fixed."""
        about, reading = partial(Subject, node.name), node.reading(self.sections[0])
        if reading.status != "ok":
            yield about("accounts").unreadable(reading)
            return
        found = parse_accounts(reading)
        yield from (_group(about(f"group {name}"), self, name, found) for name in self.groups)
        for name in self.site.people if self.sudo else ():
            yield _user(about(f"user {name}"), self, name, found)
        for name in self.groups:
            yield from _members(about(f"group {name}"), self, name, found)
        if self.packages:
            yield _packages(about("system packages"), self, found)
        if self.profile_d:
            yield _profile_d(about("profile.d"), self, found)

    def changes(self, node: Node, findings: Sequence[Finding]) -> Iterator[Change]:
        """In one script, on stdin, which keeps a proxy's password out of ps and sudo's log."""
        variables = self.site.network.variables.items()
        exports = "\n".join(f"export {name}={shlex.quote(value)}" for name, value in variables)

        def apply() -> None:
            with node.operation_scripts() as script_of:
                scripts = [self._scripted(remedy, script_of) for remedy in remedies(findings)]
            privileged_change(node, scripts, exports, sudo=True).apply()

        yield Change([remedy.action for remedy in remedies(findings)], apply)

    def _scripted(self, remedy: Remedy, script_of: Callable[..., str]) -> Remedy:
        match remedy.command:
            case ["group", name, gid]:
                commands = script_of("server.group", group=name, gid=gid)
            case ["user", name, uid]:
                # The user's own group has the same number, so that all nodes agree.
                group = script_of("server.group", group=name, gid=uid)
                # No password matches *. The default, !, would make sshd refuse keys too.
                account = {"uid": int(uid), "group": name, "shell": "/bin/bash", "password": "*"}
                home = f"{self.site.accounts.homes}/{name}"
                user = script_of("server.user", user=name, home=home, ensure_home=False, **account)
                commands = f"getent group {name} >/dev/null || {group} && {user}"
            case ["apt", *packages]:  # One dead source must not stop the others' packages.
                install = script_of(
                    "apt.packages", packages=packages, extra_install_args=_APT_OPTIONS
                )
                commands = f"{script_of('apt.update')}; {install}"
            case ["rpm", *packages]:
                commands = script_of("server.packages", packages=packages)
            case _:
                return remedy
        return replace(remedy, command=("sh", "-c", commands))


def _group(subject: Subject, wanted: Accounts, name: str, found: AccountState) -> Outcome:
    gid = wanted.site.groups[name].gid
    if name in found.gids:
        return _same_id(subject, "gid", gid, found.gids[name])
    absent = "a group", f"there is no group {name}"
    if gid is None and wanted.sudo:
        return subject.error(*absent, "Correct the name, or give it a gid to have it made.")
    return subject.remedy_if(wanted.sudo, *absent, f"make group {name}", "group", name, gid)


def _user(subject: Subject, wanted: Accounts, name: str, found: AccountState) -> Outcome:
    uid = wanted.site.users.get(name, User()).uid
    if name in found.uids:
        return _same_id(subject, "uid", uid, found.uids[name])
    absent = "an account", f"there is no user {name}"
    if uid is None:
        return subject.error(*absent, "Correct the name, or give it a uid to have it made.")
    return subject.remedy(*absent, f"make user {name}", "user", name, uid)


def _same_id(subject: Subject, kind: str, wanted: int | None, actual: int) -> Outcome:
    if wanted in (None, actual):
        return subject.passed()
    fix = "Correct the site file, or renumber it and its files by hand."
    return subject.error(f"{kind} {wanted}", f"{subject.check} has {kind} {actual}", fix)


def _members(
    subject: Subject, wanted: Accounts, name: str, found: AccountState
) -> Iterator[Outcome]:
    site = wanted.site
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
            # Not server.user, which would make a local twin of a user from a directory.
            action = f"add {member} to {name}"
            yield subject.remedy_if(wanted.sudo, *absent, action, "gpasswd", "-a", member, name)


def _packages(subject: Subject, wanted: Accounts, found: AccountState) -> Outcome:
    if found.packages is None:
        return subject.unchecked("the node has neither apt nor rpm")
    if not (missing := [name for name in wanted.packages if name not in found.packages]):
        return subject.passed()
    names = ", ".join(missing)
    absent = "installed", f"missing packages: {names}"
    return subject.remedy_if(
        wanted.sudo, *absent, f"install {names}", "apt" if found.has_apt else "rpm", *missing
    )


def _profile_d(subject: Subject, wanted: Accounts, found: AccountState) -> Outcome:
    path = wanted.profile_d
    text = script(Path(__file__).with_name("profile_d.sh"), gpuprov_bin=f"{wanted.site.root}/bin")
    if found.profile_d == ("644", hashlib.sha256(text.encode()).hexdigest()):
        return subject.passed()
    actual = f"{path} is {'different' if found.profile_d else 'missing'}"
    return subject.remedy(
        "as the site file has it", actual, f"write {path}", "put_file", path, text
    )
