"""Whether a class's declared driver can be installed, and can drive its GPUs."""

from collections.abc import Iterator, Sequence

from gpuprov.hardware.drivers import amd_conflicts, flavour_for, mig_conflicts, nvidia_conflicts
from gpuprov.hardware.gpu import Card
from gpuprov.hardware.lookup import HardwareTables
from gpuprov.site.nodes import NodeClass

_NVIDIA_KEYS = ("kernel_modules", "fabric", "cuda", "mig")


def declared_cards(spec: NodeClass) -> list[Card]:
    if not (spec.gpu and (arch := spec.gpu.code_arch)):
        return []
    name = spec.gpu.model or spec.gpu.type or arch
    card = spec.gpu.tables.find_card(name)
    return [Card(card.model if card else name, arch, ())]


def rocm_of(spec: NodeClass, tables: HardwareTables) -> str:
    assert spec.install
    return spec.install.rocm or tables.amdgpu_releases[spec.driver or ""]["rocm"]


def install_problems(
    spec: NodeClass, cards: Sequence[Card], tables: HardwareTables
) -> Iterator[str]:
    """`cards` are as declared, or as found on a node's bus. They are of one vendor."""
    assert spec.install
    if not cards:
        yield '"install" needs a "gpu" with a known "model", or with an "arch".'
    elif not spec.driver or "." not in spec.driver:
        example = "6.12.12" if cards[0].vendor == "amd" else "580.95.05"
        yield f'"install" needs the whole version of the "driver", such as {example}.'
    elif cards[0].vendor == "amd":
        yield from _amd_problems(spec, cards, tables)
    else:
        install = spec.install
        if install.rocm:
            yield '"rocm" is for AMD GPUs.'
        if install.cuda and install.driver != "vendor":
            yield '"cuda" comes from NVIDIA\'s repository, so it needs "driver: vendor".'
        flavour = install.kernel_modules or flavour_for(cards, spec.driver)
        for card in cards:
            yield from nvidia_conflicts(tables, card, spec.driver, flavour, install.cuda)
            yield from mig_conflicts(card, install.mig or ())


def _amd_problems(spec: NodeClass, cards: Sequence[Card], tables: HardwareTables) -> Iterator[str]:
    assert spec.install
    for key in _NVIDIA_KEYS:
        if getattr(spec.install, key) is not None:
            yield f'"{key}" is for NVIDIA GPUs.'
    if spec.install.driver != "vendor":
        yield 'a distribution\'s amdgpu has no version to pin. Choose "driver: vendor".'
    if not spec.driver or spec.driver not in tables.amdgpu_releases:
        yield (
            f"no release of AMD's is known to hold amdgpu {spec.driver}. Declare one of "
            f'{", ".join(tables.amdgpu_releases)}, or add it to "tables.amdgpu_releases".'
        )
        return
    for card in cards:
        yield from amd_conflicts(tables, card, spec.driver, rocm_of(spec, tables))
