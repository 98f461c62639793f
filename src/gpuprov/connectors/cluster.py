"""All the connections of one run, and the nodes that it leaves alone."""

import atexit
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial

import gevent
from gevent.lock import RLock

from gpuprov.concurrency import Turns
from gpuprov.connectors.channel import UnreachableError
from gpuprov.connectors.destination import SHELL_SECONDS, Destination
from gpuprov.connectors.fanout import AT_ONCE, Result, fan_out
from gpuprov.connectors.log import logger
from gpuprov.connectors.pool import Allowance, Pool
from gpuprov.connectors.refusal import got_no_answer
from gpuprov.connectors.routes import Routes
from gpuprov.connectors.session import Command, whole_script
from gpuprov.connectors.srun import BusyError, Srun
from gpuprov.probe.frame import Reading, Readings, Section, probe_script, read_answers
from gpuprov.probe.slurm import SlurmNode, parse_nodes, site_nodes_section
from gpuprov.site import Site
from gpuprov.site.nodes import LOCAL
from gpuprov.slurm.limits import is_queue_full
from gpuprov.slurm.nodes import UNKNOWN_NODE, why_unavailable

_FAN_OUT_JOBS_FROM = 8


class Cluster:
    def __init__(self, site: Site, account: Destination) -> None:
        self.site = site
        self.routes = Routes(site, account)
        self.allowance = Allowance()
        self.skipped: dict[str, str] = {}
        """Why, for each node that has been skipped so far."""
        self._tried_when_down: dict[str, bool] = {}
        self._pools: dict[str, Pool] = {}
        self._locks: defaultdict[str, RLock] = defaultdict(RLock)
        self._slurm: tuple[dict[str, SlurmNode], str] | None = None
        self._asking_slurm = RLock()
        self._turns = Turns(is_queue_full)
        atexit.register(self.close)

    def slurm_nodes(self) -> dict[str, SlurmNode]:
        """Asked once. Empty without a scheduler and a login node, or if they do not answer."""
        return self._ask_slurm()[0]

    def try_when_down(self, nodes: Iterable[str], even_if_off: bool = False) -> None:
        """Try these by ssh even if Slurm calls them down, as it does any node without slurmd.

        Those that are reached by srun are still skipped.
        """
        for node in nodes:
            if not self.needs_job(node):
                self._tried_when_down[node] = even_if_off
                self.skipped.pop(node, None)

    def skip_reason(self, node: str) -> str | None:
        if self.is_compute(node) and node not in self.skipped:
            state = self.slurm_nodes().get(node)
            even_if_off = self._tried_when_down.get(node)
            if state and even_if_off is not None and (even_if_off or not state.is_powered_off):
                return None
            if state and (why := why_unavailable(state, self.needs_job(node))):
                self.skipped[node] = f"{why} ({state.reason})" if state.reason else why
        return self.skipped.get(node)

    def is_compute(self, node: str) -> bool:
        return node in self.site.class_of and node not in self.site.login_nodes

    def needs_job(self, node: str) -> bool:
        return self.is_compute(node) and self.site.connection.via == "slurm"

    def connect(self, node: str) -> None:
        """Raises UnreachableError."""
        if self.needs_job(node):
            self._srun(node)
            return
        with self._explaining_silence(node):
            self._pool(node).connect()

    def run(self, node: str, command: Command) -> int:
        """The exit status. Raises TimeoutError or UnreachableError."""
        if reason := self.skip_reason(node):
            raise UnreachableError(reason)
        logger.debug("Running a command on %s", node)
        if not self.needs_job(node):
            with self._explaining_silence(node):
                return self._pool(node).run(command)
        # Each job takes all of the node's GPUs, so a second would find it busy.
        with self._locks[node]:
            try:
                return self._turns.take(partial(self._srun(node).run, self._login(), command))
            except BusyError as error:
                self.skipped[node] = str(error)
                raise

    def probe(self, node: str, sections: Sequence[Section], seconds: int) -> Readings:
        """Raises TimeoutError or UnreachableError."""
        stdout, stderr, timeout = bytearray(), bytearray(), seconds + SHELL_SECONDS
        script = whole_script(probe_script(sections, seconds))
        try:
            status = self.run(node, Command("sh", stdout.extend, stderr.extend, script, timeout))
        except TimeoutError:
            raise TimeoutError(f"no answer within {timeout} s") from None
        if status:
            raise UnreachableError(stderr.decode(errors="replace").strip() or "its probe failed")
        return read_answers(sections, stdout.decode(errors="replace").splitlines())

    def reached_from_login(self, wanted: Iterable[str], at_least: int = AT_ONCE + 1) -> list[str]:
        """Those of the nodes that are better asked from the login node: none, if they are few."""
        connection = self.site.connection
        if not self.routes.login or connection.fan_out == "never":
            return []
        nodes = [node for node in wanted if node not in (LOCAL, *self.site.login_nodes)]
        nodes = [node for node in nodes if not self.skip_reason(node)]
        enough = _FAN_OUT_JOBS_FROM if connection.via == "slurm" else at_least
        return nodes if connection.fan_out == "always" or len(nodes) >= enough else []

    def fan_out(
        self, scripts: Mapping[str, str], seconds: int, on_result: Callable[[Result], object]
    ) -> None:
        """Run each node's script, from the login node. The nodes that it misses get no result."""
        work: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for node, script in scripts.items():
            with suppress(UnreachableError):
                work[script][node] = self._shell_from_login(node, seconds)
                logger.debug("Running a command on %s", node)

        def unless_missed(result: Result) -> None:
            if self.needs_job(result.node):
                try:
                    self._srun(result.node).raise_unless_started(result.status, result.stderr)
                except BusyError as error:
                    self.skipped[result.node] = str(error)
                except UnreachableError:
                    return
            if not result.status or result.node in self.skipped:
                on_result(result)

        by_jobs = self.site.connection.via == "slurm"
        start = Srun.start_seconds(self.site) if by_jobs else self.site.connection.timeout
        fan_out(self._login(), work, start + seconds, unless_missed)

    def probe_from_login(
        self,
        asked: Mapping[str, tuple[Section, ...]],
        seconds: int,
        on_answer: Callable[[str, Readings | None], object],
    ) -> None:
        """The answer is None where a node ran out of time, or turned out to be busy."""

        def record(result: Result) -> None:
            sections, lines = asked[result.node], result.stdout.splitlines()
            on_answer(result.node, read_answers(sections, lines) if result.status == 0 else None)

        scripts = {sections: probe_script(sections, seconds) for sections in set(asked.values())}
        if asked:
            self.fan_out({n: scripts[s] for n, s in asked.items()}, seconds + SHELL_SECONDS, record)

    def skip_busy(self, nodes: Collection[str]) -> None:
        """Queue for all the nodes that are in use at once, and skip those that stay so."""
        wanted = [node for node in nodes if self.needs_job(node) and not self.skip_reason(node)]
        states = self.slurm_nodes()
        in_use = {node for node in wanted if node in states and states[node].state != ("IDLE",)}
        if in_use:
            self.fan_out(
                dict.fromkeys(in_use, ":"), SHELL_SECONDS, lambda r: in_use.discard(r.node)
            )

        def queue_for(node: str) -> None:
            with suppress(OSError):
                self.run(node, Command(":", _discard, _discard, timeout=SHELL_SECONDS))

        gevent.joinall([gevent.spawn(queue_for, node) for node in in_use])

    def disconnect(self, node: str) -> None:
        if node in self._pools:
            self._pools[node].close()

    def close(self) -> None:
        atexit.unregister(self.close)
        gevent.joinall([gevent.spawn(pool.close) for pool in self._pools.values()])
        self.routes.close()

    @contextmanager
    def _explaining_silence(self, node: str) -> Iterator[None]:
        """A node that gives no answer, and that Slurm does not list, may be a hidden cloud node."""
        try:
            yield
        except UnreachableError as error:
            listed = self.slurm_nodes() if self.is_compute(node) and got_no_answer(error) else {}
            if listed and node not in listed:
                raise UnreachableError(f"{str(error).rstrip('.')}. {UNKNOWN_NODE}") from None
            raise

    def _pool(self, node: str) -> Pool:
        if node not in self._pools:
            self._pools[node] = Pool(partial(self.routes.open, node), self.allowance)
        return self._pools[node]

    def _login(self) -> Pool:
        assert self.routes.login
        return self._pool(self.routes.login)

    def _shell_from_login(self, node: str, seconds: int) -> str:
        if self.needs_job(node):
            return f"{self._srun(node).prefix(seconds)} sh"
        return self.routes.ssh_from_login(node)

    def _srun(self, node: str) -> Srun:
        """A node whose state is unknown gets no job, since a job would wake it."""
        nodes, trouble = self._ask_slurm()
        if node not in nodes:
            raise UnreachableError(trouble or UNKNOWN_NODE)
        return Srun(self.site, nodes[node])

    def _ask_slurm(self) -> tuple[dict[str, SlurmNode], str]:
        """The nodes, or else what went wrong."""
        with self._asking_slurm:
            if self._slurm is None:
                self._slurm = {}, ""
                if self.site.scheduler and self.routes.login:
                    reading = self._read(site_nodes_section(self.site.scheduler))
                    self._slurm = parse_nodes(reading), _trouble(reading)
                if self._slurm[1]:
                    logger.warning("%s", self._slurm[1])
        return self._slurm

    def _read(self, section: Section) -> Reading:
        assert self.routes.login
        try:
            return self.probe(self.routes.login, [section], self.site.probe_timeout)[section.name]
        except OSError as error:
            return Reading("error", None, f"{error} (at the login node {self.routes.login})")


def _trouble(reading: Reading) -> str:
    if reading.status == "ok":
        return ""
    causes = {
        "absent": "the login node finds no scontrol. Set scheduler.path.",
        "timeout": "scontrol did not answer in time",
    }
    cause = causes.get(reading.status, reading.text.strip().rpartition("\n")[2])
    return f"Slurm could not be asked which nodes are up: {cause}"


def _discard(_output: bytes) -> None:
    pass
