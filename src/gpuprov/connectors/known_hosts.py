"""A host's keys, for paramiko. Its own reader knows no patterns, and stops at a marker line."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from paramiko import HostKeys, PKey, SSHException
from paramiko.hostkeys import HostKeyEntry, InvalidHostKey


def known_keys(name: str, files: Iterable[str]) -> list[PKey]:
    """`name` is HOST or [HOST]:PORT. Revoked keys are left out, and so are authorities."""
    lines = []
    for file in files:
        with suppress(OSError):
            lines += Path(os.path.expanduser(file)).read_text(errors="replace").splitlines()
    entries = [line.split() for line in lines if len(line.split()) >= 3]
    revoked = {fields[3] for fields in entries if fields[0] == "@revoked" and len(fields) > 3}
    keys = []
    for hosts, kind, key, *_ in entries:
        with suppress(InvalidHostKey, SSHException, ValueError, AssertionError):
            if hosts[0] in "#@" or key in revoked or not _matches(name.lower(), hosts):
                continue
            if entry := HostKeyEntry.from_line(f"host {kind} {key}"):
                keys.append(entry.key)
    return keys


def _matches(name: str, hosts: str) -> bool:
    if hosts.startswith("|1|"):
        return HostKeys.hash_host(name, hosts) == hosts
    matching = [
        pattern
        for pattern in hosts.lower().split(",")
        if re.fullmatch(
            re.escape(pattern.lstrip("!")).replace(r"\*", ".*").replace(r"\?", "."), name
        )
    ]
    return bool(matching) and not any(pattern.startswith("!") for pattern in matching)
