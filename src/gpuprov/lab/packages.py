"""Empty stand-ins of the site's system packages, for the nodes' real apt and dpkg."""

import hashlib
import shutil
import subprocess
from collections.abc import Callable

from gpuprov.lab.disks import Disks
from gpuprov.lab.folder import COMMON, remove, write
from gpuprov.site import Site

APT_FOLDERS = (
    *("etc/apt/apt.conf.d", "etc/apt/preferences.d", "var/cache/apt/archives/partial"),
    *("var/lib/apt/lists/partial", "var/lib/dpkg/info", "var/lib/dpkg/updates", "var/log/apt"),
)
_CONTROL = """\
Package: {name}
Version: 0
Architecture: all
Maintainer: gpuprov lab
Description: an empty stand-in
"""


def serve_packages(disks: Disks, site: Site, say: Callable[[str], None]) -> None:
    if not (site.system.packages and shutil.which("dpkg-deb")):
        return
    say(f"The lab's {', '.join(site.system.packages)} are empty stand-in packages")
    served = disks.folder.common / "packages"
    remove(served)
    index = []
    for name in site.system.packages:
        control, archive = _CONTROL.format(name=name), served / f"{name}.deb"
        write(served / name / "DEBIAN/control", control)
        build = ("dpkg-deb", "--root-owner-group", "--nocheck", "-b", served / name, archive)
        subprocess.run(build, check=True, capture_output=True)
        data = archive.read_bytes()
        sums = f"Size: {len(data)}\nSHA256: {hashlib.sha256(data).hexdigest()}"
        index.append(f"{control}Filename: ./{archive.name}\n{sums}\n")
    write(served / "Packages", "\n".join(index))
    # Nodes with driver packages find these in their distribution's repository.
    for disk in (disks.folder.disk(name) for name in site.nodes if not disks.plan.nodes[name].os):
        for folder in APT_FOLDERS:
            (disk / folder).mkdir(parents=True, exist_ok=True)
        (disk / "var/lib/dpkg/status").touch()
        write(disk / "etc/apt/sources.list", f"deb [trusted=yes] file:{COMMON}/packages ./\n")
        write(disk / "etc/apt/apt.conf", 'APT::Sandbox::User "root";\n')
