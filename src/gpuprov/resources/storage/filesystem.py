"""What one filesystem should hold, against what it does."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from gpuprov.findings import Finding, Outcome, Passed
from gpuprov.node import script
from gpuprov.probe.frame import Reading, Section
from gpuprov.resources import Change, Node, NodeView, Remedy, Resource, Subject, remedies
from gpuprov.resources.privileges import privileged_change
from gpuprov.resources.storage.probe import (
    HERE,
    FilesystemState,
    mount_section,
    parse_mount,
    storage_section,
)
from gpuprov.resources.storage.quotas import check_quota
from gpuprov.site.filesystems import Limits

_SHARED = 0o2070


@dataclass(frozen=True)
class WantedFilesystem(Resource):
    mount: str
    type: str | None = None
    """None takes any."""
    work: Mapping[str, tuple[str, tuple[str, ...]]] = field(default_factory=dict)
    """By folder under the mount point: its group, and the members who get a subfolder."""
    quotas: Mapping[str, Limits] = field(default_factory=dict)
    """By `u:NAME` or `g:NAME`."""
    warn_at: int | None = 90
    lustre: bool = False
    sets_quotas: bool = True
    """An NFS client can only read them."""
    sudo: bool = False
    to_be_made: frozenset[str] = frozenset()
    """The users and groups that the deploy makes first, named as in `quotas`."""
    is_strict: bool = False
    is_shared: bool = False

    name = "storage"

    @property
    def sections(self) -> list[Section]:
        if not (self.work or self.quotas):
            return [mount_section(self.mount)]
        members = (f"{path}/{name}" for path, (_, names) in self.work.items() for name in names)
        folders = [*self.work, *members]
        contents = storage_section(self.mount, folders, self.quotas, self.lustre, self.sudo)
        return [mount_section(self.mount), contents]

    def compare(self, node: NodeView) -> Iterator[Outcome]:
        mount, *rest = map(node.reading, self.sections)
        yield (mounted := _mount(node.name, self, mount))
        subject = Subject(node.name, f"contents of {self.mount}")
        if rest and not isinstance(mounted, Passed):
            yield subject.unchecked("it is not there to read")
        elif rest and rest[0].status != "ok":
            yield subject.unreadable(rest[0])
        elif rest:
            yield from self._contents(node.name, FilesystemState(rest[0]))

    def changes(self, node: Node, findings: Sequence[Finding]) -> Iterator[Change]:
        given = {"mount": self.mount, "lustre": "y" * self.lustre}
        functions = script(HERE / "find_mount.sh", HERE / "fix.sh", **given)
        yield privileged_change(node, remedies(findings), functions, self.sudo)

    def _contents(self, node: str, found: FilesystemState) -> Iterator[Outcome]:
        for path, (group, members) in self.work.items():
            subject = Subject(node, f"folder {self.mount}/{path}")
            yield (folder := _group_folder(subject, f"{self.mount}/{path}", path, group, found))
            if found.folder(path).kind == "folder" or isinstance(folder, Remedy):
                yield from (_member_folder(node, self.mount, path, m, found) for m in members)
        for name in self.quotas:
            yield from check_quota(node, self, name, found)


def _mount(node: str, wanted: WantedFilesystem, reading: Reading) -> Outcome:
    subject, found = Subject(node, f"mount {wanted.mount}"), parse_mount(reading)
    if reading.status not in ("ok", "timeout"):
        return subject.unreadable(reading)
    expected = f"a mount of {wanted.type or 'any type'}"
    if not found.type:
        fix = "Mount it, or leave this node out of the filesystem's `nodes`."
        return subject.error(expected, f"{wanted.mount} {found.problem}", fix)
    if wanted.type and found.type not in (wanted.type, "nfs4" if wanted.type == "nfs" else None):
        fix = "Mount the right filesystem, or correct its type in the site file."
        return subject.error(expected, f"{wanted.mount} is {found.type}", fix)
    return subject.passed()


def _group_folder(
    subject: Subject, whole: str, path: str, group: str, found: FilesystemState
) -> Outcome:
    folder, expected = found.folder(path), f"a setgid folder that {group} may write"
    if folder.kind == "denied":
        return subject.unchecked(f"{found.login} may not look there")
    if folder.kind in ("link", "file"):
        return subject.error(expected, f"{whole} is a {folder.kind}", "Move it away.")
    if folder.kind == "missing":
        actual, action = f"{whole} is missing", f"make {whole}"
    elif folder.group != group or folder.mode & _SHARED != _SHARED or folder.lacks_acl:
        actual = f"{whole} has group {folder.group}, mode {folder.mode:o}"
        actual += " and no default ACL" * folder.lacks_acl
        action = f"share {whole} with {group}"
    else:
        return subject.passed()
    return subject.remedy_if(found.as_root, expected, actual, action, "group_folder", path, group)


def _member_folder(node: str, mount: str, above: str, name: str, found: FilesystemState) -> Outcome:
    """Once it is there, its mode is its owner's business."""
    path = f"{above}/{name}"
    subject, kind = Subject(node, f"folder {mount}/{path}"), found.folder(path).kind
    if kind == "denied":
        return subject.unchecked(f"{found.login} may not look there")
    if kind == "folder":
        return subject.passed()
    if kind != "missing":
        return subject.warning("a folder", f"{mount}/{path} is a {kind}", f"Ask {name} about it.")
    allowed = found.as_root or (name == found.login and found.folder(above).writable)
    absent = f"a folder of {name}", f"{mount}/{path} is missing"
    return subject.remedy_if(allowed, *absent, f"make {mount}/{path}", "member_folder", path, name)
