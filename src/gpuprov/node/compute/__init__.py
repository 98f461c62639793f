"""Probes that compute on every visible GPU and check the result.

Each is one file that runs alone under Python 3.8 or later, so they share no code. It exits 0 if
it passed, 1 if it failed and 3 if there was no GPU or library to try, and prints one line:

    {"schema": 1, "probe": "torch", "status": "passed", "detail": "...", "gpus": ["NVIDIA A100"]}
"""

from collections.abc import Iterable
from pathlib import Path

_FOLDER = Path(__file__).parent
_FRAMEWORKS = {
    "torch": {"torch", "pytorch"},
    "tensorflow": {"tensorflow", "tensorflow-gpu", "tensorflow-rocm", "tensorflow-base"},
    "jax": {"jax"},
}
_DRIVERS = {"nvidia": "cuda", "amd": "hip"}


def probes_for(packages: Iterable[str], vendor: str | None) -> list[Path]:
    """One for each framework among conda's or pip's names, or else the GPU vendor's own.

    There are none where there is no GPU, and so no vendor.
    """
    if vendor is None:
        return []
    names = {name.lower().replace("_", "-") for name in packages}
    present = [probe for probe, known_as in _FRAMEWORKS.items() if names & known_as]
    return [_FOLDER / f"{probe}_probe.py" for probe in present or [_DRIVERS[vendor]]]
