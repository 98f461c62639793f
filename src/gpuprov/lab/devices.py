"""The GPUs that a node seems to have: those declared, as changed by its faults."""

import re
import uuid
from collections.abc import Mapping
from dataclasses import dataclass

from gpuprov.site.nodes import Gpu

Faults = Mapping[str, str]

_MEMORY_GIB = {"GTX 1080 Ti": 11, "RTX 2080 Ti": 11, "RTX 3090": 24, "RTX A5000": 24, "V100": 32}
_MEMORY_GIB |= {"A100": 40, "H100": 80, "MI100": 32, "MI210": 64, "MI250X": 64, "MI300X": 192}


@dataclass(frozen=True)
class Device:
    index: int
    name: str
    arch: str
    pci_id: str
    uuid: uuid.UUID
    memory: int
    vbios: str
    busy: bool
    ecc_errors: int

    @property
    def address(self) -> str:
        return f"0000:{self.index + 1:02x}:00.0"

    @property
    def used(self) -> int:
        return self.memory // 2 if self.busy else 0


def device_files(gpu: Gpu, count: int | None = None) -> list[str]:
    """One for each GPU, as gres.conf names them."""
    first, stem = (128, "/dev/dri/renderD") if gpu.vendor == "amd" else (0, "/dev/nvidia")
    return [f"{stem}{first + i}" for i in range((gpu.count or 1) if count is None else count)]


def devices(node: str, gpu: Gpu, faults: Faults) -> list[Device]:
    model = faults.get("gpu-model") or gpu.model or gpu.type or "A100"
    card = gpu.tables.find_card(model)
    arch = card.arch if card and "gpu-model" in faults else gpu.code_arch or "sm_80"
    if card and model == gpu.type:
        model = card.model
    return [
        Device(
            index=index,
            name=_product_name(model, arch),
            arch=arch,
            pci_id=card.pci_ids[0] if card and card.pci_ids else "ffff",
            uuid=uuid.uuid5(uuid.NAMESPACE_DNS, f"{index}.{node}"),
            memory=1024 * _MEMORY_GIB.get(card.model if card else "", 16),
            vbios=faults.get("vbios", "90.02.17.00.01"),
            busy=str(index) in faults.get("busy", "").split(","),
            ecc_errors=int(faults.get("ecc", 0)) if index == 0 else 0,
        )
        for index in range(int(faults.get("gpu-count", gpu.count or 1)))
    ]


def _product_name(model: str, arch: str) -> str:
    if re.match(r"(?i)nvidia|tesla|amd", model):
        return model
    if arch.startswith("gfx"):
        return f"AMD Instinct {model}" if model.startswith("MI") else f"AMD {model}"
    return f"NVIDIA GeForce {model}" if re.match(r"[GR]TX \d", model) else f"NVIDIA {model}"
