"""The host key of the user's sshd, and the ssh config that trusts it."""

import os
import secrets
import subprocess
from contextlib import suppress
from pathlib import Path

from gpuprov.node.commands import CommandError, RefusalError
from gpuprov.node.commands.resources import checked
from gpuprov.node.commands.settings import Settings, user_name
from gpuprov.node.commands.sshd_server import host_key

_BLOCK = """\
# For ~/.ssh/config on your own machine, above any "Host *".
# On Windows, or before OpenSSH 8.5, also put all that follows "echo" in ~/.ssh/known_hosts,
# and drop the KnownHostsCommand line.
Host {alias}
    User {user}
    ProxyCommand ssh -T -l {user} {login} {root}/bin/gpu_sshd proxy
    HostKeyAlias {alias}
    StrictHostKeyChecking yes
    UpdateHostKeys no
    KnownHostsCommand /usr/bin/env echo {alias} {key}
"""


def config_block(settings: Settings, login: str | None, identity: str | None) -> str:
    if not (login := login or settings.login):
        raise RefusalError("the site names no login node. Give its ssh name with --login.")
    checked("login", login, r"\w[\w.-]*", "a host's name or alias")
    names = {"alias": settings.sshd["alias"], "user": user_name(), "root": settings.root}
    block = _BLOCK.format(**names, login=login, key=public_host_key())
    if identity:
        path = checked("identity", identity, r'[^"\n\r$]+', "the path of a key").replace("%", "%%")
        block += f'    IdentityFile "{path}"\n'
    return block


def public_host_key() -> str:
    """The key is made on first use, and never replaced: clients know it."""
    key = host_key()
    if not os.path.lexists(key):
        key.parent.mkdir(mode=0o700, exist_ok=True)
        _make_key(key)
    return " ".join(_keygen("-y", "-P", "", "-f", str(key)).split()[:2])


def _make_key(key: Path) -> None:
    # In the key's own folder, since AFS and BeeGFS have no hard links between folders.
    draft = key.with_name(f"{key.name}-{secrets.token_hex(4)}")
    try:
        _keygen("-q", "-t", "ed25519", "-N", "", "-C", "gpu_sshd", "-f", str(draft))
        with suppress(FileExistsError):
            os.link(draft, key)
            draft.with_suffix(".pub").replace(key.with_suffix(".pub"))
    finally:
        draft.unlink(missing_ok=True)
        draft.with_suffix(".pub").unlink(missing_ok=True)


def _keygen(*arguments: str) -> str:
    command = ["ssh-keygen", *arguments]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        reason = done.stderr.strip().rpartition("\n")[2]
        raise CommandError(
            f"{host_key()} is no usable host key: {reason}. It needs mode 600 and no passphrase."
        )
    return done.stdout
