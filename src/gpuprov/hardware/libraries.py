"""What the name of a shared library tells: its vendor, and the releases that have it."""

import re
from collections.abc import Iterable

from gpuprov.hardware.tables import table
from gpuprov.hardware.versions import closest, same_major, since, version_key

LIBSTDCXX = "libstdc++.so.6"

# What the manylinux standards let a wheel expect of every system.
_SYSTEM = re.compile(
    r"(ld-linux[\w-]*|ld64|lib(c|m|mvec|dl|rt|pthread|util|nsl|resolv|anl|gcc_s|stdc\+\+|atomic|z"
    r"|expat|X11|Xext|Xrender|ICE|SM|GL|(gobject|gthread|glib)-2\.0))\.so\.\d+"
)
_NUMBERED_AS_CUDA = ("libcudart", "libcublas", "libcublasLt", "libnvJitLink", "libnvrtc")


def stem(soname: str) -> str:
    """`libcudnn`, of `libcudnn.so.9` and of its parts, such as `libcudnn_ops.so.9`."""
    return "libcudnn" if soname.startswith("libcudnn") else soname.partition(".so")[0]


def version_in(file_name: str) -> str:
    return file_name.partition(".so.")[2]


def is_of_release(soname: str, release: str | None) -> bool:
    """`libcudnn.so.9` is of release 9.1."""
    return same_major(release, version_in(soname))


def is_system_library(soname: str) -> bool:
    return bool(_SYSTEM.fullmatch(soname))


def is_torch_library(soname: str) -> bool:
    return soname.startswith(("libtorch", "libc10"))


def is_toolkit_library(soname: str) -> bool:
    return stem(soname) in table("libraries")["toolkit"] or soname.startswith("libnpp")


def is_cuda_library(soname: str) -> bool:
    """The toolkit's, cuDNN or NCCL."""
    return is_toolkit_library(soname) or stem(soname) in table("libraries")["separate"]


def toolkit_soname(library: str, cuda: str) -> str:
    """`libcufft.so.11`, for libcufft in CUDA 12.4."""
    sonames = table("libraries")["toolkit"].get(library, {}).get("sonames", {})
    return f"{library}.so.{closest(sonames, cuda) or version_key(cuda)[0]}"


def is_numbered_as_cuda(soname: str) -> bool:
    return stem(soname) in _NUMBERED_AS_CUDA


def cuda_of(sonames: Iterable[str]) -> str | None:
    """The major CUDA release that some libraries belong to, if their names tell."""
    majors = [version_key(version_in(name))[:1] for name in sonames if is_numbered_as_cuda(name)]
    return str(max(majors)[0]) if any(majors) else None


def library_in(package: str) -> str | None:
    """`libcudnn`, for `nvidia-cudnn-cu12` or conda's `cudnn`."""
    name = re.sub(r"-cu\d+$", "", package)
    rows = (table("libraries")["toolkit"] | table("libraries")["separate"]).items()
    return next((lib for lib, row in rows if name in (lib, row["pip"], row["conda"])), None)


def libstdcxx_needed(versions: Iterable[str]) -> int:
    """N of the oldest libstdc++.so.6.0.N that has these symbol versions."""
    abis = table("libraries")["libstdcxx_of_cxxabi"]
    matches = (re.fullmatch(r"GLIBCXX_3\.4\.(\d+)", name) for name in versions)
    numbers = [int(match[1]) for match in matches if match]
    return max([0, *numbers, *(abis.get(name.removeprefix("CXXABI_"), 0) for name in versions)])


def libstdcxx_of_gcc(gcc: str) -> int:
    return since(table("libraries")["libstdcxx_of_gcc"], gcc) or 0


def usual_libstdcxx(glibc: str) -> int:
    """The one that distributions ship beside a glibc."""
    return libstdcxx_of_gcc(str(since(table("libraries")["gcc_of_glibc"], glibc) or 4))
