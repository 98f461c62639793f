"""Writing Debian packages, and a signed apt repository of them."""

import hashlib
import io
import re
import tarfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from gpuprov.lab.drivers.keys import Key, gpg
from gpuprov.lab.drivers.package import SCRIPT_PATH, Package
from gpuprov.lab.drivers.systems import MACHINE
from gpuprov.lab.folder import write

_ARCH = {"x86_64": "amd64", "aarch64": "arm64"}.get(MACHINE, MACHINE)
# apt ignores a Release file that is older than the one it has, as one from the cache could be.
_DATE = "Mon, 01 Jan 2024 00:00:00 UTC"


def write_repository(
    top: Path, packages: Sequence[Package], key: Key, origin: str, suite: str
) -> None:
    """Without a suite the repository is flat."""
    pool = "pool/main" if suite else "."
    (top / pool).mkdir(parents=True, exist_ok=True)
    entries = []
    for package in packages:
        name = f"{pool}/{package.name}_{package.version.split(':')[-1]}_{_ARCH}.deb"
        (top / name).write_bytes(data := _deb(package))
        sums = f"Size: {len(data)}\nSHA256: {hashlib.sha256(data).hexdigest()}"
        entries.append(f"{_control(package)}Filename: {name}\n{sums}\n")
    index, text = f"main/binary-{_ARCH}/Packages" if suite else "Packages", "\n".join(entries)
    folder = top / "dists" / suite if suite else top
    write(folder / index, text)
    release = f"Origin: {origin}\nLabel: {origin}\nDate: {_DATE}\n"
    if suite:
        release += f"Suite: {suite}\nCodename: {suite}\nComponents: main\nArchitectures: {_ARCH}\n"
    release += f"SHA256:\n {hashlib.sha256(text.encode()).hexdigest()} {len(text)} {index}\n"
    with key.keyring() as home:
        write(folder / "InRelease", gpg(home, "--clearsign", stdin=release))


def _control(package: Package) -> str:
    def listed(relations: Iterable[str]) -> str:
        return ", ".join(re.sub(r" (= .*)", r" (\1)", relation) for relation in relations)

    fields = {
        "Package": package.name,
        "Version": package.version,
        "Architecture": _ARCH,
        "Maintainer": "gpuprov lab",
        "Depends": listed(package.depends),
        "Provides": listed(package.provides + package.excludes),
        "Conflicts": listed(package.excludes),
        "Replaces": listed(package.excludes),
        "Description": "a stand-in",
    }
    return "".join(f"{name}: {value}\n" for name, value in fields.items() if value)


def _deb(package: Package) -> bytes:
    start = f"#!/bin/sh\nset -e\n{SCRIPT_PATH}\n"
    control = {"control": _control(package)}
    if package.after_install:
        steps = f"{package.check}\n{package.after_install}"
        control["postinst"] = f'{start}[ "$1" = configure ] || exit 0\n{steps}\n'
    if package.before_remove:
        control["prerm"] = f"{start}{package.before_remove}\n"
    members = {
        "debian-binary": b"2.0\n",
        "control.tar.gz": _tar([], control, {}),
        "data.tar.gz": _tar(package.folders(), package.files, package.links),
    }
    archive = b"!<arch>\n"
    for name, data in members.items():
        header = f"{name:16}{0:<12}{0:<6}{0:<6}{100644:<8}{len(data):<10}`\n"
        archive += header.encode() + data + b"\n" * (len(data) % 2)
    return archive


def _tar(folders: Sequence[str], files: Mapping[str, str], links: Mapping[str, str]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", format=tarfile.GNU_FORMAT) as tar:
        for name in (*folders, *files, *links):
            entry, data = tarfile.TarInfo(f"./{name}"), files.get(name, "").encode()
            entry.size, entry.linkname = len(data), links.get(name, "")
            entry.mode = 0o755 if name not in files or data.startswith(b"#!") else 0o644
            if name not in files:
                entry.type = tarfile.SYMTYPE if name in links else tarfile.DIRTYPE
            tar.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()
