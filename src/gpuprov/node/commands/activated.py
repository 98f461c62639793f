"""The variables that entering an env sets."""

import os
import subprocess
from collections.abc import Mapping

from gpuprov.node.commands import CommandError

_KEPT = ("HOME", "USER", "LOGNAME", "GPUPROV_PERSONAL", "GPUPROV_WITH", "GPUPROV_WITHOUT")
_SHELLS_OWN = ("_", "PWD", "OLDPWD", "SHLVL")


def environment_after(script: str, argument: str, start: Mapping[str, str]) -> dict[str, str]:
    """Of a shell that begins with `start` and little else, and sources the script."""
    before = {name: os.environ[name] for name in _KEPT if name in os.environ} | dict(start)
    command = ["bash", "--norc", "-c", '. "$1" "$2" >&2 && env -0', "bash", script, argument]
    done = subprocess.run(command, env=before, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        raise CommandError(done.stderr.decode(errors="replace").strip())
    pairs = (os.fsdecode(entry).partition("=") for entry in done.stdout.split(b"\0") if entry)
    return {name: value for name, _, value in pairs if name not in _SHELLS_OWN}
