"""Bundles laid out as Clang's documentation says. test_real_libraries.py has real ones."""

import struct
import subprocess
import zlib

import pytest

from gpuprov.node.binaries import inspect_path, missing_code


def bundle(*targets):
    names = [b"host-x86_64-unknown-linux--"]
    names += [f"hipv4-amdgcn-amd-amdhsa--{target}".encode() for target in targets]
    index = b"".join(struct.pack("<QQQ", 1024, 64, len(name)) + name for name in names)
    return (b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(names)) + index).ljust(1088, b"\0")


def compressed(plain, version, method=0):
    # A zstd frame of one block that is stored as it is.
    stored = b"\x28\xb5\x2f\xfd\x00\x58" + (len(plain) << 3 | 1).to_bytes(3, "little") + plain
    packed = stored if method else zlib.compress(plain)
    sizes = {1: ("I", len(plain)), 2: ("II", len(packed) + 24, len(plain))}
    layout, *values = sizes.get(version, ("QQ", len(packed) + 32, len(plain)))
    return struct.pack(f"<4sHH{layout}8x", b"CCOB", version, method, *values) + packed


def library(folder, *bundles):
    (folder / "bundles").write_bytes(b"".join(each.ljust(4096, b"\0") for each in bundles))
    source = '.section .hip_fatbin,"a"\n.incbin "bundles"\n.section .note.GNU-stack,""\n'
    command = ["gcc", "-shared", "-xassembler", "-", "-o", "ops.so"]
    subprocess.run(command, input=source.encode(), cwd=folder, check=True)
    return folder / "ops.so"


@pytest.mark.parametrize(("version", "method"), [(None, 0), (1, 0), (2, 0), (2, 1), (3, 1)])
def test_finds_the_targets_of_every_bundle(tmp_path, version, method):
    bundles = [bundle("gfx90a:xnack-", "gfx90a:xnack+", "gfx1030"), bundle("gfx90a")]
    path = library(tmp_path, *(compressed(b, version, method) if version else b for b in bundles))
    assert inspect_path(path).code["ops.so"].counts == {"gfx90a": 2, "gfx1030": 1}
    assert missing_code([path], ["gfx90a"]) == []
    assert "no code for gfx908" in missing_code([path], ["gfx908"])[0]


@pytest.mark.parametrize("content", [b"CCOB\x09\x00", compressed(bundle("gfx90a"), 2, 1)[:30]])
def test_code_that_cannot_be_read_is_not_taken_for_none(tmp_path, content):
    assert "HIP code" in inspect_path(library(tmp_path, content)).unread["ops.so"]
