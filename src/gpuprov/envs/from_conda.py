"""Conda's packages, as pip will see them."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from gpuprov.envs.lock import CondaPackage

_RANGE = re.compile(r"((>=|<=|>|<|!=)\d+(\.\d+)*(a0)?(,|$))*")
_RENAMED = {
    "matplotlib-base": "matplotlib",
    "msgpack-python": "msgpack",
    "py-opencv": "opencv-python",
    "py-xgboost": "xgboost",
    "pyqt": "pyqt5",
    "pytables": "tables",
    "python-fastjsonschema": "fastjsonschema",
    "python-graphviz": "graphviz",
    "python-tzdata": "tzdata",
    "python-xxhash": "xxhash",
    "pytorch": "torch",
    "pytorch-cpu": "torch",
    "pytorch-gpu": "torch",
    "seaborn-base": "seaborn",
}


def pypi_name(conda_name: str) -> str:
    return _RENAMED.get(conda_name, canonicalize_name(conda_name))


@dataclass(frozen=True)
class FromConda:
    versions: dict[str, str]
    incidental: dict[str, str]
    """Pure-Python packages that are only dependencies, with the version range that is needed."""

    @classmethod
    def of(
        cls,
        packages: Sequence[CondaPackage],
        depends: Mapping[str, Mapping[str, str]],
        named: Collection[str],
    ) -> Self:
        versions, incidental = {}, {}
        for package in packages:
            if "python" not in depends[package.name] or package.name.startswith("_"):
                continue
            name = pypi_name(package.name)
            try:
                versions[name] = str(Version(package.version))
            except InvalidVersion:
                continue
            ranges = ",".join(filter(None, (each.get(package.name) for each in depends.values())))
            is_pure = package.subdir == "noarch" or name == "setuptools"
            if is_pure and package.name not in (*named, "pip") and _RANGE.fullmatch(ranges):
                incidental[name] = ranges.replace("a0", "")
        return cls(versions, incidental)

    @classmethod
    def of_files(cls, packages: Sequence[CondaPackage]) -> Self:
        """Where dependencies are not known. A Python package has "py" in its build string."""
        depends = {p.name: {"python": ""} if "py" in p.build else {} for p in packages}
        return cls.of(packages, depends, depends)
