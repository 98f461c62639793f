"""Stand-ins for AMD's packages."""

from gpuprov.hardware.versions import version_key
from gpuprov.lab.drivers.package import TOOLS, Package, with_module
from gpuprov.lab.drivers.systems import System

_BUILD = 2194681
# As with the alternatives that AMD registers, /opt/rocm is the newest release installed.
_CHOOSE_ROCM = """\
newest=$(cd /opt && ls -d rocm-*/.info | cut -d/ -f1 | grep -vx '{leaving}' | sort -V | tail -n 1)
rm -f /opt/rocm /usr/local/bin/rocminfo /usr/local/bin/rocm-smi
if [ -n "$newest" ]; then
    ln -s "$newest" /opt/rocm
    ln -s /opt/rocm/bin/rocminfo /opt/rocm/bin/rocm-smi /usr/local/bin
fi"""


def driver_packages(system: System, driver: str, release: str) -> list[Package]:
    build = f"{_BUILD}.{system.amd_tag}"
    upstream = driver if system.packaging == "rpm" else f"{driver}.{_number(release)}"
    firmware = Package("amdgpu-dkms-firmware", f"1:{upstream}-{build}")
    module = Package("amdgpu-dkms", firmware.version, (f"{firmware.name} = {firmware.version}",))
    licence = "GPL and additional rights"
    return [firmware, with_module(module, "amdgpu", f"{driver}-{build}", driver, licence)]


def rocm_packages(system: System, rocm: str) -> list[Package]:
    home = f"opt/rocm-{rocm}"
    version = f"{rocm}.{_number(rocm)}-1{'.' if system.packaging == 'rpm' else '~'}{system.amd_tag}"
    core = Package(
        f"rocm-core{rocm}",
        version,
        files={f"{home}/.info/version": f"{rocm}\n"},
        after_install=_CHOOSE_ROCM.format(leaving=""),
        before_remove=_CHOOSE_ROCM.format(leaving=f"rocm-{rocm}"),
    )
    contents = {
        "rocminfo": {f"{home}/bin/rocminfo": f"{TOOLS}/rocm"},
        "rocm-smi-lib": {f"{home}/bin/rocm-smi": f"{TOOLS}/rocm"},
        "hip-runtime-amd": {f"{home}/lib/libamdhip64.so": f"{TOOLS}/libcuda.so"},
    }
    parts = [
        Package(f"{name}{rocm}", version, (core.name,), links=links)
        for name, links in contents.items()
    ]
    whole = Package(f"rocm{rocm}", version, tuple(f"{part.name} = {version}" for part in parts))
    return [core, *parts, whole]


def _number(release: str) -> str:
    """6.4.3 is 60403."""
    major, minor, patch = (*version_key(release), 0, 0)[:3]
    return f"{major}{minor:02}{patch:02}"
