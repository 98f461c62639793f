"""python ROOT/libexec COMMAND [ARGUMENT...]"""

import importlib
import io
import signal
import sys
from pathlib import Path

from gpuprov.node.commands import CommandError
from gpuprov.node.commands.settings import Settings
from gpuprov.slurm import SlurmError

MODULES = {
    "submit_gpu_job": "submit",
    "gpu_sshd": "sshd",
    "gpu_jupyter": "jupyter",
    "setup_env.sh": "setup_env",
    "list_envs": "listing",
}
INTERNAL = ("list_envs",)
"""Those that lie in libexec, not in bin."""


def main() -> None:
    folder, name, *arguments = sys.argv
    sys.argv = [name, *arguments]
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # or whatever is exec'd would ignore it too
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="surrogateescape", line_buffering=True)
    try:
        command = importlib.import_module(f"{__package__}.{MODULES[name]}")
        sys.exit(command.main(Settings.read(Path(folder, "site.json")), arguments))
    except (CommandError, SlurmError, OSError) as error:
        print(f"{name}: {error}", file=sys.stderr)
        sys.exit(getattr(error, "status", 1))
    except KeyboardInterrupt:
        sys.exit(130)
