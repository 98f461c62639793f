"""A user's own env, as a site of one env whose root is the user's folder."""

import re
import shutil
from pathlib import Path

from gpuprov.envs.downloads import Artifact
from gpuprov.envs.lock import lock_path
from gpuprov.errors import InputError
from gpuprov.node.layout import EnvPaths
from gpuprov.site import Site
from gpuprov.site.envs import Env

DEFAULT_FILE = "base-env.yaml"


def model_for(site: Site, name: str, arch: str) -> str | None:
    """The site's env of that name, or else its first on the architecture."""
    envs = site.envs_on(arch)
    return name if name in envs else next(iter(envs), None)


def personal_site(site: Site, folder: Path, name: str, arch: str, file: Path | None) -> Site:
    if not re.fullmatch(r"/[\w./@+-]*", str(folder), re.ASCII):
        raise InputError(f"conda cannot install in {str(folder)!r}. Ask the admin for another.")
    file = file or (Path(DEFAULT_FILE) if Path(DEFAULT_FILE).exists() else None)
    model = site.envs_on(arch).get(model_for(site, name, arch) or "")
    if file:
        shared = {"profile", "from_module", "module_builds", "waive"}
        settings = model.model_dump(include=shared) if model else {}
        env = Env.model_validate({"file": file.absolute(), **settings})
    elif model is None:
        raise InputError(f"the site has no env on {arch} to start from. Name an ENV.YAML.")
    elif local := [n for n, source in model.sources.items() if source.path and source.enabled]:
        raise InputError(
            f"the site's env builds {', '.join(local)} from the admin's own folders. "
            f"Name an ENV.YAML, such as a copy of {model.file}."
        )
    else:
        env = model
    own = {"root": str(folder), "locks": folder / "locks", "cache": folder / "cache" / "solver"}
    return site.model_copy(update={**own, "group": None, "envs": {name: env}})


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
