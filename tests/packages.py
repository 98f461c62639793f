"""Tiny but real wheels, conda packages and channels."""

import hashlib
import io
import json
import re
import tarfile
import zipfile
from pathlib import PurePath


def make_wheel(folder, name, version, requires=(), files=()):
    name = name.replace("-", "_")
    info = f"{name}-{version}.dist-info"
    metadata = [f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}"]
    metadata[0] += "".join(
        f"\nProvides-Extra: {e}" for e in re.findall("extra == '(\\w+)", str(requires))
    )
    members = {
        f"{name}/__init__.py": "",
        f"{info}/METADATA": "\nRequires-Dist: ".join([*metadata, *requires]) + "\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        **dict(files),
    }
    members[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*members, f"{info}/RECORD"])
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{name}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, text in members.items():
            archive.writestr(member, text)
    return path


def make_index(wheel, has_hashes=True):
    """Makes the wheel's folder a pip index that offers it."""
    page = wheel.parent / wheel.name.partition("-")[0] / "index.html"
    fragment = f"#sha256={hashlib.sha256(wheel.read_bytes()).hexdigest()}" * has_hashes
    page.parent.mkdir(exist_ok=True)
    page.write_text(f'<a href="../{wheel.name}{fragment}">{wheel.name}</a>')


def make_conda_package(folder, name, version, files):
    index = {"name": name, "version": version, "build": "0", "build_number": 0, "depends": []}
    info = {"info/index.json": json.dumps(index | {"subdir": "linux-64"})}
    path = folder / f"{name}-{version}-0.tar.bz2"
    with tarfile.open(path, "w:bz2") as archive:
        for member, text in (info | {"info/files": "\n".join(files)} | files).items():
            entry = tarfile.TarInfo(member)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return path


def make_repodata(channel, packages, subdir="linux-64"):
    """`packages` maps "NAME VERSION BUILD" to what it depends on. There are no files behind it."""
    records = {}
    for text, depends in packages.items():
        name, version, build = text.split()
        records[f"{name}-{version}-{build}.conda"] = {
            "name": name,
            "version": version,
            "build": build,
            "build_number": 0,
            "depends": depends,
            "subdir": subdir,
            "size": 1,
            "sha256": hashlib.sha256(f"{subdir} {text}".encode()).hexdigest(),
        }
    for folder, listed in ({"noarch": {}} | {subdir: records}).items():
        (channel / folder).mkdir(parents=True, exist_ok=True)
        repodata = {"info": {"subdir": folder}, "packages": {}, "packages.conda": listed}
        (channel / folder / "repodata.json").write_text(json.dumps(repodata))


def make_channel(channel, packages, subdir="linux-64"):
    """As `make_repodata`, with files. Each value is what it depends on, and what it holds."""
    make_repodata(channel, {text: depends for text, (depends, _) in packages.items()}, subdir)
    listing = channel / subdir / "repodata.json"
    repodata = json.loads(listing.read_text())
    for record, (_, files) in zip(
        repodata["packages.conda"].values(), packages.values(), strict=True
    ):
        path = channel / subdir / "{name}-{version}-{build}.tar.bz2".format(**record)
        with tarfile.open(path, "w:bz2") as archive:
            for member, content in ({"info/index.json": json.dumps(record)} | files).items():
                _add(archive, member, content)
        sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
        repodata["packages"][path.name] = record | {"sha256": sha256, "size": path.stat().st_size}
    listing.write_text(json.dumps(repodata | {"packages.conda": {}}))


def _add(archive, member, content):
    """A path stands for a symbolic link to it."""
    entry = tarfile.TarInfo(member)
    if isinstance(content, PurePath):
        entry.type, entry.linkname, content = tarfile.SYMTYPE, str(content), b""
    content = content.encode() if isinstance(content, str) else content
    entry.size = len(content)
    archive.addfile(entry, io.BytesIO(content))
