"""The lab's packages are written down apart from gpuprov's table of names. They must agree."""

import pytest

from gpuprov.hardware.lookup import SHIPPED
from gpuprov.lab.drivers import nvidia

# The table's parts, and what the lab's packages for each must hold.
PARTS = {
    "open": {"open"},
    "proprietary": {"proprietary"},
    "libraries": {"libcuda", "smi", "persistenced"},
    "fabric-manager": {"fabricmanager"},
    "imex": {"imex"},
}


@pytest.mark.parametrize("branch", [550, 560, 570, 575, 580, 590])
@pytest.mark.parametrize(
    ("system", "family", "source"),
    [
        ("debian12", "debian", "vendor"),
        ("debian12", "debian", "distribution"),
        ("ubuntu2404", "ubuntu", "vendor"),
        ("ubuntu2404", "ubuntu", "distribution"),
        ("rocky9", "rhel", "vendor"),
    ],
)
def test_the_tables_names_bring_a_whole_driver(system, family, source, branch):
    offered = {p.name: (p, has) for p, has in nvidia.driver_packages(system, source, f"{branch}.1")}

    def held(name):
        package, has = offered[name]
        needs = {need.split()[0] for need in package.depends} - {"dkms", "nvidia-kmod"}
        return set(has).union(*map(held, needs))

    def names(part):
        listed = SHIPPED.package_names(part, family, source, branch) or []
        return [name.format(branch=branch) for name in listed]

    for flavour, other in (("open", "proprietary"), ("proprietary", "open")):
        parts = [part for part in PARTS if part != other and names(part)]
        installed = set().union(*(held(name) for part in parts for name in names(part)))
        assert installed >= set().union(*(PARTS[part] for part in {flavour, "libraries", *parts}))
        assert other not in installed


def test_only_debians_own_modules_have_another_name():
    def sources(source):
        packages = (p for p, _ in nvidia.driver_packages("debian12", source, "550.1"))
        return {path.split("/")[2] for p in packages for path in p.files if "usr/src" in path}

    assert sources("vendor") == {"nvidia-550.1"}
    assert sources("distribution") == {"nvidia-current-550.1", "nvidia-current-open-550.1"}
