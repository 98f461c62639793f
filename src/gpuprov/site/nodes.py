"""Nodes, and the hardware that is declared for them."""

import re
from collections.abc import Hashable, Iterable
from typing import Annotated, Any, Self, TypeVar

from ClusterShell.NodeSet import NodeSet, NodeSetException
from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, PrivateAttr

from gpuprov.errors import did_you_mean
from gpuprov.hardware.cpu import known_cpus
from gpuprov.hardware.gpu import Vendor, vendor_of
from gpuprov.hardware.lookup import SHIPPED, HardwareTables
from gpuprov.hardware.target import Target
from gpuprov.site.burn_in import BurnInLimits
from gpuprov.site.install import Install
from gpuprov.site.values import Line, Many, Model, Name, Version, Word, shaped

LOCAL = "@local"
MAX_NODES = 100_000

_Value = TypeVar("_Value", bound=Hashable)


def expand(ranges: Any) -> tuple[str, ...]:
    """The names in a node range, or in a list of ranges."""
    names: list[str] = []
    for text in ranges if isinstance(ranges, list | tuple) else [ranges]:
        text = re.sub(r"\s*,\s*", ",", str(text).strip())
        if text == LOCAL:
            names.append(text)
            continue
        if not re.fullmatch(r"\w[\w.,\[\]-]*", text, re.ASCII):
            raise ValueError(f"{text!r} is not a node name or range, such as gpu[01-08]")
        if len(names) + _size_bound(text) > MAX_NODES:
            raise ValueError(f"{text} holds more than the limit of {MAX_NODES} nodes")
        try:
            names.extend(NodeSet(text))
        except NodeSetException as error:
            raise ValueError(f"{text!r} is not a node range: {error}") from None
    return tuple(dict.fromkeys(names))


def fold(nodes: Iterable[str]) -> str:
    """`gpu[6-9]`, for gpu6 to gpu9."""
    names = set(nodes)
    folded = str(NodeSet.fromlist(names - {LOCAL}))
    return ",".join(filter(None, [LOCAL if LOCAL in names else "", folded]))


def by_value(pairs: Iterable[tuple[str, _Value]]) -> dict[_Value, list[str]]:
    """The names, as of nodes or classes, that share each value. Both keep their order."""
    names: dict[_Value, list[str]] = {}
    for name, value in pairs:
        names.setdefault(value, []).append(name)
    return names


def _size_bound(text: str) -> int:
    """How many names a range can hold, without expanding it."""
    total = 0
    for pattern in re.findall(r"(?:\[[^\]]*\]|[^,\[])+", text):
        size = 1
        for brackets in re.findall(r"\[([^\]]*)\]", pattern):
            spans = re.findall(r"(\d+)(?:-(\d+))?", brackets)
            size *= sum(abs(int(last or first) - int(first)) + 1 for first, last in spans)
        total += size
    return total


def _known_cpu(cpu: str) -> str:
    if cpu not in known_cpus():
        raise ValueError(f'archspec knows no CPU "{cpu}".{did_you_mean(cpu, known_cpus())}')
    return cpu


Nodes = Annotated[tuple[str, ...], BeforeValidator(expand), Field(min_length=1)]
Cpu = Annotated[str, AfterValidator(_known_cpu)]
GpuArch = Annotated[str, shaped(r"sm_\d{2,3}|gfx[0-9a-f]{3,4}", "like sm_75 or gfx90a")]
Library = Annotated[
    str,
    shaped(
        r"(?i:cuda|cudnn|nccl|gcc)/\d+(\.\d+)*|lib[\w+.-]+\.so(\.\d+)*",
        "like CUDA/12.4, cuDNN/9.1 or libnuma.so.1",
    ),
]
ArchName = Annotated[str, shaped(r"[A-Za-z0-9][A-Za-z0-9.-]*", "a name without _ or spaces")]


class Gpu(Model):
    model: Line | None = None
    count: PositiveInt | None = None
    type: Word | None = None
    """The card's GRES type in Slurm."""
    arch: GpuArch | None = None
    """For a card that the tables lack."""

    _tables: HardwareTables = PrivateAttr(default_factory=lambda: SHIPPED)

    def using(self, tables: HardwareTables) -> Self:
        """A copy that is looked up in these tables, as a site's own GPUs are in the site's."""
        copy = self.model_copy()
        copy._tables = tables
        return copy

    @property
    def tables(self) -> HardwareTables:
        return self._tables

    @property
    def code_arch(self) -> str | None:
        """The architecture as declared, or else as the tables have it."""
        card = self.tables.find_card(self.model or self.type or "")
        return self.arch or (card.arch if card else None)

    @property
    def vendor(self) -> Vendor | None:
        return vendor_of(self.code_arch) if self.code_arch else None


class NodeGroup(Model):
    nodes: Nodes
    cpu: Cpu | None = None
    glibc: Version | None = None


class NodeClass(NodeGroup):
    """Compute nodes that should be identical."""

    arch: ArchName | None = None
    """The build target. `Site.arch_of` gives it with its default, the class's name."""
    gpu: Gpu | None = None
    driver: Version | None = None
    install: Install | None = None
    """gpuprov installs the `driver`, and keeps it at that version."""
    partition: Name | None = None
    libraries: Many[Library] = ()
    """What the nodes have without a module: `CUDA/12.4`, `cuDNN/9.1`, or a library's file name."""
    burn_in: BurnInLimits = BurnInLimits()

    def using(self, tables: HardwareTables) -> Self:
        return self.model_copy(update={"gpu": self.gpu.using(tables)}) if self.gpu else self

    @property
    def declared(self) -> Target:
        code_arch = self.gpu.code_arch if self.gpu else None
        nvidia = self.gpu if self.gpu and self.gpu.vendor != "amd" else None
        return Target(
            cpu=self.cpu,
            glibc=self.glibc,
            gpus=(code_arch,) if code_arch else None,
            driver=self.driver,
            cuda=nvidia.tables.native_cuda(self.driver) if self.driver and nvidia else None,
        )
