"""Starting one build, and telling the admin how it goes."""

import atexit
import sys
import time
from pathlib import Path

from gpuprov.envs.examination import write_inspections
from gpuprov.envs.request import EnvRequest
from gpuprov.errors import GpuprovError, RemoteError
from gpuprov.findings import printable
from gpuprov.node.agent import launch
from gpuprov.node.agent.generations import Generation
from gpuprov.node.agent.plan import Plan
from gpuprov.node.agent.protocol import Failed, InProgress
from gpuprov.progress import bar, has_bars
from gpuprov.resources.root.agent_client import AgentClient
from gpuprov.slurm.units import minutes

_REMINDER_SECONDS = 120
_SLURM_OUTAGE_SECONDS = 600
_GOES_ON = "It will publish itself if it passes, and the next deploy rejoins it."


class Progress:
    def __init__(self, agent: AgentClient, request: EnvRequest, plan: Plan) -> None:
        self.agent = agent
        self.request = request
        self.plan = plan
        self.began = self.logged = time.monotonic()
        self.detail = "starting"

    def follow(self) -> None:
        lock = f"env-{self.request.label}"
        while (start := self.agent.call(launch.start, self.plan, lock=lock)).state == "busy":
            self._log("waiting for a build of another version of it to end")
            self._wait_for(start.number)
        if start.state == "current":
            self._log(f"generation {start.number} is already as locked")
            return
        if start.state == "joined":
            self._log("joining the build that is under way")
        atexit.register(self._warn_still_running)  # pyinfra's answer to Ctrl-C is to exit at once
        try:
            result = self._wait_for(start.number)
        except GpuprovError:
            atexit.unregister(self._warn_still_running)
            raise
        atexit.unregister(self._warn_still_running)
        if isinstance(result, Generation):
            self._report(result)
        elif result.killed and start.state == "joined":
            self._log(f"{result.reason}, so it is built again")
            self.follow()
        else:
            tail = [f"  | {line}" for line in result.tail]
            raise GpuprovError(result.reason, *tail, f"The whole log is {result.log}")

    def _report(self, generation: Generation) -> None:
        built, name = (
            f"generation {generation.number}, built on {generation.node}",
            self.request.name,
        )
        if not generation.candidate:
            self._log(f"published {built}")
        elif self.plan.manual:
            self._log(f"{built}, is the candidate. Try it as {name}@next, then promote it")
        else:
            self._log(f"{built}, is only the candidate, since the env was rolled back meanwhile")
        for check, reason in generation.unchecked.items():
            if check != "compatibility":
                self.agent.shell.warn(f"{self.request.label}: {check} is unchecked: {reason}")
        if generation.inspected:
            write_inspections(self.request, generation.inspected)

    def _wait_for(self, number: int) -> Failed | Generation:
        scheduler = self.request.site.scheduler
        timeouts = {"unknown": _SLURM_OUTAGE_SECONDS}
        timeouts |= {"queued": minutes(scheduler.build.wait) * 60} if scheduler else {}
        known: InProgress | None = None
        state_since = time.monotonic()
        with bar(self.request.label) as show:
            while True:
                status = self._watch(number, known)
                if not isinstance(status, InProgress):
                    return status
                now = time.monotonic()
                state_since = state_since if known and known.state == status.state else now
                self.detail = status.detail
                show(printable(status.phase or status.detail), 0, None)
                self._log_news(known, status, self.plan.paths.build(number) / "log")
                known = status
                if now - state_since > timeouts.get(status.state, float("inf")):
                    raise GpuprovError(
                        f"gave up waiting: {status.detail}. The next deploy rejoins it."
                    )

    def _watch(self, number: int, known: InProgress | None) -> InProgress | Failed | Generation:
        try:
            return self.agent.call(launch.watch, self.plan.paths, number, known)
        except RemoteError as error:
            raise RemoteError(str(error), f"The build was {self.detail}. {_GOES_ON}") from None

    def _log_news(self, known: InProgress | None, status: InProgress, log: Path) -> None:
        """A terminal shows the phase beside the bar, and needs no reminder."""
        is_moved = not known or known.detail != status.detail
        if is_moved:
            self._log(status.detail + (f", with its log in {log}" * (status.state == "running")))
        is_new = status.phase and not (known and known.phase == status.phase)
        if not has_bars() and (is_new or time.monotonic() - self.logged > _REMINDER_SECONDS):
            self._log(printable(status.phase or status.detail))

    def _warn_still_running(self) -> None:
        print(f"{self.request.label} is still {self.detail}. {_GOES_ON}", file=sys.stderr)

    def _log(self, message: str) -> None:
        self.logged = time.monotonic()
        taken = divmod(round(self.logged - self.began), 60)
        self.agent.shell.log(f"{self.request.label}: {message} [{taken[0]}:{taken[1]:02}]")
