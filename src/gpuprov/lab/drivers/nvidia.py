"""Stand-ins for NVIDIA's packages, and for the distributions' builds of its driver."""

import json
import tomllib
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from gpuprov.hardware.drivers import branch_of
from gpuprov.lab.drivers.package import TOOLS, Package, with_module
from gpuprov.lab.drivers.systems import SystemName
from gpuprov.site.install import Source

LICENCES = {"open": "Dual MIT/GPL", "proprietary": "NVIDIA"}
_LAST_BRANCH_IN_NAMES = 580
_DAEMONS = {
    "persistenced": "nvidia-persistenced",
    "fabricmanager": "nv-fabricmanager",
    "imex": "nvidia-imex",
}
_UNIT = """\
[Unit]
Description=Stand-in for {program}

[Service]
Type=forking
ExecStart=/usr/bin/{program}

[Install]
WantedBy=multi-user.target
"""


@cache
def _catalogue() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text())


def driver_packages(
    system: SystemName, source: Source, driver: str
) -> Iterator[tuple[Package, list[str]]]:
    """Each package of one version, with what it holds."""
    listed, branch = _catalogue()[system].get(source, {}), branch_of(driver)
    words = {"v": driver, "b": branch, "-b": f"-{branch}" * (branch <= _LAST_BRANCH_IN_NAMES)}
    for row in listed.get("packages", ()):
        if row.get("since", 0) <= branch <= row.get("until", branch):
            version = row.get("version", listed["version"]).format_map(words)
            needs = tuple(f"{name.format_map(words)} = {version}" for name in row.get("needs", ()))
            package = Package(row["name"].format_map(words), version, needs)
            for part in row.get("has", ()):
                package = _with_part(package, part, driver, listed.get("module_suffix", ""))
            yield package, row.get("has", [])


def other_packages(toolkits: list[str]) -> Iterator[Package]:
    """Those whose versions are not the driver's."""
    yield _with_daemon(Package("nvlsm", "2025.06.6-1"), "nvidia-nvlsm", "nvlsm", "true")
    for cuda in toolkits:
        home, suffix = f"usr/local/cuda-{cuda}", cuda.replace(".", "-")
        banner = f"Cuda compilation tools, release {cuda}, V{cuda}.0"
        compiler = {f"{home}/bin/nvcc": f"#!/bin/sh\necho '{banner}'\n"}
        yield Package(f"cuda-nvcc-{suffix}", f"{cuda}.0-1", files=compiler)
        yield Package(
            f"cuda-toolkit-{suffix}",
            f"{cuda}.0-1",
            depends=(f"cuda-nvcc-{suffix}",),
            files={f"{home}/version.json": json.dumps({"cuda": {"version": f"{cuda}.0"}}) + "\n"},
            after_install=f"ln -sfn cuda-{cuda} /usr/local/cuda",
        )


def _with_part(package: Package, part: str, driver: str, module_suffix: str) -> Package:
    files, links = dict(package.files), dict(package.links)
    if part == "smi":
        links["usr/local/bin/nvidia-smi"] = f"{TOOLS}/nvidia-smi"
    elif part == "libcuda":
        links["usr/local/lib/libcuda.so.1"] = f"{TOOLS}/libcuda.so"
        files["usr/local/lib/libcuda.version"] = f"{driver}\n"
    virtual = f"nvidia-{'kmod' if part in LICENCES else part}-any"
    package = replace(package, files=files, links=links, excludes=(*package.excludes, virtual))
    if part in _DAEMONS:
        command = f'exec {TOOLS}/daemon {part} {driver} "$@"'
        return _with_daemon(package, f"nvidia-{part}", _DAEMONS[part], command)
    if part in LICENCES:
        module = f"nvidia{module_suffix}{'-open' if module_suffix and part == 'open' else ''}"
        package = replace(package, provides=(f"nvidia-kmod = {package.version}",))
        return with_module(package, module, driver, driver, LICENCES[part])
    return package


def _with_daemon(package: Package, unit: str, program: str, command: str) -> Package:
    files = {
        f"usr/lib/systemd/system/{unit}.service": _UNIT.format(program=program),
        f"usr/local/bin/{program}": f"#!/bin/sh\n{command}\n",
    }
    return replace(package, files=package.files | files)
