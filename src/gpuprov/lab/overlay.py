"""Pointing a command at the lab, with only the settings that any site can use."""

import os
import re
import shutil
import site as python_site
import sys
from pathlib import Path
from typing import Any

import yaml

from gpuprov.errors import InputError
from gpuprov.lab.drivers.repositories import mirror_settings
from gpuprov.lab.folder import Folder
from gpuprov.lab.settings import Settings
from gpuprov.lab.volumes import with_lab_mounts
from gpuprov.node.atomic import write_atomically
from gpuprov.site import Site, load_site
from gpuprov.site.load import overlaid
from gpuprov.site.yamlfile import Document, read_yaml


def apply_overlay(
    folder: Folder, site: Site, settings: Settings, document: Document, mirrors: bool = False
) -> Site:
    """Write the overlay, and return the site as it is in the lab.

    With `mirrors`, driver packages come from the lab's repositories.
    """
    data: dict[str, Any] = {"waive": {"computation": "the lab's GPUs are stand-ins"}}
    if site.connection.jump not in (None, "none", *site.nodes):
        data["connection"] = {"jump": None}  # The lab has no bastion.
    if mirrors:
        data["system"] = {"repositories": mirror_settings(folder)}
    callers = os.environ.get("GPUPROV_OVERLAY")
    if callers and Path(callers) != folder.overlay:
        data = overlaid(data, read_yaml(Path(callers)).data)
    own = {"connection": {"ssh_config": str(folder.ssh_config)}, "locks": str(folder.locks)}
    data = overlaid(overlaid(data, settings.site), own)
    write_atomically(folder.overlay, yaml.safe_dump(with_lab_mounts(data, site), sort_keys=False))
    try:
        return load_site(site.path, folder.overlay)
    except InputError as error:
        generated = re.escape(str(folder.overlay)) + r":\d+"
        message = re.sub(generated, lambda _: document.place(("site",)), str(error))
        raise InputError(message) from None


def copy_locks(folder: Folder, site: Site) -> None:
    """Copy the site's locks into the lab, where they are newer than the lab's own."""
    for lock in filter(Path.is_file, site.locks.rglob("*")):
        copy = folder.locks / lock.relative_to(site.locks)
        if not copy.exists() or copy.stat().st_mtime < lock.stat().st_mtime:
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(lock, copy)


def environment(folder: Folder) -> dict[str, str]:
    variables = {key: value for key, value in os.environ.items() if key != "SSH_AUTH_SOCK"}
    variables.setdefault("GPUPROV_CACHE", str(folder.path / "cache"))
    variables.setdefault("PYTHONUSERBASE", python_site.getuserbase())
    path = [str(folder.bin), os.environ.get("PATH", os.defpath), os.path.dirname(sys.executable)]
    return variables | {
        "GPUPROV_OVERLAY": str(folder.overlay),
        "HOME": str(folder.home),
        "PATH": os.pathsep.join(path),
    }
