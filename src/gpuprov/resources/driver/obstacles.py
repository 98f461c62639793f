"""What stops an installation before it has changed anything."""

from collections.abc import Iterator
from pathlib import Path

from gpuprov.hardware.drivers import nvidia_conflicts
from gpuprov.node import script
from gpuprov.resources.driver.as_root import RootShell
from gpuprov.resources.driver.compare import missing, unsuitable
from gpuprov.resources.driver.packages import Package, not_offered
from gpuprov.resources.driver.wanted import Setup
from gpuprov.resources.gpus.hardware import VENDOR_NAMES

_SECONDS = 600
_SECURE_BOOT = (
    "Secure Boot is on, and no key that DKMS signs with is enrolled, so the kernel would refuse "
    "the module. If there is no /var/lib/dkms/mok.pub, run in that folder `openssl req -new -x509 "
    "-nodes -days 36500 -subj /CN=DKMS -keyout mok.key -outform DER -out mok.pub`. Then run "
    "`mokutil --import /var/lib/dkms/mok.pub` (on Ubuntu, `update-secureboot-policy --new-key` "
    "and `--enroll-key`), and confirm it on the console at the next boot. Or turn Secure Boot off."
)


def obstacles(setup: Setup, root: RootShell, looks_up_driver: bool) -> Iterator[str]:
    """Each with its cure. Looking up the driver's version fetches the repositories' lists."""
    yield from _hardware(setup)
    if "nvidia-uninstall" in setup.found.flags:
        yield "its driver came from NVIDIA's .run file. Remove it with `nvidia-uninstall`."
    is_needed = missing(setup, setup.driver_packages) or unsuitable(setup)
    package = setup.driver_packages[0] if looks_up_driver and is_needed else ""
    given = {
        "package": package,
        "repository": next(iter(setup.source.repositories.values())) if setup.source else "",
        "manager": "apt" if setup.system.uses_apt else "dnf",
        "names": " ".join(missing(setup, setup.prerequisites)),
    }
    said = root.run(script(Path(__file__).with_name("obstacles.sh"), **given), _SECONDS)
    if "secure-boot" in said and "enrolled" not in said:
        yield _SECURE_BOOT
    offers = [Package(package, line.split()[1]) for line in said if line.startswith("offered ")]
    if package and not any(each.is_at(setup.driver) for each in offers):
        yield not_offered(package, setup.driver, offers)
    headers = {name: kernel for kernel in setup.found.kernels for name in setup.headers(kernel)}
    for name in (line.split()[1] for line in said if line.startswith("unavailable ")):
        if name in headers:
            yield (
                f"kernel {headers[name]} has no headers, and no repository has {name}. Install "
                "its headers by hand, or upgrade the kernel and reboot."
            )
        else:
            cure = "Enable EPEL." if name == "dkms" and not setup.system.uses_apt else ""
            yield f"no repository of the node's has {name}. {cure or 'Check its sources.'}"


def _hardware(setup: Setup) -> Iterator[str]:
    """The site file was validated for the declared GPUs. These are the ones that the node has."""
    on_bus = setup.hardware.on_bus(setup.vendor)
    if not on_bus:
        yield f"its PCI bus has no {VENDOR_NAMES[setup.vendor]} GPU. Check the node's class."
    if setup.vendor == "nvidia":
        cards = dict.fromkeys(setup.tables.card_by_pci_id("nvidia", g.device_id) for g in on_bus)
        for card in filter(None, cards):
            yield from nvidia_conflicts(setup.tables, card, setup.driver, setup.flavour)
