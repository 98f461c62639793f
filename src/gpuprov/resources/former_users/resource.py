"""Keeps the roster, and warns of what former users still have. It takes nothing from them."""

import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from gpuprov.errors import RemoteError
from gpuprov.findings import Finding, Outcome, Unchecked
from gpuprov.probe.frame import Reading, Section
from gpuprov.resources import Node, NodeView, Remedy, Resource, Subject
from gpuprov.resources.former_users import probe
from gpuprov.resources.privileges import privileged_change
from gpuprov.site import Site
from gpuprov.topology import Topology

_PUT_ROSTER = 'put_roster() { umask 022 && mkdir -p "${1%/*}" && put_file "$@"; }'


@dataclass(frozen=True)
class FormerUsers(Resource):
    """With root, each node has a roster of its own, as it has its own /etc/group."""

    site: Site
    roster: str
    sudo: bool
    asks_slurm: bool

    name = "former users"
    confirms_fix = False

    @staticmethod
    def roster_on(topology: Topology, node: str) -> str | None:
        return f"/var/lib/gpuprov/roster/{topology.site.name}" if topology.may_sudo(node) else None

    @classmethod
    def wanted(cls, topology: Topology, node: str) -> Iterator["FormerUsers"]:
        if roster := cls.roster_on(topology, node):
            asks_slurm = topology.has_users(node) and node == topology.first(
                each for each in topology.site.nodes if _has_roster(topology, each)
            )
            yield cls(topology.site, roster, topology.may_sudo(node), asks_slurm)

    @property
    def sections(self) -> list[Section]:
        sections = [probe.roster_section(self.site, self.roster)]
        if self.asks_slurm and self.site.scheduler:
            sections.append(probe.jobs_section(self.site, self.roster, self.site.scheduler))
        return sections

    def compare(self, node: NodeView) -> Iterator[Outcome]:
        subject, people = Subject(node.name, self.name), set(self.site.people)
        reading, *queue = map(node.reading, self.sections)
        if reading.status != "ok":
            yield subject.unreadable(reading)
            return
        found = probe.parse_roster(reading)
        if found.format not in (None, probe.FORMAT):
            yield subject.unchecked(f"{self.roster} has the newer format {found.format}")
            return
        users, groups = {*found.users, *found.former, *people}, {*found.groups, *self.site.groups}
        if users and (users, groups) != (found.users, found.groups):
            text, action = probe.roster_text(users, groups), f"record the users in {self.roster}"
            yield subject.remedy("", "out of date", action, "put_roster", self.roster, text)
        if users - people - found.former.keys():
            yield subject.unchecked("the site file has changed since the snapshot")
        for name in sorted(found.former.keys() - people):
            user = Subject(node.name, f"former user {name}")
            left = list(self._memberships(user, name, found))
            left += (outcome for each in queue for outcome in self._jobs(user, name, each))
            yield from left or [user.passed()]

    def _memberships(self, subject: Subject, name: str, found: probe.Roster) -> Iterator[Outcome]:
        for group, gid in found.gids.items():
            if name in found.local_members[group]:
                fix = self._cure("gpasswd", "-d", name, group)
            elif gid in found.former[name][:1]:
                fix = "It is their primary group. Give them another, or delete the account."
            elif gid in found.former[name]:
                fix = "Remove them in the directory that serves this group."
            else:
                continue
            yield subject.warning("", f"{name} has left the site file, but is in {group}", fix)

    def _jobs(self, subject: Subject, name: str, reading: Reading) -> Iterator[Outcome]:
        if reading.status != "ok":
            reason = subject.unreadable(reading).reason
            yield subject.unchecked(f"Slurm could not be asked for their gpu_sshd job: {reason}")
        elif jobs := re.findall(rf"^job {re.escape(name)} (\S+)$", reading.text, re.MULTILINE):
            assert self.site.scheduler
            slurm = self.site.scheduler.client
            scancel = f"{slurm.path}/scancel" if slurm.path else "scancel"
            fix = self._cure(scancel, *slurm.cluster_options, *jobs)
            actual = f"{name} has left the site file, but has the gpu_sshd job {', '.join(jobs)}"
            yield subject.warning("", actual, fix)
        elif "hidden" in reading.text.splitlines():
            forget = shlex.join(["sed", "-i", f"/^user {name}$/d", self.roster])
            yield subject.unchecked(
                "Slurm hides other users' jobs (PrivateData). Once you know that they have no "
                f"gpu_sshd job, run: {'sudo ' * self.sudo}{forget}"
            )

    def _cure(self, *command: str) -> str:
        who = "Run there: sudo" if self.sudo else "Ask the site's administrators to run:"
        return f"{who} {shlex.join(command)}"

    def fix(self, node: Node, remedy: Remedy) -> None:
        try:
            privileged_change(node, [remedy], _PUT_ROSTER, self.sudo).apply()
        except RemoteError as error:  # The roster serves only warnings, so it stops no deploy.
            node.warn(str(error))

    def report(self, node: NodeView) -> Iterable[Outcome]:
        """A roster that lags is no drift, and older snapshots have none."""
        outcomes = self.compare(node) if node.has(self.sections[0]) else ()
        return [outcome for outcome in outcomes if not isinstance(outcome, Remedy)]

    def is_fatal(self, outcome: Finding | Unchecked) -> bool:
        return False


class FormerUsersWithoutSudo(FormerUsers):
    """The roster is under the root, where every admin finds it."""

    is_shared = True

    @staticmethod
    def roster_on(topology: Topology, node: str) -> str | None:
        # A node that stands in for a login node with sudo starts no second roster.
        has_root = topology.may_sudo(node) or topology.may_sudo(topology.site.nodes[0])
        is_wanted = topology.installs(node) and not has_root
        return f"{topology.site.root}/state/roster" if is_wanted else None


def _has_roster(topology: Topology, node: str) -> bool:
    return any(kind.roster_on(topology, node) for kind in (FormerUsers, FormerUsersWithoutSudo))
