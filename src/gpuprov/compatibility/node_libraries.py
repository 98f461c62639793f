"""The libraries that an env meets on a node: those of its profile's modules, and the system's."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from gpuprov.compatibility.toolchains import Toolchain
from gpuprov.envs.examination import Seen
from gpuprov.hardware import libraries

_FORETOLD = re.compile(r"(cuda\w*|cudnn|nccl|gcc\w*|gnu\d*|cmake|git|ninja|slurm)([/-].*)?", re.I)


@dataclass(frozen=True)
class Offer:
    by: str
    version: str | None = None


@dataclass(frozen=True)
class NodeLibraries:
    """What a deploy has seen outranks what the names of modules and the site file tell."""

    toolchain: Toolchain
    declared: Sequence[str] = ()
    seen: Seen | None = None
    own_path: str = ""
    """The env file's LD_LIBRARY_PATH."""

    def on_library_path(self, soname: str) -> Offer | None:
        if self.seen and soname in self.seen.asked:
            return _file_offer("the profile", self.seen.library_path.get(soname))
        return _named_offer(self.toolchain, soname, "the profile's {}")

    def anywhere(self, soname: str) -> Offer | None:
        return self.on_library_path(soname) or self._on_system(soname)

    def is_certain(self, soname: str) -> bool:
        """Whether a library that nothing offers is truly absent.

        A node's own CUDA counts only where it was seen or declared. Other libraries may well be
        there, and a module with a name that tells nothing may hold any.
        """
        if "LD_LIBRARY_PATH" in self.toolchain.variables and not self.leads_to():
            return False
        if self.seen and soname in self.seen.asked:
            return True
        is_known = libraries.is_cuda_library(soname) or libraries.is_torch_library(soname)
        return is_known and self.is_foretold

    @property
    def is_foretold(self) -> bool:
        return all(map(_FORETOLD.fullmatch, self.toolchain.modules))

    def leads_to(self, folder: str = "") -> bool:
        """Whether the library path is given that folder of the env, or else any of them."""
        entries = [
            entry.rstrip("/") for entry in self.own_path.split(":") if "${CONDA_PREFIX}" in entry
        ]
        return any(entry == f"${{CONDA_PREFIX}}/{folder}" or not folder for entry in entries)

    def release_of(self, tool: str) -> str | None:
        """Of `cuda` or `cudnn`, from a module or else as declared."""
        return self.toolchain.loaded(tool) or Toolchain(tuple(self.declared)).loaded(tool)

    def _on_system(self, soname: str) -> Offer | None:
        if self.seen and soname in self.seen.system:
            return _file_offer("the node", self.seen.system[soname])
        files = (name for name in self.declared if f"{name}.".startswith(f"{soname}."))
        named = _named_offer(Toolchain(tuple(self.declared)), soname, "the node's {}")
        return _file_offer("the node", next(files, None)) or named


def _file_offer(by: str, file: str | None) -> Offer | None:
    return Offer(by, libraries.version_in(file) or None) if file else None


def _named_offer(toolchain: Toolchain, soname: str, by: str) -> Offer | None:
    library = libraries.stem(soname)
    if soname == libraries.LIBSTDCXX and (gcc := toolchain.loaded("gcc")):
        return Offer(by.format(f"GCC {gcc}"), f"6.0.{libraries.libstdcxx_of_gcc(gcc)}")
    if libraries.is_toolkit_library(soname) and (cuda := toolchain.loaded("cuda")):
        version = cuda if libraries.is_numbered_as_cuda(soname) else None
        has_it = soname in (f"{library}.so", libraries.toolkit_soname(library, cuda))
        return Offer(by.format(f"CUDA {cuda}"), version) if has_it else None
    for tool in ("cuDNN", "NCCL"):
        if library == f"lib{tool.lower()}" and (version := toolchain.loaded(tool.lower())):
            has_it = libraries.is_of_release(soname, version)
            return Offer(by.format(f"{tool} {version}"), version) if has_it else None
    return None
