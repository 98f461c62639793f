"""uv's own readers, for what needs neither the network nor a project's code."""

import os
import subprocess
from pathlib import Path

from uv import find_uv_bin

from gpuprov.errors import InputError
from gpuprov.node.flock import scratch


def ask_uv(file: Path, *arguments: str) -> str:
    """The output of a command about the project that `file` is in. Paths are relative to it."""
    command = [find_uv_bin(), *arguments, "--offline", "--no-cache"]
    command += ["--no-config", "--no-python-downloads", "--color=never"]
    # UV_NO_DEV and the like would make the answer depend on who asks.
    env = {name: value for name, value in os.environ.items() if not name.startswith("UV_")}
    env["TMPDIR"] = str(scratch("tmp"))  # uv locks even a temporary cache.
    done = subprocess.run(
        command, cwd=file.parent, env=env, capture_output=True, text=True, check=False
    )
    if done.returncode:
        cause = done.stderr[max(done.stderr.find("error: "), 0) :].removeprefix("error: ")
        raise InputError(f"{file}: {cause.strip()}")
    return done.stdout
