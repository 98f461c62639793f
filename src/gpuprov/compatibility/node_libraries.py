"""The libraries that a node provides to an env, from the profile's modules and the system."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from gpuprov.compatibility.toolchains import Toolchain
from gpuprov.envs.examination import Seen
from gpuprov.hardware import libraries

_KNOWN = re.compile(r"(cuda\w*|cudnn|nccl|gcc\w*|gnu\d*|cmake|git|ninja|slurm)([/-].*)?", re.I)


@dataclass(frozen=True)
class Provider:
    by: str
    version: str | None = None


@dataclass(frozen=True)
class NodeLibraries:
    """What a deploy has seen takes priority over module names and the site file."""

    toolchain: Toolchain
    declared: Sequence[str] = ()
    seen: Seen | None = None
    own_path: str = ""
    """The env file's LD_LIBRARY_PATH."""

    def on_library_path(self, soname: str) -> Provider | None:
        if self.seen and soname in self.seen.asked:
            return _file_provider("the profile", self.seen.library_path.get(soname))
        return _module_provider(self.toolchain, soname, "the profile's {}")

    def anywhere(self, soname: str) -> Provider | None:
        return self.on_library_path(soname) or self._on_system(soname)

    def is_surely_absent(self, soname: str) -> bool:
        """Whether a library with no known provider is really absent.

        A node's own CUDA counts only where it was seen or declared. Other libraries may well be
        there, and a module with an unknown name may hold any library.
        """
        if "LD_LIBRARY_PATH" in self.toolchain.variables and not self.has_env_folder():
            return False
        if self.seen and soname in self.seen.asked:
            return True
        is_known = libraries.is_cuda_library(soname) or libraries.is_torch_library(soname)
        return is_known and self.knows_modules

    @property
    def knows_modules(self) -> bool:
        return all(map(_KNOWN.fullmatch, self.toolchain.modules))

    def has_env_folder(self, folder: str = "") -> bool:
        """Whether LD_LIBRARY_PATH has this folder of the env. By default, any of its folders."""
        entries = [entry.rstrip("/") for entry in self.own_path.split(":")]
        wanted = f"${{CONDA_PREFIX}}/{folder}"
        return wanted in entries if folder else "${CONDA_PREFIX}" in self.own_path

    def release_of(self, tool: str) -> str | None:
        """Of `cuda` or `cudnn`, from a module or else as declared."""
        return self.toolchain.loaded(tool) or Toolchain(tuple(self.declared)).loaded(tool)

    def _on_system(self, soname: str) -> Provider | None:
        if self.seen and soname in self.seen.system:
            return _file_provider("the node", self.seen.system[soname])
        files = (name for name in self.declared if f"{name}.".startswith(f"{soname}."))
        named = _module_provider(Toolchain(tuple(self.declared)), soname, "the node's {}")
        return _file_provider("the node", next(files, None)) or named


def _file_provider(by: str, file: str | None) -> Provider | None:
    return Provider(by, libraries.version_in(file) or None) if file else None


def _module_provider(toolchain: Toolchain, soname: str, by: str) -> Provider | None:
    library = libraries.stem(soname)
    if soname == libraries.LIBSTDCXX and (gcc := toolchain.loaded("gcc")):
        return Provider(by.format(f"GCC {gcc}"), f"6.0.{libraries.libstdcxx_of_gcc(gcc)}")
    if libraries.is_toolkit_library(soname) and (cuda := toolchain.loaded("cuda")):
        version = cuda if libraries.is_numbered_as_cuda(soname) else None
        has_it = soname in (f"{library}.so", libraries.toolkit_soname(library, cuda))
        return Provider(by.format(f"CUDA {cuda}"), version) if has_it else None
    for tool in ("cuDNN", "NCCL"):
        if library == f"lib{tool.lower()}" and (version := toolchain.loaded(tool.lower())):
            has_it = libraries.is_of_release(soname, version)
            return Provider(by.format(f"{tool} {version}"), version) if has_it else None
    return None
