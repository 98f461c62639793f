"""All that is learnt by reading one package."""

import base64
import gzip
import json
import re
import tempfile
from array import array
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from isal import isal_zlib

from gpuprov.linking.archives import Member, members
from gpuprov.linking.objects import SharedObject, read_object
from gpuprov.node.atomic import replacing
from gpuprov.node.binaries import elf
from gpuprov.node.binaries.code import GpuCode
from gpuprov.node.binaries.region import Region, UnreadableError
from gpuprov.node.binaries.scan import is_loadable

VERSION = 1
"""Of what is read. Manifests are only a cache, so a new version reads the packages again."""

_METADATA = re.compile(r"site-packages/[^/]+\.dist-info/METADATA")
_REQUIREMENT = re.compile(rb"^Requires-Dist: *([^\r\n]+)", re.MULTILINE)


@dataclass
class Manifest:
    objects: list[SharedObject] = field(default_factory=list)
    links: dict[str, str] = field(default_factory=dict)
    checksums: dict[str, int] = field(default_factory=dict)
    """Of the binaries and the Python modules."""
    requires: list[str] = field(default_factory=list)
    """From the metadata of a Python package, extras included."""
    unread: dict[str, str] = field(default_factory=dict)
    """Files that could not be read, each with the reason."""

    def save(self, path: Path) -> None:
        data = vars(self) | {"objects": [_object_to_json(each) for each in self.objects]}
        with replacing(path) as draft:
            draft.write_bytes(gzip.compress(json.dumps(data).encode(), compresslevel=1))

    @classmethod
    def load(cls, path: Path) -> "Manifest":
        data = json.loads(gzip.decompress(path.read_bytes()))
        return cls(**data | {"objects": list(map(_object_from_json, data["objects"]))})


def read_package(archive: Path, scratch: Path) -> Manifest:
    """Nothing in it is run. One binary at a time is unpacked, into the folder `scratch`."""
    manifest = Manifest()
    try:
        for member in members(archive):
            _read_member(member, manifest, scratch)
    except Exception as error:  # zip, tar, zstd, bzip2 and ISA-L each have errors of their own
        if isinstance(error, OSError) and error.errno:
            raise  # a fault of this machine, such as a full disk, is none of the package's
        return Manifest(unread={archive.name: f"it is damaged: {error}"})
    return manifest


def _read_member(member: Member, manifest: Manifest, scratch: Path) -> None:
    path = member.path
    if member.link:
        manifest.links[path] = member.link
    elif path.endswith(".py"):
        manifest.checksums[path] = member.crc or isal_zlib.crc32(b"".join(member.chunks))
    elif _METADATA.fullmatch(path):
        headers = b"".join(member.chunks).partition(b"\n\n")[0]
        manifest.requires += [line.decode() for line in _REQUIREMENT.findall(headers)]
    elif is_loadable(path) and (head := next(member.chunks, b"")).startswith(elf.MAGIC):
        # The tables of an ELF file are at its end, and an archive cannot be read backwards.
        with tempfile.TemporaryFile(dir=scratch, buffering=0) as copy:
            crc = 0
            for chunk in chain([head], member.chunks):
                copy.write(chunk)
                crc = member.crc or isal_zlib.crc32(chunk, crc)
            manifest.checksums[path] = crc
            try:
                binary = elf.Elf(file := Region.whole(copy.fileno()))
                if binary.machine not in (elf.CUDA_MACHINE, elf.AMDGPU_MACHINE):
                    manifest.objects.append(read_object(binary, path, file.size))
            except UnreadableError as error:
                manifest.unread[path] = str(error)


def _object_to_json(each: SharedObject) -> dict[str, Any]:
    code = each.code and vars(each.code) | {
        "units": [[sorted(unit), count] for unit, count in each.code.units.items()]
    }
    return vars(each) | {"exports": base64.b64encode(each.exports).decode(), "code": code}


def _object_from_json(data: dict[str, Any]) -> SharedObject:
    data["exports"] = array("Q", base64.b64decode(data["exports"]))
    if code := data["code"]:
        units = {frozenset(unit): count for unit, count in code["units"]}
        data["code"] = GpuCode(**code | {"units": units})
    return SharedObject(**data)
