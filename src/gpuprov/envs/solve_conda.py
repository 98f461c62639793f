"""Solving conda packages for the target's hardware, whatever the controller's is."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import rattler
from rattler import exceptions

from gpuprov.envs.channels import Channels
from gpuprov.envs.downloads import Downloads
from gpuprov.envs.lock import CondaPackage
from gpuprov.envs.rattler_call import run_rattler
from gpuprov.envs.spec import conda_name, match_spec
from gpuprov.envs.targets import usable_cuda
from gpuprov.errors import GpuprovError, redact
from gpuprov.hardware.target import Target
from gpuprov.hardware.toolkits import capability
from gpuprov.node.flock import lockable

_KERNEL = "4.18"


class UnsolvableError(GpuprovError):
    """The specs conflict, with each other or with the hardware."""


class CondaSolver:
    def __init__(self, downloads: Downloads, channels: Channels, target: Target) -> None:
        self.downloads = downloads
        self.channels = channels
        self.target = target
        self.depends: dict[str, dict[str, str]] = {}
        """What each package of the last solution depends on, with any range of versions."""

    def solve(
        self,
        specs: Sequence[str],
        constraints: Sequence[str] = (),
        keep: Sequence[CondaPackage] = (),
    ) -> tuple[CondaPackage, ...]:
        """The packages in `keep` stay as they are wherever the specs allow."""
        kept = {package.sha256 for package in keep}
        try:
            found = self.records([f"{p.name} =={p.version}" for p in keep]) if keep else []
            locked = {r.sha256: r for r in found if r.sha256 and r.sha256.hex() in kept}
            with self._online():
                gateway, channels, platforms = self._sources()
                solving = rattler.solve(
                    channels,
                    [self._through_mirror(spec) for spec in specs],
                    gateway=gateway,
                    platforms=platforms,
                    locked_packages=list(locked.values()),
                    virtual_packages=self._virtual_packages(),
                    constraints=[match_spec(spec) for spec in constraints],
                )
                records = run_rattler(solving)
        except exceptions.SolverError as error:
            raise UnsolvableError(str(error).strip()) from None
        self.depends = {r.name.normalized: dict(map(_range, r.depends)) for r in records}
        return tuple(sorted(map(self._package, records), key=lambda package: package.name))

    def builds_of(self, names: Sequence[str]) -> set[tuple[str, str, str]]:
        """The name, version and build string of every build of these packages."""
        return {(r.name.normalized, str(r.version), str(r.build)) for r in self.records(names)}

    def records(self, specs: Sequence[str]) -> list[rattler.RepoDataRecord]:
        with self._online():
            gateway, channels, platforms = self._sources()
            found = run_rattler(gateway.query(channels, platforms, specs, recursive=False))
        return [record for records in found for record in records]

    @contextmanager
    def _online(self) -> Iterator[None]:
        try:
            with self.downloads.online():
                yield
        except (exceptions.GatewayError, exceptions.InvalidChannelError) as error:
            urls = ", ".join(map(self.channels.url, self.channels.names))
            raise GpuprovError(f"could not read the channels {urls}: {error}") from None

    def _sources(self) -> tuple[rattler.Gateway, list[rattler.Channel], list[rattler.Subdir]]:
        return (
            _gateway(self.downloads.folder("repodata"), self.downloads.network.proxy),
            [rattler.Channel(self.channels.url(name)) for name in self.channels.names],
            [rattler.Subdir(self.target.platform or ""), rattler.Subdir("noarch")],
        )

    def _through_mirror(self, spec: str) -> rattler.MatchSpec:
        channel, _, package = spec.rpartition("::")
        if channel in ("", "defaults"):
            return match_spec(package)
        return match_spec(f"{self.channels.url(channel)}::{package}")

    def _virtual_packages(self) -> list[rattler.GenericVirtualPackage]:
        offered = [
            ("__unix", "0", "0"),
            ("__linux", _KERNEL, "0"),
            ("__glibc", self.target.glibc, "0"),
            ("__archspec", "1", self.target.cpu or "0"),
            ("__cuda", usable_cuda(self.target), "0"),
            ("__cuda_arch", _oldest_gpu(self.target), "0"),
        ]
        return [
            rattler.GenericVirtualPackage(
                rattler.PackageName(name), rattler.Version(version), rattler.BuildString(build)
            )
            for name, version, build in offered
            if version
        ]

    def _package(self, record: rattler.RepoDataRecord) -> CondaPackage:
        if not record.sha256:
            raise GpuprovError(f"{record.url} has no sha256 in its channel, so it cannot be pinned")
        urls = {_bare(self.channels.url(name)): name for name in self.channels.names}
        channel = str(record.channel)
        return CondaPackage(
            name=record.name.normalized,
            version=str(record.version),
            build=str(record.build),
            channel=redact(urls.get(_bare(channel), channel)),
            subdir=record.subdir,
            file=record.file_name,
            sha256=record.sha256.hex(),
            size=record.size or 0,
        )


def _oldest_gpu(target: Target) -> str | None:
    """Its compute capability, such as 7.5."""
    if not usable_cuda(target):
        return None
    return str(min(capability(gpu) for gpu in target.gpus or ()) / 10)


def _range(dependency: str) -> tuple[str, str]:
    version = match_spec(dependency).version or ""
    return conda_name(dependency), "" if version == "*" else version


def _bare(url: str) -> str:
    return redact(url).replace("***@", "").replace("/t/***", "").rstrip("/")


@cache
def _gateway(cache_folder: Path, _proxy: str | None) -> rattler.Gateway:
    """One for all solves, so that repodata is read once. It keeps the proxy it was made with."""
    return rattler.Gateway(cache_dir=lockable(cache_folder), client=rattler.Client.default_client())
