"""The start of a zstd stream, through the system's library, since Python before 3.14 has none."""

import ctypes
from functools import cache

from .region import UnreadableError

_WINDOW_LOG_MAX = 100


class _Buffer(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("size", ctypes.c_size_t), ("used", ctypes.c_size_t))


def zstd_head(packed: bytes, size: int) -> bytes:
    """At most `size` bytes from the start of the stream, and fewer if it is damaged."""
    library = _library()
    source, result = ctypes.create_string_buffer(packed), ctypes.create_string_buffer(size)
    reading = _Buffer(ctypes.addressof(source), len(packed), 0)
    writing = _Buffer(ctypes.addressof(result), size, 0)
    context = ctypes.c_void_p(library.ZSTD_createDCtx())
    try:
        # Clang compresses over long distances, with a window above zstd's default limit.
        library.ZSTD_DCtx_setParameter(context, _WINDOW_LOG_MAX, 31)
        library.ZSTD_decompressStream(context, ctypes.byref(writing), ctypes.byref(reading))
    finally:
        library.ZSTD_freeDCtx(context)
    return result.raw[: writing.used]


@cache
def _library() -> ctypes.CDLL:
    try:
        library = ctypes.CDLL("libzstd.so.1")
        library.ZSTD_DCtx_setParameter  # noqa: B018 (absent before zstd 1.4)
    except (OSError, AttributeError):
        raise UnreadableError("its HIP code is compressed, and libzstd 1.4 is missing") from None
    library.ZSTD_createDCtx.restype = ctypes.c_void_p
    return library
