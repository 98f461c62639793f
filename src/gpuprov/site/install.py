"""What gpuprov installs as root on a class's nodes, and where the packages come from."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, NonNegativeInt, PositiveInt

from gpuprov.hardware.drivers import Flavour
from gpuprov.site.values import Many, Model, NodePath, Url, shaped

Source = Literal["vendor", "distribution"]
MigProfile = Annotated[str, shaped(r"\dg\.\d+gb([+-][a-z.]+)?", "a MIG profile, such as 3g.40gb")]
Fingerprint = Annotated[
    str,
    BeforeValidator(lambda text: str(text).replace(" ", "")),
    shaped(r"[0-9a-fA-F]{40}", "a key's fingerprint of 40 hex digits"),
    AfterValidator(str.upper),
]


class Install(Model):
    driver: Source
    """Whose packages provide the class's `driver`."""
    kernel_modules: Flavour | None = None
    """NVIDIA's. By default they are chosen by the GPU and the driver."""
    fabric: Literal["none", "nvswitch", "nvlsm", "imex"] | None = None
    """What joins NVIDIA's GPUs. By default it is told by their model and the PCI bus."""
    cuda: Annotated[str, shaped(r"\d+\.\d+", "a CUDA release, such as 12.8")] | None = None
    """A toolkit to install, with a modulefile."""
    rocm: Annotated[str, shaped(r"\d+\.\d+\.\d+", "a ROCm release, such as 6.4.3")] | None = None
    """By default the one that was released with the driver."""
    mig: Many[MigProfile] | None = None
    """The instances to make on each GPU at boot. An empty list turns MIG off."""
    modulefiles: NodePath = "/etc/modulefiles"
    reboot_timeout: PositiveInt = 1200
    """Seconds for a node to come back."""
    burn_in: NonNegativeInt = 10
    """Seconds of burn-in that a changed node must pass. 0 leaves it out."""


class Repository(Model):
    url: Annotated[Url, shaped(r"[\w:/.@%~+-]+", "a plain URL")] | None = None
    """A mirror, laid out as the vendor's server is."""
    fingerprints: Many[Fingerprint] = ()
    """The keys to trust, in place of the vendor's."""


class Repositories(Model):
    nvidia: Repository = Repository()
    amd: Repository = Repository()
