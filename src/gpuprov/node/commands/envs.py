"""Finding envs and layers as activate_gpu_env does."""

import json
import os
import subprocess
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from gpuprov.node import lease
from gpuprov.node.agent.package_files import canonical
from gpuprov.node.commands import CommandError, RefusalError, note
from gpuprov.node.commands.settings import Settings
from gpuprov.node.layout import EnvPaths, earlier_archs, linked_number


def env_name(settings: Settings) -> str:
    return os.environ.get("CLUSTER_GPU_ENV") or settings.default_env


def choose(name: str | None) -> None:
    """--env stands for the variable, which the job then inherits."""
    if name:
        os.environ["CLUSTER_GPU_ENV"] = name


def _uses_personal() -> bool:
    return os.environ.get("GPUPROV_PERSONAL") != "0"


def generation(settings: Settings, name: str, arch: str) -> Path | None:
    """The folder that it was built in. `name` may end in @next or @NUMBER."""
    found = _locate(settings, name, arch)
    return found and found[0].prefix(found[1])


def _locate(settings: Settings, name: str, arch: str) -> tuple[EnvPaths, int] | None:
    """The user's own, or else the site's."""
    name, is_pinned, version = name.partition("@")
    own = _own_labels(settings, name, arch) if _uses_personal() and not is_pinned else []
    places = [EnvPaths(settings.personal, label) for label in own]
    for paths in [*places, EnvPaths(Path(settings.root), _label(name, arch))]:
        if version.isdecimal():
            number: int | None = int(version)
        elif is_pinned and version != "next":
            raise RefusalError(f'after @ comes next, or a generation\'s number, not "{version}"')
        else:
            number = linked_number(paths.candidate if is_pinned else paths.link)
        if number and paths.is_usable(number):
            return paths.origin(number)
    return None


def built_for(settings: Settings, arch: str) -> list[str]:
    links = [*settings.personal.glob("envs/[!.]*"), *Path(settings.root).glob("envs/[!.]*")]
    found = {link.name.rpartition("_")[0] for link in links}
    return sorted(name for name in found if generation(settings, name, arch))


def names(settings: Settings) -> list[str]:
    return sorted({name for arch in settings.archs for name in built_for(settings, arch)})


def archs_with(settings: Settings, name: str) -> list[str]:
    if archs := [arch for arch in settings.archs if generation(settings, name, arch)]:
        return archs
    raise RefusalError(f'there is no env "{name}". Built: {", ".join(names(settings)) or "none"}.')


def layer_link(settings: Settings, name: str, arch: str) -> Path:
    links = [settings.personal / "layers" / label for label in _own_labels(settings, name, arch)]
    return next(filter(Path.exists, links), links[0])


def _own_labels(settings: Settings, name: str, arch: str) -> list[str]:
    """What a user made may predate a rename of the architecture."""
    earlier = [a for a in earlier_archs(Path(settings.root), arch) if a not in settings.archs]
    return [_label(name, each) for each in (arch, *earlier)]


def _label(name: str, arch: str) -> str:
    return f"{name.partition('@')[0]}_{arch}"


def folders(settings: Settings, name: str, arch: str) -> list[Path]:
    """The generation, and then the user's layer if there is one."""
    prefix, layer = generation(settings, name, arch), layer_link(settings, name, arch)
    return [prefix, *([layer] if layer.exists() and _uses_personal() else [])] if prefix else []


def versions(*prefixes: Path) -> dict[str, str]:
    """The packages of generations or layers, from their files' names alone."""
    found = {}
    for prefix in prefixes:
        for path in prefix.glob("conda-meta/*-*-*.json"):
            name, version, _ = path.name.rsplit("-", 2)
            found[name] = version
        for path in prefix.glob("lib/python[0-9]*/site-packages/*-*.*-info"):
            name, version, *_ = path.stem.split("-")
            found[canonical(name)] = version
    return found


def stored(prefix: Path, file: str) -> dict[str, Any]:
    """A generation's lock.json or generation.json."""
    return dict(json.loads((prefix / ".gpuprov" / file).read_bytes()))


def has_modules(settings: Settings, name: str, arch: str) -> bool:
    prefix = generation(settings, name, arch)
    return bool(prefix and stored(prefix, "generation.json").get("modules"))


def has_package(settings: Settings, name: str, archs: Collection[str], package: str) -> bool:
    return all(package in versions(*folders(settings, name, arch)) for arch in archs)


def require_package(
    settings: Settings, name: str, archs: Collection[str], package: str, user: str
) -> None:
    if not has_package(settings, name, archs, package):
        raise RefusalError(
            f"{user} needs {package}, which {name} lacks. "
            f"Add it for yourself with: setup_env.sh --add {package} --env {name}"
        )


def layer_problem(settings: Settings, name: str, arch: str) -> str | None:
    """A layer is of no use to another version of Python."""
    prefix = generation(settings, name, arch)
    if not (prefix and _uses_personal()):
        return None
    for library in layer_link(settings, name, arch).glob("lib/python*"):
        if not (prefix / "lib" / library.name / "site-packages").is_dir():
            return (
                f"your layer over {_label(name, arch)} is for {library.name}, which the env has "
                f"left. Make it again with: setup_env.sh --add --env {name}"
            )
    return None


def local_arch(settings: Settings) -> str:
    command = [f"{settings.root}/libexec/node_arch"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise CommandError(done.stderr.strip())
    return done.stdout.strip()


def note_other_active_env(settings: Settings) -> None:
    active, name = os.environ.get("GPUPROV_ENV"), env_name(settings)
    if active and name and active != name:
        note(
            f"the job will run in {name}, not in {active}, which is active in this shell. "
            f"For that, give --env {active}."
        )


def is_being_removed(settings: Settings, name: str, arch: str) -> bool:
    """A pinned generation, or the user's own env of that name, is not."""
    paths, found = EnvPaths(Path(settings.root), _label(name, arch)), _locate(settings, name, arch)
    if "@" in name or not found or found[0].root != paths.root:
        return False
    return paths.state.exists() and bool(json.loads(paths.state.read_bytes()).get("removed"))


def require(settings: Settings, arch: str, nodes: str, other_types: Sequence[str] = ()) -> None:
    """Refuses a job that could not enter its env on these nodes. Otherwise leases the env."""
    if not (name := env_name(settings)):
        return
    if problem := layer_problem(settings, name, arch):
        raise RefusalError(problem)
    label, (_, is_pinned, version) = _label(name, arch), name.partition("@")
    if found := _locate(settings, name, arch):
        lease.renew(str(found[0].leases(found[1])))
        if is_being_removed(settings, name, arch):
            raise RefusalError(f"{label} is being removed. Choose another with --env.")
        return
    if is_pinned:
        wanted = "candidate" if version == "next" else f"generation {version}"
        raise RefusalError(f"the job may land on {nodes}, and {label} has no {wanted}.")
    lines = [f"the job may land on {nodes}, and {label} is not built."]
    if others := built_for(settings, arch):
        lines.append(f"Choose one that is, with --env or CLUSTER_GPU_ENV: {', '.join(others)}.")
    if other_types:
        lines.append(f"Ask for a --gpu_type that has {name}: {', '.join(other_types)}.")
    if settings.tool:
        lines.append(f"Build it for yourself: setup_env.sh {arch} {name} ENV.YAML")
    raise RefusalError("\n  ".join(lines))
