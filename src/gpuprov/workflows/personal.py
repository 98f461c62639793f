"""A user's own env, as a site of one env whose root is the user's folder."""

import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gpuprov.connectors.host_node import HostNode
from gpuprov.envs.downloads import Artifact
from gpuprov.envs.lock import lock_path
from gpuprov.envs.locking import request_for, valid_lock
from gpuprov.envs.project import Project
from gpuprov.envs.projects import read_spec
from gpuprov.errors import GpuprovError, InputError
from gpuprov.fleet import Fleet
from gpuprov.node.agent import records
from gpuprov.node.layout import EnvPaths
from gpuprov.resources.envs.builds import Build, run_builds
from gpuprov.resources.envs.planning import Planner
from gpuprov.resources.root.resource import Root
from gpuprov.site import Site
from gpuprov.site.envs import Env
from gpuprov.site.nodes import LOCAL
from gpuprov.site.root_length import refuse_long_root
from gpuprov.site.validation import validated
from gpuprov.solving import choose

DEFAULT_FILE = "base-env.yaml"


def model_for(site: Site, name: str, arch: str) -> str | None:
    """The site's env of that name, or else its first on the architecture."""
    envs = site.envs_on(arch)
    return name if name in envs else next(iter(envs), None)


def personal_site(
    site: Site, folder: Path, name: str, arch: str, file: Path | None, keys: Mapping[str, Any]
) -> Site:
    """`keys` are the env's, and choose from a project's file."""
    if not re.fullmatch(r"/[\w./@+-]*", str(folder), re.ASCII):
        raise InputError(f"conda cannot install in {str(folder)!r}. Ask the admin for another.")
    file = file or (Path(DEFAULT_FILE) if Path(DEFAULT_FILE).exists() else None)
    model = site.env_on(model_for(site, name, arch) or "", arch)
    if file:
        env = validated(Env, {"file": file.absolute(), **keys}, lambda _: "arguments")
        env = _like(model, env, site, arch) if model else env
    elif keys:
        raise InputError("those options choose from a project's file. Name one.")
    elif model is None:
        raise InputError(f"the site has no env on {arch} to start from. Name an ENV.YAML.")
    elif local := _built_from_folders(model, site.platform_of(arch)):
        raise InputError(
            f"the site's env builds {', '.join(local)} from the admin's own folders. "
            f"Name an ENV.YAML, such as a copy of {model.file}."
        )
    else:
        env = model.model_copy(update={"publish": "auto"})
    own = {"root": str(folder), "locks": folder / "locks", "cache": folder / "cache" / "solver"}
    return site.model_copy(update={**own, "group": None, "envs": {name: env}})


def _like(model: Env, env: Env, site: Site, arch: str) -> Env:
    """It takes the same packages from modules, unless it is a lock, which is installed exactly."""
    is_lock = read_spec(env, site.platform_of(arch)).foreign_lock
    shared = ["profile", "waive", *([] if is_lock else ["from_module", "module_builds"])]
    return env.model_copy(update={key: getattr(model, key) for key in shared})


def _built_from_folders(env: Env, platform: str) -> list[str]:
    project = read_spec(env, platform).project or Project()
    locked = project.lock.pylock["packages"] if project.lock and project.lock.pylock else ()
    return [
        *(name for name, source in env.sources.items() if source.path and source.enabled),
        *(folder.name for folder in project.folders),
        *(entry["name"] for entry in locked if "directory" in entry),
    ]


def build_own(site: Site, own: Site, arch: str, with_conda: bool) -> None:
    """Build on this machine, by the deploy's own code. `own` is the `personal_site` of `site`."""
    refuse_long_root(own, installs_conda=False)
    [name], host = own.envs, Fleet(own, ()).shell(LOCAL).host
    # A user reaches no other node, except by a job.
    node = HostNode(host, find_peer=lambda _name: None if site.scheduler else host)
    conda = f"{site.conda.prefix or f'{site.root}/conda'}/bin/conda" if with_conda else ""
    if conda and not Path(conda).exists():
        raise GpuprovError(f"there is no {conda}. Leave out the last argument.")
    # Made first, since a site's own is writable by all.
    Path(own.root, "cache", "users").mkdir(parents=True, exist_ok=True)
    Root(own).fix(node)
    model = EnvPaths(Path(site.root), f"{model_for(site, name, arch)}_{arch}")
    start_from(model, own, name, arch)
    request = request_for(own, name, arch, node.observe)
    for note in request.spec.notes:
        node.log(note)
    if not valid_lock(request):
        node.log(f"{request.label}: solving")
    # Reading the binaries would put a second copy of the site's downloads in the user's quota.
    lock = choose(request, node.observe, None, may_move=False).lock
    borrow(site, own, Planner(request, lock).artifacts)
    # Once the site's env has followed a change of its modules, so does this one.
    stamp = records.read(model.link / ".gpuprov" / "generation.json").get("module_stamp")
    build = Build(request, stamp, conda=conda, reads_binaries=False, leases=False)
    run_builds(node, [(build, list(site.nodes_of(arch)))])


def start_from(published: EnvPaths, own: Site, name: str, arch: str) -> None:
    """The site's lock gives preferred versions, and the hardware where none is declared."""
    origin, lock = published.link / ".gpuprov" / "lock.json", lock_path(own, name, arch)
    if origin.exists() and not lock.exists():
        lock.parent.mkdir(exist_ok=True)
        shutil.copyfile(origin, lock)


def borrow(site: Site, own: Site, artifacts: list[Artifact]) -> None:
    """Links to the site's build tools and downloads, which spare the network and the quota."""
    tools = Path(site.root).glob("tools/linux-*")
    wanted = [f"tools/{path.name}" for path in tools] + [f"cache/files/{a.key}" for a in artifacts]
    for name in wanted:
        origin, link = Path(site.root, name), Path(own.root, name)
        if link.is_symlink() and not link.exists():
            link.unlink()
        if origin.is_dir() and any(origin.iterdir()) and not link.exists():
            link.symlink_to(origin)
