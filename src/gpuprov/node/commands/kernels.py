"""Jupyter kernels that enter an env as it was built for the node that starts them."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from gpuprov.node.atomic import write_atomically
from gpuprov.node.commands import RefusalError, envs
from gpuprov.node.commands.settings import Settings

_LAUNCH = '. "$1" "$2" && exec "$GPU_PY" -Xfrozen_modules=off -m ipykernel_launcher -f "$3"'


def install(settings: Settings, names: list[str]) -> None:
    """In the user's own folder, which every Jupyter and VS Code look in."""
    data_home = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share"
    folder = Path(os.environ.get("JUPYTER_DATA_DIR") or Path(data_home, "jupyter"))
    for name in names:
        envs.require_package(settings, name, envs.archs_with(settings, name), "ipykernel", "it")
    if not (usable := names or with_ipykernel(settings)):
        raise RefusalError(
            "no env has ipykernel. Add it for yourself with: setup_env.sh --add ipykernel"
        )
    for name, path in zip(usable, write(settings, usable, folder), strict=True):
        print(f"{name}: the kernel {path.name}, in {path}")
    for name in [] if names else sorted(set(envs.names(settings)) - set(usable)):
        print(f"{name}: no kernel until you run: setup_env.sh --add ipykernel --env {name}")


def with_ipykernel(settings: Settings) -> list[str]:
    return [
        name
        for name in envs.names(settings)
        if envs.has_package(settings, name, envs.archs_with(settings, name), "ipykernel")
    ]


def write(settings: Settings, names: Iterable[str], folder: Path) -> list[Path]:
    paths = []
    for name in names:
        activate = f"{settings.root}/bin/activate_gpu_env"
        spec = {
            "argv": ["bash", "-c", _LAUNCH, "bash", activate, name, "{connection_file}"],
            "display_name": f"{name} (cluster env)",
            "language": "python",
            "metadata": {"debugger": True},
        }
        paths.append(folder / "kernels" / f"gpuprov-{name.lower().replace('@', '-')}")
        write_atomically(paths[-1] / "kernel.json", json.dumps(spec, indent=1) + "\n")
    return paths
