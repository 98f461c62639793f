"""Keys and ssh config, which map the site's node names to the lab and block all other names."""

import shlex
import subprocess
from pathlib import Path

from gpuprov.lab import programs
from gpuprov.lab.accounts import Accounts
from gpuprov.lab.folder import COMMON, Folder, write
from gpuprov.lab.plan import Plan
from gpuprov.lab.ports import LOOPBACK
from gpuprov.lab.templates import render


def configure_ssh(folder: Folder, plan: Plan, accounts: Accounts, fetched: Path | None) -> None:
    def public_key(path: Path) -> str:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            options = ["-q", "-t", "ed25519", "-N", "", "-C", "gpuprov-lab", "-f", str(path)]
            subprocess.run([*programs.command("ssh-keygen", fetched), *options], check=True)
        return Path(f"{path}.pub").read_text()

    keys = folder.common / "ssh"
    host_key, controller_key = public_key(keys / "host_key"), public_key(folder.key)
    write(keys / "authorized" / "root", controller_key)
    for user in accounts.users:
        own_key = keys / "users" / user.name
        write(keys / "authorized" / user.name, controller_key + public_key(own_key))
        accounts.chown(own_key, user)

    known_hosts = "".join(
        ",".join(f"[{name}]:{node.ssh_port}" for name in (LOOPBACK, *plan.aliases(node.name)))
        + f" {host_key}"
        for node in plan.nodes.values()
    )
    for config, seen_as, key, user_name in (
        (folder.ssh_config, folder.ssh_config.parent, folder.key, plan.admin),
        (keys / "config", f"{COMMON}/ssh", f"{COMMON}/ssh/users/%u", None),
    ):
        write(config.with_name("known_hosts"), known_hosts)
        write(config, render("ssh_config", plan=plan, folder=seen_as, key=key, user=user_name))

    # OpenSSH finds its config through the password file, whatever HOME says.
    for client in ("ssh", "scp", "sftp"):
        words = [*programs.command(client, fetched), "-F", str(folder.ssh_config)]
        write(folder.bin / client, f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
