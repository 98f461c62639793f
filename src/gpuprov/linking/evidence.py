"""What the verdicts need of an env's binaries. None of it depends on the hardware."""

from typing import Self

from pydantic import BaseModel, ConfigDict

from gpuprov.node.binaries.code import GpuCode, in_order


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Code(Record):
    units: dict[str, int]
    """How many source files were compiled for each list of targets."""
    ptx_cuda: str | None = None
    zstd: bool = False

    @classmethod
    def of(cls, code: GpuCode) -> Self:
        units = {" ".join(in_order(unit)): count for unit, count in code.units.items()}
        ordered = sorted(units.items(), key=lambda unit: (-unit[1], unit[0]))
        return cls(units=dict(ordered), ptx_cuda=code.ptx_cuda, zstd=code.zstd)

    @property
    def gpu_code(self) -> GpuCode:
        units = {frozenset(targets.split()): count for targets, count in self.units.items()}
        return GpuCode(units, self.ptx_cuda, self.zstd)


class Undefined(Record):
    """Symbols that a library of the env lacks."""

    user: str
    library: str
    package: str
    count: int
    example: str


class Exposed(Record):
    """A library of the env that one on LD_LIBRARY_PATH would hide."""

    package: str
    needs: str | None = None
    """The release that its users need, by the version suffixes of the symbols they import."""


class Part(Record):
    """A binary that a package loads by name, with all that this brings into the process."""

    package: str
    file: str
    main: bool = False
    """The package cannot work without it."""
    gpu: bool = False
    variant_of: str | None = None
    glibc: str | None = None
    libstdcxx: int = 0
    """N of the libstdc++.so.6.0.N that it needs of the node, where it does not get the env's."""
    cpu: str | None = None
    cuda: str | None = None
    numpy_1_only: bool = False
    outside: tuple[str, ...] = ()
    """Libraries that the loader does not find in the env."""
    opens: tuple[tuple[str, ...], ...] = ()
    """Libraries that it opens with dlopen and does not find, each with its possible names."""
    preloaded: bool = False
    """It finds some library only once torch, or its own Python code, has loaded that."""
    undefined: tuple[Undefined, ...] = ()
    exposed: dict[str, Exposed] = {}
    code: dict[str, Code] = {}

    @property
    def gpu_code(self) -> dict[str, GpuCode]:
        return {name: held.gpu_code for name, held in self.code.items()}


class VendorLibrary(Record):
    """One of NVIDIA's libraries in the env."""

    package: str
    folder: str
    sonames: tuple[str, ...]
    targets: str = ""
    """All that are found in any of its files."""


class Clash(Record):
    """Two packages that write different things to the same files."""

    packages: tuple[str, str]
    count: int
    example: str
    binary: bool


class Linkage(Record):
    binaries: int = 0
    parts: tuple[Part, ...] = ()
    vendors: tuple[VendorLibrary, ...] = ()
    extras: dict[str, tuple[str, ...]] = {}
    """For a package that lacks CUDA's libraries: its extras that would bring them."""
    needed_by: dict[str, tuple[str, ...]] = {}
    """For a GPU or clashing package that the env file does not name: those that bring it."""
    oldest_cudnn: dict[str, str] = {}
    """By package: the release that it, or one of its extras, asks for."""
    clashes: tuple[Clash, ...] = ()
    unread: dict[str, str] = {}
    """By package: a file that could not be read, and why."""
