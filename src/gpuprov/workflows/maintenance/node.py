"""One node's way through maintenance: drain, install, reboot, prove, resume.

Where a node stands is read from the node and from Slurm, so every phase can be entered again.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from gpuprov.connectors.host_node import HostNode
from gpuprov.errors import GpuprovError, RemoteError
from gpuprov.findings import Finding, Unchecked
from gpuprov.node.maintenance import RECORD
from gpuprov.resources.driver.as_root import RootShell
from gpuprov.resources.driver.compare import REBOOT, Gap, gaps_in
from gpuprov.resources.driver.install import Installation
from gpuprov.resources.driver.obstacles import obstacles
from gpuprov.resources.driver.probe import Module
from gpuprov.resources.driver.resource import Driver
from gpuprov.resources.driver.wanted import Setup
from gpuprov.site import Site
from gpuprov.slurm.pace import Pace
from gpuprov.workflows.maintenance import rebooting
from gpuprov.workflows.maintenance.drain import Drain, is_ours
from gpuprov.workflows.maintenance.errors import PausedError
from gpuprov.workflows.maintenance.occupants import occupants, processes
from gpuprov.workflows.maintenance.proof import Proof, UnprovenError
from gpuprov.workflows.maintenance.record import record_for
from gpuprov.workflows.maintenance.slurm import SlurmControl, is_busy
from gpuprov.workflows.maintenance.waiting import attempts

_MOST_REBOOTS = 2  # An A100 may need the second to turn MIG on.


@dataclass
class Maintenance:
    site: Site
    name: str
    reach: Callable[[str], HostNode]
    slurm: SlurmControl
    show: Callable[[str], None]
    """Is told each phase. It may raise PausedError, which stops the work where it is."""
    remarks: list[Finding | Unchecked] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._driver = Driver.of(self.site, self.name)
        self._drain = Drain(self.slurm, self.name)

    def setup(self, fresh: bool = False) -> Setup:
        return self._driver.setup(self.reach(self.name), fresh)

    def gaps(self, fresh: bool = False) -> list[Gap]:
        return gaps_in(self.name, self.setup(fresh))

    def is_under_way(self) -> bool:
        return bool(self.setup().found.maintenance) or is_ours(self.slurm.node(self.name))

    def obstacles(self, looks_up_driver: bool = True) -> list[str]:
        found = list(obstacles(setup := self.setup(), self._root, looks_up_driver))
        record_for(setup)
        is_unknown = self.site.scheduler and not self.slurm.node(self.name)
        if is_unknown and rebooting.runs_slurmd(self.reach(self.name), seconds=0):
            found.append("it runs slurmd, but Slurm has no node of this name to drain.")
        return found

    def occupants(self) -> list[str]:
        return occupants(self.site, self.reach(self.name), self.slurm)

    def wait_until_up(self) -> None:
        rebooting.wait_until_up(self.name, self.reach, self._reboot_timeout)
        self.reach(self.name).forget_boot()

    def wake(self) -> None:
        """Power saving may have switched it off, and dropped its drain."""
        if (state := self._drain.look(is_first=True)) and state.is_powered_off:
            self._enter("powering up")
            self.slurm.update(self.name, "POWER_UP")

    def drain(self) -> None:
        self.show("draining")
        record = record_for(setup := self.setup(fresh=True))
        self._drain.theirs = self._drain.theirs or record.drained_for
        self._drain.is_held |= bool(setup.found.maintenance)
        self._drain.look(is_first=True)
        record = record.model_copy(update={"drained_for": self._drain.theirs})
        self._root.call(["write_file", RECORD, "644", record.text])
        self._drain.hold("draining")

    def wait_until_idle(self, gives_up: Callable[[], bool] = lambda: False) -> bool:
        """Somebody may resume it meanwhile, so it counts as idle only while it is drained."""
        pace = Pace()
        for _ in attempts():
            users: list[str] = []
            with suppress(RemoteError):  # While the node itself shows a job, Slurm is seldom asked.
                users = processes(self.site, self.reach(self.name))
            state = self._drain.look() if not users or pace.is_due() else None
            if state and "DRAIN" not in state.state:
                self._drain.hold("draining")
            if gives_up():
                return False
            if not (users := users or (["a job"] if is_busy(state) else self.occupants())):
                return True
            self.show(f"waiting for {', '.join(users[:3])}{' and more' if users[3:] else ''}")
        return False

    def install(self) -> None:
        if any(gap.action != REBOOT for gap in self.gaps(fresh=True)):
            self.wait_until_idle()
            self._enter(f"installing {self._driver.spec.driver}")
            Installation(self._driver, self._root).run()

    def reboot(self) -> None:
        for count in range(_MOST_REBOOTS):
            gaps = [gap for gap in self.gaps(fresh=True) if gap.action == REBOOT]
            if not gaps or (count and all(gap.check != "install.mig" for gap in gaps)):
                return
            if rebooting.is_controller(self.reach(self.name)):
                raise PausedError(
                    "gpuprov runs on this machine. Reboot it, and run the same command again."
                )
            self.wait_until_idle()
            self._enter("rebooting")
            with suppress(RemoteError):  # It may go down before it has answered.
                self._root.call(["start_reboot"])
            self.wait_until_up()

    def prove(self) -> None:
        self._enter("proving")
        node, state = self.reach(self.name), self._drain.look()
        proof = Proof(self.site, self._driver, node, self.reach)
        proof.run(state)
        self.remarks = proof.remarks
        if not state or self._drain.theirs:
            return
        if not rebooting.runs_slurmd(node):
            raise UnprovenError("slurmd has not started. See `journalctl -u slurmd`.")
        if (state := self._drain.look()) and "INVALID_REG" in state.state:
            raise UnprovenError("Slurm refuses its registration. See slurmctld's log.")

    def resume(self) -> str:
        """Returns how the node is left."""
        self.show("resuming")
        self._root.call(["rm", "-f", RECORD])
        return self._drain.release() or (
            "unknown to Slurm" if self.site.scheduler else "in service"
        )

    @contextmanager
    def recovering(self) -> Iterator[None]:
        """After a failure the node gets its earlier driver back, or else stays out of service."""
        try:
            yield
        except PausedError:
            raise
        except GpuprovError as error:
            raise GpuprovError(str(error), self._recover(error)) from None

    @property
    def _reboot_timeout(self) -> int:
        assert self._driver.spec.install
        return self._driver.spec.install.reboot_timeout

    @property
    def _root(self) -> RootShell:
        return RootShell(self.reach(self.name), self.site.network)

    def _enter(self, phase: str) -> None:
        self.show(phase)
        self._drain.hold(phase)

    def _recover(self, error: GpuprovError) -> str:
        """Returns what has become of the node."""
        outcome, wanted = "", self._driver
        try:
            if earlier := self._worth_going_back_to(error):
                outcome = f"Driver {earlier.version} did not pass either: "
                self._driver = wanted.as_before(earlier)
                self.install()
                self.reboot()
                self.prove()
                return f"It passed with driver {earlier.version} again, and is {self.resume()}."
        except PausedError:
            raise
        except GpuprovError as second:
            outcome += f"{second}\n"
        finally:
            self._driver = wanted
        with suppress(PausedError):
            self._drain.hold(f"failed: {error}")
        return f"{outcome}It stays out of service. Run the same command again once it is mended."

    def _worth_going_back_to(self, error: GpuprovError) -> Module | None:
        """The same driver gets no second chance at a proof, which a flaky GPU might pass."""
        if isinstance(error, rebooting.NotBackError):
            return None
        setup = self.setup(fresh=True)
        earlier = record_for(setup).earlier if setup.found.maintenance else None
        if isinstance(error, UnprovenError) and earlier == Module(setup.driver, setup.flavour):
            return None
        is_amd = setup.vendor == "amd"
        return (
            None
            if earlier and is_amd and earlier.version not in setup.tables.amdgpu_releases
            else earlier
        )
