"""Building signed rpm packages, and a dnf repository of them."""

import shlex
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from gpuprov.lab.drivers.keys import Key, run
from gpuprov.lab.drivers.package import SCRIPT_PATH, Package
from gpuprov.lab.folder import link, write

_MACROS = (
    "_build_name_fmt %%{NAME}-%%{VERSION}-%%{RELEASE}.%%{ARCH}.rpm",
    *(f"{name} %{{nil}}" for name in ("__os_install_post", "__check_files", "debug_package")),
    "_build_id_links none",
)


def write_repository(top: Path, packages: Sequence[Package], key: Key, usr: Path | None) -> None:
    """`usr` is the tree that holds rpm's tools, unless this machine has them."""
    with tempfile.TemporaryDirectory(dir=top.parent) as scratch, key.keyring() as home:
        work = Path(scratch)
        variables = [f"HOME={work}", *_variables(usr)]
        macros = (
            *(*_MACROS, f"_topdir {work}", f"_tmppath {work}", f"_rpmdir {top}"),
            *(f"_dbpath {work}/db", f"__gpg {shutil.which('gpg')}", f"_gpg_path {home}"),
            f"_gpg_name {key.fingerprint}",
        )
        defines = [f"--define={macro}" for macro in macros]
        specs = [_stage(package, work / str(number)) for number, package in enumerate(packages)]
        run(*variables, "rpmbuild", *defines, "--quiet", "--nodeps", "-bb", *specs)
        run(*variables, "rpmsign", *defines, "--addsign", *sorted(top.glob("*.rpm")))
        run(*variables, "createrepo_c", "--quiet", "--no-database", top)


def _variables(usr: Path | None) -> list[str]:
    if usr is None:
        return []
    variables = [
        f"PATH={usr}/bin:/usr/bin:/bin",
        f"LD_LIBRARY_PATH={':'.join(map(str, usr.glob('lib/*-linux-*')))}",
    ]
    return variables + [f"RPM_CONFIGDIR={rc.parent}" for rc in usr.glob("lib/rpm/rpmrc")]


def _stage(package: Package, folder: Path) -> Path:
    """Write a package's files, and return its spec file."""
    root = folder / "root"
    root.mkdir(parents=True)
    for name, text in package.files.items():
        write(root / name, text)
    for name, target in package.links.items():
        link(root / name, target)
    epoch, _, rest = package.version.rpartition(":")
    version, _, release = rest.partition("-")
    scripts = {
        "pre": package.check,
        "posttrans": package.after_install,
        "preun": package.before_remove,
    }
    lines = [
        *(f"Name: {package.name}", f"Version: {version}", f"Release: {release}"),
        *([f"Epoch: {epoch}"] if epoch else []),
        *("Summary: A stand-in", "License: MIT", "AutoReqProv: no"),
        *(f"Requires: {relation}" for relation in package.depends),
        *(f"Provides: {relation}" for relation in package.provides + package.excludes),
        *(f"Conflicts: {name}" for name in package.excludes),
        "%description\nA stand-in.",
        f"%install\nmkdir -p '%{{buildroot}}'\ncp -a {shlex.quote(str(root))}/. '%{{buildroot}}'",
        *(f"%{when}\n{SCRIPT_PATH}\n{text}" for when, text in scripts.items() if text),
        "%files\n%defattr(-,root,root,755)",
        *(f"%dir /{name}" for name in package.folders()),
        *(f"/{name}" for name in package.files | package.links),
    ]
    write(folder / "package.spec", "\n".join(lines) + "\n")
    return folder / "package.spec"
