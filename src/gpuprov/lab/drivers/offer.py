"""Which versions the lab's repositories offer."""

from typing import Literal

from pydantic import BaseModel

from gpuprov.hardware.drivers import branch_of
from gpuprov.hardware.tables import table
from gpuprov.lab.settings import Settings
from gpuprov.site import Site

_OLDEST_NVIDIA_BRANCH = 100  # amdgpu's versions are far below it.
_IN_DISTRIBUTIONS = "535.261.03"
_NEWER = "590.44.01"
_TOOLKIT = "12.8"


class Offer(BaseModel):
    schema_version: Literal[1] = 1
    vendor: set[str] = set()
    """NVIDIA drivers in NVIDIA's repository."""
    distribution: set[str] = set()
    toolkits: set[str] = set()
    amdgpu: set[tuple[str, str]] = set()
    """Each module's version, with AMD's release."""
    rocm: set[str] = set()
    empty: set[str] = set()
    """The site's `system.packages`."""


def extended(offer: Offer, site: Site, settings: Settings) -> Offer:
    """Nothing is withdrawn, so that a node can go back to the version that it had."""
    declared = [
        (spec.install.driver if spec.install else "vendor", driver)
        for name, spec in site.compute.items()
        for driver in (spec.driver, name in settings.classes and settings.classes[name].driver)
    ]
    declared += [("vendor", hardware.driver) for hardware in settings.classes.values()]
    declared += [("vendor", driver) for driver in table("installs")["proposed_nvidia"]]
    nvidia = [(s, d) for s, d in declared if d and branch_of(d) >= _OLDEST_NVIDIA_BRANCH]
    newest = max(branch_of(driver) for _, driver in nvidia)
    newer = _NEWER if newest < branch_of(_NEWER) else f"{newest + 5}.10.01"
    own = {driver for source, driver in nvidia if source == "distribution"}
    installs = [spec.install for spec in site.compute.values() if spec.install]
    releases = site.hardware.amdgpu_releases
    rocm = [row["rocm"] for row in releases.values()]
    rocm += [install.rocm for install in installs if install.rocm]
    rocm += [hardware.rocm for hardware in settings.classes.values() if hardware.rocm]
    return Offer(
        vendor=offer.vendor | {driver for _, driver in nvidia} | {newer},
        distribution=offer.distribution | (own | {newer} if own else {_IN_DISTRIBUTIONS}),
        toolkits=offer.toolkits | {_TOOLKIT} | {each.cuda for each in installs if each.cuda},
        amdgpu=offer.amdgpu | {(driver, row["release"]) for driver, row in releases.items()},
        rocm=offer.rocm | set(rocm),
        empty=offer.empty | set(site.system.packages),
    )
