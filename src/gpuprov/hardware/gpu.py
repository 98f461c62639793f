"""GPU models, however their names are spelt."""

import re
from dataclasses import dataclass
from typing import Literal

Vendor = Literal["nvidia", "amd"]

# A brand stays where it is all that tells models apart: Quadro RTX 6000, GTX TITAN, TITAN RTX.
_BRANDS = re.compile(
    r"nvidia|geforce|tesla|amd|radeon|instinct|\brx"
    r"|quadro(?! ?rtx ?[456]000)|gtx(?! ?titan)|(?<!titan )rtx"
)
# Slurm's types run words together: titanxp, rtxpro6000, 6000ada, 4090d, 7900gre.
_MISSING_SPACES = re.compile(
    r"(?=titan)|(?<=titan)|(?<=pro)(?=\d)|(?<=0)(?=ada|gre)|(?<=90)(?=d\b)"
)
_MODEL_SUFFIXES = {"ti", "super", "xt", "xtx"}


@dataclass(frozen=True)
class Card:
    model: str
    arch: str
    pci_ids: tuple[str, ...]

    @property
    def vendor(self) -> Vendor:
        return vendor_of(self.arch)


def vendor_of(arch: str) -> Vendor:
    return "amd" if arch.startswith("gfx") else "nvidia"


def same_model(declared: str, reported: str) -> bool:
    """Whether `reported` holds every word of `declared`: an A100-SXM4-80GB is an A100."""
    wanted = model_words(declared)
    return bool(wanted) and wanted <= model_words(reported)


def model_words(name: str) -> set[str]:
    """Brand names are dropped, and a suffix joins its number: a 3090 Ti is no 3090."""
    spaced = " ".join(re.findall(r"[a-z0-9]+", _MISSING_SPACES.sub(" ", name.lower())))
    words: list[str] = []
    for word in _BRANDS.sub(" ", spaced).split():
        if words and word in _MODEL_SUFFIXES:
            words[-1] += word
        else:
            words.append(word)
    return set(words)
