"""An env's files, as if its packages were installed."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from packaging.utils import canonicalize_name

from gpuprov.hardware.versions import version_key
from gpuprov.linking.archives import SITE_PACKAGES
from gpuprov.linking.manifest import Manifest
from gpuprov.linking.objects import SharedObject

_MAX_LINKS = 8


@dataclass(frozen=True, eq=False)
class Installed:
    name: str
    manifest: Manifest
    is_wheel: bool = True
    is_named: bool = False
    """Whether the env file asks for it by name."""

    @cached_property
    def requires(self) -> set[str]:
        """The Python packages that it depends on, with those of every extra."""
        return set(map(_project_name, self.manifest.requires))

    def always_requires(self, name: str) -> bool:
        return any(_project_name(r) == name and "extra" not in r for r in self.manifest.requires)

    @property
    def cuda_extras(self) -> list[str]:
        pattern = r"(?:nvidia-cu|cuda-toolkit).*extra *== *['\"]([\w-]+)"
        matches = (re.match(pattern, line) for line in self.manifest.requires)
        return sorted({match[1] for match in matches if match})

    @property
    def oldest_cudnn(self) -> str | None:
        pattern = r"nvidia[-_]cudnn[^;]*[>=~]= *(\d+\.\d+)"
        matches = (re.match(pattern, line) for line in self.manifest.requires)
        return min((match[1] for match in matches if match), key=version_key, default=None)


class Prefix:
    def __init__(self, packages: Sequence[Installed], python: str) -> None:
        """`packages` are in the order of installation, and `python` is like `3.12`."""
        self.packages = {package.name: package for package in packages}
        self._site_packages = f"lib/python{python}/{SITE_PACKAGES}"
        self.owner = {each: package for package in packages for each in package.manifest.objects}
        self._objects = {self.place(each.path): each for each in self.owner}
        self._links = {
            self.place(path): target
            for package in packages
            for path, target in package.manifest.links.items()
        }
        self.python = self.at(f"bin/python{python}")
        self._by_name: defaultdict[str, list[str]] = defaultdict(list)
        for path in (*self._objects, *self._links):
            self._by_name[posixpath.basename(path)].append(path)
        for path, each in self._objects.items():
            if each.soname and each.soname != each.name:
                self._by_name[each.soname].append(path)

    def place(self, path: str) -> str:
        return re.sub(f"^{SITE_PACKAGES}(?=/)", self._site_packages, path)

    def at(self, path: str) -> SharedObject | None:
        for _ in range(_MAX_LINKS):
            if not (target := self._links.get(path := posixpath.normpath(path))):
                break
            is_hard = target.startswith("/")
            path = self.place(target[1:]) if is_hard else f"{posixpath.dirname(path)}/{target}"
        return self._objects.get(path)

    def anywhere(self, soname: str) -> Iterator[tuple[str, SharedObject]]:
        """The libraries of a name, in whatever folder, each after its path."""
        paths = self._by_name.get(soname, ())
        return ((path, each) for path in paths if (each := self.at(path)))

    def dependencies(self, package: Installed) -> set[Installed]:
        """Itself, and all that it may depend on."""
        found = [package]
        for each in found:
            present = (self.packages[name] for name in each.requires if name in self.packages)
            found += [other for other in present if other not in found]
        return set(found)


def _project_name(requirement: str) -> str:
    """Lenient, as old wheels have requirements that `packaging` refuses to parse."""
    return canonicalize_name(re.split(r"[^\w.-]", requirement)[0])
