"""The site's filesystems: folders that are mounted, or ext4 images where quotas must be real."""

import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from gpuprov.errors import GpuprovError
from gpuprov.lab.disks import Disks
from gpuprov.lab.folder import write
from gpuprov.node import source
from gpuprov.site import Site
from gpuprov.site.filesystems import Filesystem, Quotas
from gpuprov.topology import Topology

_IMAGE_SIZE = "32G"  # It is sparse.
_LOOP = "ext4 loop,usrquota,grpquota"


def with_lab_mounts(overlay: dict[str, Any], site: Site) -> dict[str, Any]:
    """In the lab no mount has its declared type, and a server has its clients' path."""
    changes = overlay.get("filesystems", {})
    if changes is None or not (changes or site.filesystems):
        return overlay
    filesystems = {path: {} for path in site.filesystems} | changes
    for path, keys in filesystems.items():
        if isinstance(keys, dict):
            filesystems[path] = keys = keys | {"check_type": False}
            server = keys.get("server", {})
            declared = path in site.filesystems and site.filesystems[path].server
            if server or (server == {} and declared):
                keys["server"] = server | {"path": None, "mount": None}
    return overlay | {"filesystems": filesystems}


def install_volumes(disks: Disks, site: Site, say: Callable[[str], None]) -> None:
    """Call this last: each ext4 image is filled from its folder's current contents."""
    shared_images = []
    for path, filesystem in sorted(site.filesystems.items()):
        disks.make(path)
        if filesystem.type == "lustre":
            say(f"{path} is a folder with a stand-in lfs, not Lustre")
            (disks.path(path) / ".lab-lustre").mkdir(exist_ok=True)
        if filesystem.is_shared and _is_image(disks, filesystem):
            _make_image(disks.folder.shared / _image(path), disks.path(path))
            shared_images.append(f"shared/{_image(path)} shared{path} {_LOOP}\n")
    write(disks.folder.path / "fstab", "".join(shared_images))
    for node in site.nodes:
        disk = disks.folder.disk(node)
        with (disk / ".boot/fstab").open("a") as fstab:
            fstab.writelines(_mounts(disks, site, node))
        images = [
            f"{path} {'manager' if Topology(site).manages(node, path) else 'client'}\n"
            for path, filesystem in site.filesystems.items()
            if _is_image(disks, filesystem)
            and (filesystem.is_shared or Topology(site).mounts(node, path))
        ]
        write(disk / ".boot/images", "".join(images))
        if any(filesystem.type == "lustre" for filesystem in site.filesystems.values()):
            write(disk / "usr/local/bin/lfs", source("lab/lfs.sh"))


def _mounts(disks: Disks, site: Site, node: str) -> Iterator[str]:
    """Lines for the node's fstab, with paths relative to its disk."""
    disk = disks.folder.disk(node)
    for path, filesystem in sorted(site.filesystems.items()):
        if filesystem.is_shared:
            if path not in disks.plan.shared:  # It lies within a folder that is.
                yield f"../../shared{path} {path[1:]} none bind\n"
        elif Topology(site).mounts(node, path) and _is_image(disks, filesystem):
            _make_image(disk / ".boot" / _image(path), disks.path(path, node))
            yield f".boot/{_image(path)} {path[1:]} {_LOOP}\n"
        elif Topology(site).mounts(node, path):
            yield f"{path[1:]} {path[1:]} none bind\n"


def _is_image(disks: Disks, filesystem: Filesystem) -> bool:
    """Only root has loop devices."""
    return disks.plan.as_root and filesystem.type != "lustre" and filesystem.quotas != Quotas()


def _image(path: str) -> str:
    return path.replace("/", "%") + ".ext4"


def _make_image(image: Path, contents: Path) -> None:
    if image.exists():
        return
    options = ["-q", "-O", "^has_journal,^resize_inode,sparse_super2", "-d", str(contents)]
    draft = image.with_suffix(".partial")
    command = ["env", "PATH=/usr/sbin:/sbin", "mkfs.ext4", "-F", *options, str(draft), _IMAGE_SIZE]
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if done.returncode:
        raise GpuprovError("quotas in the lab need mkfs.ext4, from e2fsprogs:", done.stderr.strip())
    draft.rename(image)
