"""The keys that this machine's ssh would log in with. sshd does not say which one it took."""

import os
import subprocess
from collections.abc import Iterable
from pathlib import Path


class _UnknownError(Exception):
    pass


def offered_keys(
    hosts: Iterable[str], ssh_config: Path | str | None = None, key_file: str | None = None
) -> set[str] | None:
    """Public keys in base64, or None if there may be one that cannot be told. Contacts no host."""
    options = [
        *(["-F", str(ssh_config)] if ssh_config else []),
        *(["-i", key_file] if key_file else []),
    ]
    lines: list[str] = []
    try:
        for host in hosts:
            done = _run("ssh", "-G", *options, "--", host)
            if done.returncode:
                return None
            settings = [line.partition(" ")[::2] for line in done.stdout.splitlines()]
            for keyword, value in settings:
                lines += _in_file(value) if keyword == "identityfile" else []
            lines += _in_agent(dict(settings))
    except (_UnknownError, OSError, subprocess.TimeoutExpired):
        return None
    return {line.split()[1] for line in lines if len(line.split()) > 1}


def _in_file(name: str) -> list[str]:
    if "%" in name or "$" in name:
        raise _UnknownError
    path = Path(name).expanduser()
    public = [p for p in (path, Path(f"{path}.pub")) if p.suffix == ".pub" and p.is_file()]
    lines = [line for p in public for line in p.read_text(errors="replace").splitlines()]
    if path.is_file() and path.suffix != ".pub":
        lines += _run("ssh-keygen", "-y", "-P", "", "-f", str(path)).stdout.splitlines()
        if not lines:
            raise _UnknownError
    return lines


def _in_agent(settings: dict[str, str]) -> list[str]:
    agent = settings.get("identityagent", "SSH_AUTH_SOCK")
    if settings.get("identitiesonly") == "yes" or agent == "none":
        return []
    is_variable = agent == "SSH_AUTH_SOCK" or agent.startswith("$")
    socket = os.environ.get(agent.strip("${}")) if is_variable else os.path.expanduser(agent)
    if not socket:
        return []
    done = _run("ssh-add", "-L", SSH_AUTH_SOCK=socket)
    return [] if done.returncode else done.stdout.splitlines()


def _run(*command: str, **variables: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=60,
    )
