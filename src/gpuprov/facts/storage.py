"""How full a filesystem is, and its quotas."""

from gpuprov.facts.base import Data, ProbeCommand, ProbeFact
from gpuprov.probe.state import NodeState
from gpuprov.report.facts import plain
from gpuprov.resources.storage.probe import (
    NOT_MOUNTED,
    FilesystemState,
    mount_section,
    parse_mount,
    storage_section,
)


class Usage(ProbeFact):
    """The filesystem at a mount point. Its status is `absent` where nothing is mounted there.

    .. code:: python

        {
            "status": "ok",
            "type": "lustre",
            "problem": None,
            "usage": {
                "size_kib": 4096, "used_kib": 1024, "available_kib": 3072,
                "files": 1000, "used_files": 12,
            },
        }
    """  # fmt: skip

    def command(self, mount: str) -> ProbeCommand:
        return self.ask(mount_section(mount))

    def view(self, state: NodeState) -> Data:
        reading = state.reading(self._probe.sections[0])
        found = parse_mount(reading)
        status = reading.status
        if status == "ok" and found.problem:
            status = "absent" if found is NOT_MOUNTED else "error"
        return {"status": status, **plain(found)}


class Quota(ProbeFact):
    """A user's or a group's quota, from `lfs quota` or `quota`. Space is in KiB, and 0 is no limit.

    .. code:: python

        {
            "status": "ok",
            "filesystem": "/lustreFS",
            "space": {"used": 1024, "soft": 0, "hard": 20971520},
            "files": {"used": 12, "soft": 0, "hard": 0},
            "accurate": True,
        }

    Otherwise `{"status": "error", "problem": "quotas are not on"}`.
    """

    _subject = ""

    def command(
        self, mount: str, user: str | None = None, group: str | None = None
    ) -> ProbeCommand:
        self._subject = (
            f"u:{user}" if user and not group else f"g:{group}" if not user and group else ""
        )
        return self.ask(storage_section(mount, (), [self._subject], lustre=False, sudo=False))

    def view(self, state: NodeState) -> Data:
        reading = state.reading(self._probe.sections[0])
        contents = FilesystemState(reading)
        if not self._subject:
            return {"status": "error", "problem": 'give "user" or "group"'}
        if not contents.login:
            status = "absent" if reading.status == "ok" else reading.status
            return {"status": status, "problem": "nothing answers at that mount point"}
        if isinstance(found := contents.quota(self._subject), str):
            status = "error" if reading.status == "ok" else reading.status
            return {"status": status, "problem": found}
        return {"status": "ok", **plain(found)}
