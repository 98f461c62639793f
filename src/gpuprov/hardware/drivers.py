"""Which driver, and which of NVIDIA's two kernel modules, can drive a GPU."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from gpuprov.hardware.gpu import Card
from gpuprov.hardware.lookup import HardwareTables
from gpuprov.hardware.toolkits import capability
from gpuprov.hardware.versions import older, series, version_key

Flavour = Literal["open", "proprietary"]

_TURING, _AMPERE, _BLACKWELL = 75, 80, 100
_WITHOUT_MIG, _MIG_SLICES = ("sm_86", "sm_87", "sm_89"), 7
_FIRST_OPEN, _OPEN_BY_DEFAULT, _LAST_PROPRIETARY = 515, 560, 615


def branch_of(driver: str) -> int:
    return version_key(driver)[0]


def flavour_for(cards: Iterable[Card], driver: str) -> Flavour:
    """The one that the cards need, or else NVIDIA's default for the branch."""
    default: Flavour = "open" if branch_of(driver) >= _OPEN_BY_DEFAULT else "proprietary"
    return next(filter(None, map(_only_flavour, cards)), default)


def nvidia_conflicts(
    tables: HardwareTables, card: Card, driver: str, flavour: Flavour, cuda: str | None = None
) -> Iterator[str]:
    """Why the card would not work with this driver and toolkit, each reason with its cure."""
    branch, last = branch_of(driver), tables.last_branch(card.arch)
    if last and branch > int(last):
        yield f"driver {driver} has dropped the {card.model}. Its last branch is {last}."
    elif _predates(tables, driver, card):
        yield f"driver {driver} is older than the {card.model}. Declare a newer one."
    elif (only := _only_flavour(card)) and only != flavour:
        yield f"the {card.model} needs the {only} kernel modules, not the {flavour} ones."
    elif flavour == "open" and branch < _FIRST_OPEN:
        yield f"driver {driver} has no open kernel modules. They begin with {_FIRST_OPEN}."
    elif flavour == "proprietary" and branch > _LAST_PROPRIETARY:
        yield f"driver {driver} has no proprietary kernel modules. Choose the open ones."
    if cuda and (toolkit := tables.find_toolkit(cuda)) and not toolkit.gpus.covers(card.arch):
        yield f"CUDA {cuda} cannot compile for the {card.model}. Choose another toolkit."
    if cuda and older(driver, floor := tables.driver_floor(cuda)):
        yield f"CUDA {cuda} needs driver {floor} or later, not {driver}."


def amd_conflicts(tables: HardwareTables, card: Card, driver: str, rocm: str) -> Iterator[str]:
    # ROCm also runs on some cards that AMD does not list, so only one listed later is refused.
    listed = tables.rocm_gpus(series(rocm))
    later = (row["rocm"] for row in tables.amdgpu_releases.values() if older(rocm, row["rocm"]))
    if listed and card.arch not in listed and any(card.arch in tables.rocm_gpus(r) for r in later):
        yield f"ROCm {rocm} is older than the {card.model}. Declare a newer driver or ROCm."
    if tables.driver_suits_rocm(driver, rocm) is False:
        oldest, newest = tables.rocm_range(driver) or ("", "")
        yield f"amdgpu {driver} serves ROCm {oldest} to {newest}, not {rocm}."


def mig_conflicts(card: Card, profiles: Sequence[str]) -> Iterator[str]:
    if profiles and (capability(card.arch) < _AMPERE or card.arch in _WITHOUT_MIG):
        yield f'the {card.model} has no MIG. Remove "mig".'
    elif (slices := sum(int(profile[0]) for profile in profiles)) > _MIG_SLICES:
        yield f'"mig" takes {slices} slices, but a GPU has at most {_MIG_SLICES}.'


def _predates(tables: HardwareTables, driver: str, card: Card) -> bool:
    """A branch that is newer than all in the tables may drive anything."""
    if not (cuda := tables.native_cuda(driver)):
        return True
    native = tables.find_toolkit(cuda)
    is_covered = tables.is_known_branch(driver) or native != tables.toolkits[-1]
    return native is not None and is_covered and native.gpus.predates(card.arch)


def _only_flavour(card: Card) -> Flavour | None:
    if capability(card.arch) < _TURING:
        return "proprietary"
    return "open" if capability(card.arch) >= _BLACKWELL or card.model == "GH200" else None
