"""A stand-in package, whatever its format."""

from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from gpuprov.lab.folder import COMMON

TOOLS = f"{COMMON}/drivers"
"""The stand-in programs. Packages link to them."""

# Every node has these. No package owns them, since some are read-only.
SYSTEM_FOLDERS = (
    *("boot", "opt", "usr/src", "usr/lib/modules", "usr/lib/systemd/system"),
    *("usr/local/bin", "usr/local/lib"),
)
SCRIPT_PATH = "export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"


@dataclass(frozen=True)
class Package:
    name: str
    version: str = "1.0-1"
    """[EPOCH:]VERSION-RELEASE"""
    depends: tuple[str, ...] = ()
    """Each is NAME, or NAME = VERSION."""
    provides: tuple[str, ...] = ()
    excludes: tuple[str, ...] = ()
    """Virtual packages that only one installed package may provide."""
    files: dict[str, str] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)
    check: str = ""
    """Shell that makes the installation fail if it fails."""
    after_install: str = ""
    before_remove: str = ""

    def folders(self) -> list[str]:
        """Those that it owns, parents first."""
        parents = {str(p) for name in self.files | self.links for p in PurePosixPath(name).parents}
        system = {str(p) for name in SYSTEM_FOLDERS for p in PurePosixPath(name, "_").parents}
        return sorted(parents - system)


def with_module(package: Package, module: str, source: str, version: str, licence: str) -> Package:
    """Adds a kernel module for DKMS to build. `source` is the version that DKMS knows it by."""
    conf = f"BUILT_MODULE_NAME={module}\nMODULE_VERSION={version}\nMODULE_LICENSE='{licence}'\n"
    return replace(
        package,
        depends=(*package.depends, "dkms"),
        files=package.files | {f"usr/src/{module}-{source}/dkms.conf": conf},
        check=f"{TOOLS}/compile {module} {version}",
        after_install=f"{TOOLS}/register {module} {source}",
        before_remove=f"dkms remove {module}/{source} --all || :",
    )
