"""The lab's users. They exist only in the nodes' /etc."""

import os
from dataclasses import dataclass
from pathlib import Path

from gpuprov.lab.settings import Settings
from gpuprov.site import Site

_FIRST_ID = 60600  # In a range that neither distributions nor systemd chown out.
_ADMINS_ID = _FIRST_ID - 1


@dataclass(frozen=True)
class User:
    name: str
    uid: int
    gid: int
    home: str


class Accounts:
    """Without root the kernel maps a single id, so the first admin is the only user."""

    def __init__(self, site: Site, settings: Settings, as_root: bool) -> None:
        self.as_root = as_root
        self.group = site.group or "labadmins"
        names = dict.fromkeys((*settings.admins, *settings.users, *site.people))
        names.pop("root", None)
        self.gids = {
            name: (name in site.groups and site.groups[name].gid) or _ADMINS_ID - number
            for number, name in enumerate(dict.fromkeys((self.group, *site.groups)))
        }
        self.members = {name: list(group.members) for name, group in site.groups.items()}
        self.users = []
        for number, name in enumerate(list(names)[: None if as_root else 1], _FIRST_ID):
            uid = (name in site.users and site.users[name].uid) or number
            gid = self.gids.get(name, uid) if as_root else self.gids[self.group]
            self.users.append(User(name, uid, gid, f"{settings.homes}/{name}"))
        self.admins = [user for user in self.users if user.name in settings.admins]
        self.sudoers = self.admins if settings.sudo else []

    def chown(self, path: Path, user: User | None = None) -> None:
        """By default, to the first admin and the admins' group."""
        if self.as_root:
            owner = (user.uid, user.gid) if user else (self.admins[0].uid, self.gids[self.group])
            os.chown(path, *owner, follow_symlinks=False)

    def etc_files(self) -> dict[str, str]:
        passwd = [
            "root:x:0:0::/root:/bin/bash",
            "sshd:x:103:65534::/run/sshd:/usr/sbin/nologin",
            "nobody:x:65534:65534::/:/usr/sbin/nologin",
            *(f"{u.name}:x:{u.uid}:{u.gid}::{u.home}:/bin/bash" for u in self.users),
        ]
        own_groups = [u for u in self.users if self.as_root and u.name not in self.gids]
        admins = [user.name for user in self.admins]
        members = self.members | {self.group: [*admins, *self.members.get(self.group, ())]}
        group = [
            "root:x:0:",
            "nogroup:x:65534:",
            *(["tty:x:5:"] if self.as_root else []),
            *(f"{name}:x:{gid}:{','.join(members[name])}" for name, gid in self.gids.items()),
            *(f"{user.name}:x:{user.gid}:" for user in own_groups),
        ]
        lines = {
            "passwd": passwd,
            "group": group,
            "shadow": [f"{line.partition(':')[0]}:*:19000:0:99999:7:::" for line in passwd],
            "sudoers": [
                "Defaults secure_path=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin",
                "root ALL=(ALL:ALL) ALL",
                *(f"{user.name} ALL=(ALL:ALL) NOPASSWD: ALL" for user in self.sudoers),
            ],
            "pam.d/other": [f"{use} required pam_permit.so" for use in ("account", "session")],
        }
        return {name: "\n".join(content) + "\n" for name, content in lines.items()}
