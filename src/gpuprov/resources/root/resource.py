"""The root folder: set up by one node, and seen by all that share it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from gpuprov.findings import Finding, Outcome
from gpuprov.node.layout import FORMAT
from gpuprov.probe.frame import Section
from gpuprov.probe.parts import failure_of
from gpuprov.resources import Node, NodeView, Remedy, Resource, Subject
from gpuprov.resources.root.probe import Installed, installed_section, parse_installed
from gpuprov.resources.root.scripts import HERE, root_script
from gpuprov.site import RootSettings
from gpuprov.topology import Topology


@dataclass(frozen=True)
class UnderRoot(Resource):
    """The base of the resources that live under the root, on the node that installs there."""

    site: RootSettings

    name = "root"
    is_shared = True

    @classmethod
    def wanted(cls, topology: Topology, node: str) -> Iterable[Resource]:
        return cls.on_installer(topology, node) if topology.installs(node) else ()

    @classmethod
    def on_installer(cls, topology: Topology, node: str) -> Iterable[Resource]:
        return [cls(topology.site)]

    @property
    def sections(self) -> list[Section]:
        return [installed_section(self.site.root)]

    def installed(self, node: NodeView) -> Installed:
        return parse_installed(node.reading(installed_section(self.site.root)))

    def report(self, node: NodeView) -> Iterable[Outcome]:
        """A root that is missing or unusable is one finding, which is Root's."""
        return self.compare(node) if self.installed(node).format in ("", str(FORMAT)) else ()


class Root(UnderRoot):
    is_prerequisite = True

    def compare(self, node: NodeView) -> list[Outcome]:
        subject, installed = Subject(node.name, "root"), self.installed(node)
        root, group, action = self.site.root, self.site.group, f"set up {self.site.root}"

        def unusable(actual: str, fix: str) -> list[Outcome]:
            return [subject.error(f"gpuprov's folder {root}", f"{root} {actual}", fix)]

        if installed.problem:
            return unusable(f"is unreadable: {installed.problem}", "Check the mount.")
        if installed.foreign:
            fix = 'Set "root" to a new or empty folder.'
            return unusable("holds files that gpuprov did not make", fix)
        if installed.format not in (None, "", str(FORMAT)):
            return unusable(f"has the newer format {installed.format}", "Upgrade gpuprov.")
        if installed.folders is None:
            return [subject.remedy(root, "not set up", action)]
        if group and installed.folders != (group, "2775"):
            actual = "group {}, mode {}".format(*installed.folders)
            return [subject.remedy(f"group {group}, mode 2775", actual, action)]
        return [subject.passed()]

    def fix(self, node: Node, remedy: Remedy | None = None) -> None:
        site = self.site
        node.run(root_script(site.root, HERE / "claim.sh", group=site.group or "", format=FORMAT))

    def report(self, node: NodeView) -> Iterable[Outcome]:
        return Resource.report(self, node)

    def explain(self, finding: Finding) -> str:
        return f"{finding.actual}. {finding.fix}"


@dataclass(frozen=True)
class RootIsVisible(Resource):
    root: str
    installer: str | None

    name = "root"

    @classmethod
    def wanted(cls, topology: Topology, node: str) -> Iterator["RootIsVisible"]:
        site = topology.site
        if topology.has_users(node) if site.is_shared else topology.installs(node):
            yield cls(site.root, topology.lead if site.is_shared else node)

    @property
    def sections(self) -> list[Section]:
        # Listing the folders makes an NFS client forget that the file was not there a moment ago.
        root, parent = self.root, self.root.rpartition("/")[0]
        script = f"ls {parent}/ {root} >/dev/null 2>&1; exec cat {root}/.gpuprov"
        return [Section("root", script, is_local=True)]  # An error is always read again.

    def compare(self, node: NodeView) -> Iterator[Outcome]:
        [section], subject = self.sections, Subject(node.name, "root")
        if (reading := node.reading(section)).status == "error":
            installer = node.peer(self.installer or "")
            if not (node.is_executing or (installer and installer.reading(section).status == "ok")):
                return  # There is no root yet, which Root reports.
            reading = node.read([section], fresh=True)["root"]  # This run may have just made it.
        if reading.status == "ok":
            yield subject.passed()
        else:
            actual = f"{self.root} cannot be read on this node: {failure_of(reading)}"
            fix = "Check the mount. If each node has a root of its own, set `shared_root: false`."
            yield subject.error("the shared root", actual, fix)

    def report(self, node: NodeView) -> Iterable[Outcome]:
        return self.compare(node) if node.has(self.sections[0]) else ()
