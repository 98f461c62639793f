"""Real software from conda-forge, installed once into a cache and copied onto a lab's disks."""

import hashlib
import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gpuprov.envs.rattler_call import run_rattler
from gpuprov.errors import GpuprovError
from gpuprov.lab.folder import locked, remove

_LARGE_BYTES = 1 << 20


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Software:
    cache: Path
    say: Callable[[str], None]

    def place(self, packages: Sequence[str], prefix: str, at: Path) -> None:
        """Put packages at `at`, built to run from `prefix` on a node, unless they are there."""
        key = digest(sorted(packages), prefix)
        if (at / f".lab-{key}").exists():
            return
        cached = self.cache / f"conda-1-{key}"
        with locked(self.cache / f"conda-1-{key}.lock"):
            if not (cached / f".lab-{key}").exists():
                self.say(f"Fetching {', '.join(packages)} into {self.cache}")
                remove(cached)
                run_rattler(self._install(packages, prefix, cached))
                (cached / f".lab-{key}").touch()
        partial = at.with_name(f".{at.name}.partial")
        remove(partial)
        shutil.copytree(cached, partial, symlinks=True, copy_function=_copy_or_link)
        remove(at)
        partial.rename(at)

    async def _install(self, packages: Sequence[str], prefix: str, target: Path) -> None:
        import rattler  # Slow to import, and most labs do without.

        machine = [package.into_generic() for package in rattler.VirtualPackage.detect()]
        try:
            records = await rattler.solve(
                ["conda-forge"],
                [rattler.MatchSpec(package, strict=False) for package in packages],
                gateway=rattler.Gateway(cache_dir=self.cache / "repodata"),
                virtual_packages=[p for p in machine if p.name.normalized != "__cuda"],
            )
            await rattler.install(
                records,
                target,
                cache_dir=self.cache / "packages",
                show_progress=False,
                alternative_target_prefix=prefix,
            )
        except Exception as error:  # rattler's errors share no base class.
            raise GpuprovError(f"could not install {', '.join(packages)}: {error}") from None


def _copy_or_link(source: str, target: str) -> None:
    """Only large files are linked, so that editing a script on a node does not change the cache."""
    if os.path.getsize(source) > _LARGE_BYTES:
        with suppress(OSError):  # Hard links do not cross filesystems.
            os.link(source, target)
            return
    shutil.copy2(source, target)
