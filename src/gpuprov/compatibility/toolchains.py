"""The compilers and toolkits that module names and packages reveal."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from gpuprov.compatibility.builds import Packages
from gpuprov.site.profiles import Step

_VERSION = r"(\d+(?:\.\d+)*)"
# Each tool's own module, then EasyBuild's suffix on a module that loads it.
_MODULE_NAMES = {
    "cuda": (
        rf"(?:cuda|cudacore|cudatoolkit|cuda[\d.]+/toolkit)[/-](?:\d\d\.\d+_)?{_VERSION}.*",
        rf".*-cuda-{_VERSION}.*",
    ),
    "gcc": (rf"(?:gcc|gcccore|gcc-native|gnu)[/-]?{_VERSION}.*", rf".*-gcc(?:core)?-{_VERSION}.*"),
    "rocm": (rf"rocm[/-]{_VERSION}.*", rf".*-rocm-{_VERSION}.*"),
    "cudnn": (rf"cudnn[\d.]*(?:-cuda[\d.]+)?[/-]{_VERSION}.*",),
    "nccl": (rf"nccl[/-]{_VERSION}.*",),
    "compat": (rf"cuda-?compat[/-]{_VERSION}.*",),
}
_PACKAGE_NAMES = {
    "cuda": r"cuda-nvcc|cuda-nvcc_linux-\w+|cuda-compiler|cuda-toolkit|cudatoolkit-dev",
    "gcc": r"g(cc|xx)(_impl)?(_linux-\w+)?",
    "compat": r"cuda-compat",
}


@dataclass(frozen=True)
class Toolchain:
    """Modules in the order of loading, and the variables that are set."""

    modules: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, steps: Iterable[Step]) -> "Toolchain":
        modules: list[str] = []
        variables: dict[str, str] = {}
        for step in _enabled(steps):
            kept = [] if step.purge else [m for m in modules if not _is_among(m, step.unload)]
            modules = [*kept, *step.load]
            variables |= step.set | step.append | step.compute
        return cls(tuple(modules), variables)

    def then(self, modules: Sequence[str], variables: Mapping[str, str]) -> "Toolchain":
        return Toolchain((*self.modules, *modules), {**self.variables, **variables})

    def loaded(self, tool: str) -> str | None:
        """The version of a tool, such as `cuda` or `gcc`, that was loaded last."""
        for pattern in _MODULE_NAMES[tool]:
            for module in reversed(self.modules):
                if match := re.fullmatch(pattern, module.lower()):
                    return match[1]
        return None

    def versions_of(self, *names: str) -> list[str]:
        """What follows the slash in each module of these names, which may be nothing."""
        parts = (module.lower().partition("/") for module in self.modules)
        return [version for name, _, version in parts if name in names]


def packaged(tool: str, packages: Packages) -> str | None:
    """The version of `cuda` (with nvcc), `gcc` or `compat` that conda puts in the env."""
    for name, package in packages.items():
        # pip's cuda-toolkit is a bundle of libraries, with no compiler.
        if package.origin != "pip" and package.version and re.fullmatch(_PACKAGE_NAMES[tool], name):
            return package.version
    return None


def _enabled(steps: Iterable[Step]) -> Iterator[Step]:
    for step in steps:
        yield from _enabled(step.steps) if step.optional and step.enabled else [step]


def _is_among(module: str, names: Sequence[str]) -> bool:
    return any(module == name or module.startswith(f"{name}/") for name in names)
