"""Starting and stopping a site's lab."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from gpuprov.errors import GpuprovError
from gpuprov.lab import overlay
from gpuprov.lab.accounts import Accounts
from gpuprov.lab.build import build
from gpuprov.lab.drivers import repositories
from gpuprov.lab.drivers.first_boot import prepare_nodes
from gpuprov.lab.folder import Folder, locked, remove, usual_umask, write
from gpuprov.lab.machines import Machines, check_machine
from gpuprov.lab.plan import Plan, make_plan
from gpuprov.lab.ports import assign_ports
from gpuprov.lab.running import RunningLab
from gpuprov.lab.settings import Settings, read_settings
from gpuprov.lab.slurm.rules import apply_rules
from gpuprov.site import Site, load_site
from gpuprov.site.nodes import fold
from gpuprov.site.yamlfile import Document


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
        plan = make_plan(self._site, settings, document)  # Refuses bad input before any writing.
        self.folder.claim()
        with locked(self.folder.path / "starting.lock"), usual_umask():
            mirrors = bool(plan.systems or (self._machines.running and self.running().plan.systems))
            site = overlay.apply_overlay(self.folder, self._site, settings, document, mirrors)
            if not mirrors and make_plan(site, settings, document).systems:  # By lab.yaml's `site`.
                site = overlay.apply_overlay(self.folder, self._site, settings, document, True)
            if fresh:
                self._machines.stop()
                self.folder.wipe()
            overlay.copy_locks(self.folder, self._site)
            if not self._machines.running:
                self._start(site, settings, document, tied)
                return True
            repositories.serve(self.folder, self.running().plan, site, settings, self._say)
        if unknown := set(site.nodes) - set(self.running().plan.nodes):
            raise GpuprovError(f"the lab started without {fold(unknown)}. Bring it down first.")
        return False

    def refresh_packages(self) -> None:
        """Offer the running lab's nodes the drivers that the site file now declares."""
        site = load_site(self._site.path, self.folder.overlay)
        settings, _ = read_settings(self._site.path)
        with locked(self.folder.path / "starting.lock"), usual_umask():
            repositories.serve(self.folder, self.running().plan, site, settings, self._say)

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

    def _start(self, site: Site, settings: Settings, document: Document, tied: bool) -> None:
        plan = make_plan(site, settings, document)
        check_machine()
        guards = assign_ports(plan, seed=str(self.folder.path))
        try:
            build(self.folder, plan, site, settings, self._say)
            remove(self.folder.faults)
            write(self.folder.plan, plan.model_dump_json(indent=1))
            self._machines.start(guards, tied)
            prepare_nodes(self.folder, plan, self._machines)
            lab = self.running()
            lab.boot()
            apply_rules(lab, Accounts(site, settings, plan.as_root), document)
            off = (*(settings.powered_off or ()), *(plan.slurm.cloud or ()))
            for kind, nodes in (("down", settings.down), ("powered-off", off)):
                if nodes:
                    lab.fault(fold(nodes), kind)
        except BaseException:
            self._machines.stop()
            raise
        finally:
            for guard in guards:
                guard.close()
