"""Paths under the root are reopened. The root and the folders above it are only reported."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from stat import S_IWOTH, S_IXGRP, S_IXOTH

from gpuprov.findings import Finding, Outcome, Unchecked
from gpuprov.node import script
from gpuprov.probe.frame import Section
from gpuprov.resources import Node, NodeView, Remedy, Subject
from gpuprov.resources.root.resource import UnderRoot
from gpuprov.resources.root.scripts import root_script
from gpuprov.site import Site

_HERE = Path(__file__).parent
_CLOSED = _HERE / "closed.sh"
_SHOWN = 3


@dataclass
class _Modes:
    user: str = ""
    folders: dict[str, tuple[int, str]] = field(default_factory=dict)
    """The mode and group of the root, and of each folder above it."""
    users_cache: int | None = None
    closed: dict[str, list[str]] = field(default_factory=dict)
    """A few paths of each owner."""


def _parse(text: str) -> _Modes:
    modes = _Modes()
    for line in dict.fromkeys(text.splitlines()):
        start, _, name = line.partition("\t")
        kind, _, rest = start.partition(" ")
        if kind == "user":
            modes.user = rest
        elif kind == "folder":
            mode, _, path = rest.partition(" ")
            modes.folders[path] = int(mode, 8), name
        elif kind == "users_cache":
            modes.users_cache = int(rest, 8)
        elif kind == "closed":
            modes.closed.setdefault(name, []).append(rest)
    return modes


@dataclass(frozen=True)
class Permissions(UnderRoot):
    site: Site

    @property
    def sections(self) -> list[Section]:
        return [*super().sections, self._section]

    @property
    def _section(self) -> Section:
        return Section("permissions", script(_CLOSED, _HERE / "probe.sh", root=self.site.root))

    def compare(self, node: NodeView) -> list[Outcome]:
        if not node.has(self._section):  # a snapshot of an earlier release
            return []
        subject, reading = Subject(node.name, "permissions"), node.reading(self._section)
        modes = _parse(reading.text)
        outcomes: list[Outcome] = [*self._closed(subject, modes), *self._ways_in(node.name, modes)]
        if reading.status != "ok":
            outcomes.append(subject.unchecked("the search did not finish. Raise probe_timeout."))
        return outcomes or [subject.passed()]

    def fix(self, node: Node, remedy: Remedy) -> None:
        node.run(root_script(self.site.root, _CLOSED, _HERE / "fix.sh"))

    def is_fatal(self, outcome: Finding | Unchecked) -> bool:
        """One admin's closed folder must not stop another's deploy."""
        return False

    def _closed(self, subject: Subject, modes: _Modes) -> Iterator[Finding]:
        for owner, paths in modes.closed.items():
            listed = ", ".join(paths[:_SHOWN]) + (" and more" if paths[_SHOWN:] else "")
            actual = f"closed to users in {self.site.root}: {listed}"
            if modes.user in (owner, "root"):
                yield subject.remedy("readable by all", actual, f"let all users read {listed}")
            else:
                fix = f"Only their owner can open them. Ask {owner} to run the deploy."
                yield subject.error("readable by all", actual, fix)

    def _ways_in(self, node: str, modes: _Modes) -> Iterator[Finding]:
        """These may be closed on purpose."""
        site = self.site

        def warning(path: str, mode: int, expected: str, cure: str) -> Finding:
            fix = f"Run `chmod {cure} {path}`, or list this under `accepted` if it is meant."
            subject = Subject(node, f"permissions {path}")
            return subject.warning(expected, f"{path} has mode {mode:o}", fix)

        for path, (mode, group) in modes.folders.items():
            if path == site.root:
                if not mode & (S_IXOTH | (S_IXGRP if group == site.group else 0)):
                    yield warning(path, mode, "users can enter it", "go+rx")
            elif (site.is_shared or site.people) and not mode & (S_IXGRP | S_IXOTH):
                yield warning(path, mode, "users can reach the root", "go+x")
        if (cache := modes.users_cache) and not cache & S_IWOTH and not site.conda.prefix:
            yield warning(f"{site.root}/cache/users", cache, "users' conda can write there", "1777")
