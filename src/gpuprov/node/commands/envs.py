"""Finding envs and layers as activate_gpu_env does."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from gpuprov.node.commands import CommandError, RefusalError
from gpuprov.node.commands.settings import Settings


def env_name(settings: Settings) -> str:
    return os.environ.get("CLUSTER_GPU_ENV") or settings.default_env


def _uses_personal() -> bool:
    return os.environ.get("GPUPROV_PERSONAL") != "0"


def generation(settings: Settings, name: str, arch: str) -> Path | None:
    """The user's own, or else the site's."""
    for root in [*([settings.personal] if _uses_personal() else []), Path(settings.root)]:
        link = root / "envs" / f"{name}_{arch}"
        if os.access(link / ".gpuprov" / "activate.sh", os.R_OK):
            return Path(os.path.normpath(link.parent / link.readlink()))
    return None


def built_for(settings: Settings, arch: str) -> list[str]:
    links = [*settings.personal.glob("envs/[!.]*"), *Path(settings.root).glob("envs/[!.]*")]
    names = {link.name.rpartition("_")[0] for link in links}
    return sorted(name for name in names if generation(settings, name, arch))


def layer_link(settings: Settings, name: str, arch: str) -> Path:
    return settings.personal / "layers" / f"{name}_{arch}"


def layer_problem(settings: Settings, name: str, arch: str) -> str | None:
    """A layer is of no use to another version of Python."""
    prefix = generation(settings, name, arch)
    if not (prefix and _uses_personal()):
        return None
    for library in layer_link(settings, name, arch).glob("lib/python*"):
        if not (prefix / "lib" / library.name / "site-packages").is_dir():
            return (
                f"your layer over {name}_{arch} is for {library.name}, which the env has left. "
                f"Make it again with: setup_env.sh --add --env {name}"
            )
    return None


def local_arch(settings: Settings) -> str:
    command = [f"{settings.root}/libexec/node_arch"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise CommandError(done.stderr.strip())
    return done.stdout.strip()


def require(settings: Settings, arch: str, nodes: str, other_types: Sequence[str] = ()) -> None:
    """Refuses a job that could not enter its env on these nodes."""
    name = env_name(settings)
    if problem := layer_problem(settings, name, arch):
        raise RefusalError(problem)
    if not name or generation(settings, name, arch):
        return
    lines = [f"the job may land on {nodes}, and {name}_{arch} is not built."]
    if others := built_for(settings, arch):
        lines.append(f"Set CLUSTER_GPU_ENV to one that is: {', '.join(others)}.")
    if other_types:
        lines.append(f"Ask for a --gpu_type that has {name}: {', '.join(other_types)}.")
    if settings.tool:
        lines.append(f"Build it for yourself: setup_env.sh {arch} {name} ENV.YAML")
    raise RefusalError("\n  ".join(lines))
