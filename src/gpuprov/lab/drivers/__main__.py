"""`python -m gpuprov.lab.drivers FOLDER boot|load NODE`: how init serves a node that asks."""

import sys
from pathlib import Path

from gpuprov.lab import faults
from gpuprov.lab.drivers.power import load_driver, power_on
from gpuprov.lab.folder import Folder
from gpuprov.lab.machines import Machines
from gpuprov.lab.plan import Plan
from gpuprov.lab.running import RunningLab


def main(path: str, order: str, name: str) -> int:
    folder = Folder(Path(path))
    lab = RunningLab(folder, Plan.model_validate_json(folder.plan.read_text()), Machines(folder))
    node, disk, planted = lab.node(name), folder.disk(name), faults.planted(folder, name)
    if order == "load":
        load_driver(disk, node, planted)
        return 0
    if (disk / ".boot/rebooting").exists():
        lab.report_lost_jobs(name)
    if "no-boot" in planted:
        return 1
    power_on(disk, node, planted)
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
