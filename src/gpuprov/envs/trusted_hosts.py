"""The hosts whose certificates an env asks not to check, with pip's `--trusted-host`."""

from collections.abc import Iterable
from urllib.parse import urlsplit

UV_OPTION = "--allow-insecure-host"


def named_in(pip_options: Iterable[str]) -> tuple[str, ...]:
    pairs = (option.partition("=") for option in pip_options)
    return tuple(host for name, _, host in pairs if name in ("--trusted-host", UV_OPTION))


def is_trusted(url: str, hosts: Iterable[str]) -> bool:
    """A host without a port stands for all its ports. uv also takes a URL, and `*` for any."""
    parts = urlsplit(url.lower())
    address = parts.netloc.rpartition("@")[2]
    names = {"*", parts.hostname, address, f"{address}:443"}
    named = (host.lower().removeprefix("https://").partition("/")[0] for host in hosts)
    return parts.scheme == "https" and not names.isdisjoint(named)
