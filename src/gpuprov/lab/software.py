"""Real software from conda-forge, installed once into a cache and linked onto a lab's disks."""

import asyncio
import hashlib
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from gpuprov.errors import GpuprovError
from gpuprov.lab.folder import locked, remove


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
                asyncio.run(self._install(packages, prefix, cached))
                (cached / f".lab-{key}").touch()
        at.parent.mkdir(parents=True, exist_ok=True)
        partial = at.with_name(f".{at.name}.partial")
        for options in ("-al", "-a"):  # Hard links do not cross filesystems.
            remove(partial)
            done = subprocess.run(["cp", options, cached, partial], capture_output=True, text=True)
            if done.returncode == 0:
                remove(at)
                partial.rename(at)
                return
        raise GpuprovError(f"could not copy {cached} to {at}:", done.stderr[-500:])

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
