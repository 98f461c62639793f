"""Starting and stopping a site's lab."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from gpuprov.errors import GpuprovError
from gpuprov.lab import overlay
from gpuprov.lab.build import build
from gpuprov.lab.folder import Folder, locked, remove, usual_umask, write
from gpuprov.lab.machines import Machines, check_machine
from gpuprov.lab.plan import Plan, make_plan
from gpuprov.lab.ports import assign_ports
from gpuprov.lab.running import RunningLab
from gpuprov.lab.settings import Settings, read_settings
from gpuprov.site import Site
from gpuprov.site.nodes import fold


class Lab:
    def __init__(
        self, site: Site, folder: Path | None = None, say: Callable[[str], None] = lambda _: None
    ) -> None:
        self.folder = Folder(folder or Path(".lab", site.name))
        self._site = site
        self._say = say
        self._machines = Machines(self.folder)

    def up(self, *, fresh: bool = False, tied: bool = False) -> bool:
        """Start the lab unless it runs, and say whether this call did.

        With `fresh` its disks are erased first. With `tied` it ends when this process does.
        """
        settings, document = read_settings(self._site.path)
        make_plan(self._site, settings, document)  # Refuse bad input before anything is written.
        self.folder.claim()
        with locked(self.folder.path / "starting.lock"), usual_umask():
            site = overlay.apply_overlay(self.folder, self._site, settings, document)
            if fresh:
                self._machines.stop()
                self.folder.wipe()
            overlay.copy_locks(self.folder, self._site)
            if not self._machines.running:
                self._start(site, settings, make_plan(site, settings, document), tied)
                return True
        if unknown := set(site.nodes) - set(self.running().plan.nodes):
            raise GpuprovError(f"the lab started without {fold(unknown)}. Bring it down first.")
        return False

    def down(self) -> None:
        self._machines.stop()

    def running(self) -> RunningLab:
        if not self._machines.running:
            raise GpuprovError(f"no lab runs in {self.folder.path}. Start it with gpuprov lab up.")
        plan = Plan.model_validate_json(self.folder.plan.read_text())
        return RunningLab(self.folder, plan, self._machines)

    @contextmanager
    def borrowed(self, *, fresh: bool = False) -> Iterator[RunningLab]:
        """The running lab, which is stopped afterwards if it had to be started."""
        started = self.up(fresh=fresh, tied=True)
        try:
            yield self.running()
        finally:
            if started:
                self.down()

    def environment(self) -> dict[str, str]:
        """The caller's environment, changed so that the site's node names lead to the lab."""
        return overlay.environment(self.folder)

    def _start(self, site: Site, settings: Settings, plan: Plan, tied: bool) -> None:
        check_machine()
        guards = assign_ports(plan, seed=str(self.folder.path))
        try:
            build(self.folder, plan, site, settings, self._say)
            remove(self.folder.faults)
            write(self.folder.plan, plan.model_dump_json(indent=1))
            self._machines.start(guards, tied)
            lab = self.running()
            lab.boot()
            for kind, nodes in (("down", settings.down), ("powered-off", settings.powered_off)):
                if nodes:
                    lab.fault(fold(nodes), kind)
        except BaseException:
            self._machines.stop()
            raise
        finally:
            for guard in guards:
                guard.close()
