"""The GPU driver as it is installed."""

from gpuprov.connectors.probe_cache import tables_of
from gpuprov.facts.base import Data, ProbeCommand, ProbeFact
from gpuprov.probe.state import NodeState
from gpuprov.pyinfra_internals import current_host
from gpuprov.resources.driver.probe import driver_section, parse_driver


class Driver(ProbeFact):
    """The packages, kernel modules and services of NVIDIA's or AMD's driver.

    `loaded` and `modules` are by the module's name. The status is `ok`, `error` or `timeout`.

    .. code:: python

        {
            "status": "ok",
            "packages": {"nvidia-kernel-open-dkms": {"version": "580.95.05-1", "held": True}, ...},
            "kernel": "6.1.0-40-amd64",
            "next_kernel": "6.1.0-41-amd64",
            "headers": ["6.1.0-40-amd64"],
            "modules": {"6.1.0-40-amd64": {"nvidia": {"version": "580.95.05", "flavour": "open"}}},
            "loaded": {"nvidia": "580.95.05"},
            "services": {"nvidia-fabricmanager": {"enabled": True, "active": True}, ...},
            "reboot_required": False,
        }
    """

    def command(self) -> ProbeCommand:
        self._section = driver_section(tables_of(current_host()))
        return self.ask(self._section)

    def view(self, state: NodeState) -> Data:
        reading = state.reading(self._section)
        found = parse_driver(reading)
        modules: Data = {}
        for (kernel, name), module in found.modules.items():
            modules.setdefault(kernel, {})[name] = vars(module)
        return {
            "status": reading.status,
            "packages": {
                name: {"version": each.version, "held": each.is_held}
                for name, each in found.packages.items()
                if each.is_part_of("nvidia") or each.is_part_of("amd")
            },
            "kernel": found.kernel,
            "next_kernel": found.next_kernel,
            "headers": sorted(found.with_headers),
            "modules": modules,
            "loaded": dict(found.loaded),
            "services": {
                name: {"enabled": name in found.enabled, "active": name in found.active}
                for name in sorted(found.enabled | found.active)
            },
            "reboot_required": any(map(found.awaits_reboot, ("nvidia", "amdgpu"))),
        }
