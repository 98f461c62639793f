"""Starting one build, and telling the admin how it goes."""

import atexit
import sys
import time
from dataclasses import asdict
from typing import Any

from gpuprov.envs.evidence import write_evidence
from gpuprov.envs.request import EnvRequest
from gpuprov.errors import GpuprovError
from gpuprov.node.agent.plan import Plan
from gpuprov.resources.root.agent_client import AgentClient
from gpuprov.site.values import minutes

_REMINDER_SECONDS = 120
_SLURM_SILENCE_SECONDS = 600


class Progress:
    def __init__(self, agent: AgentClient, request: EnvRequest, plan: Plan) -> None:
        self.agent = agent
        self.request = request
        self.plan = plan
        self.began = time.monotonic()
        self.detail = "starting"

    def see_through(self) -> None:
        while (start := self._start())["state"] == "busy":
            self._say("waiting for a build of another version of it to end")
            self._await(start["number"])
        if start["state"] == "current":
            self._say(f"generation {start['number']} is already as locked")
            return
        if start["state"] == "joined":
            self._say("joining the build that is under way")
        atexit.register(self._say_what_goes_on)  # pyinfra's answer to Ctrl-C is to exit at once
        try:
            status = self._await(start["number"])
        except GpuprovError:
            atexit.unregister(self._say_what_goes_on)
            raise
        atexit.unregister(self._say_what_goes_on)
        if status.get("killed") and start["state"] == "joined":
            self._say(f"{status['reason']}, so it is built again")
            self.see_through()
            return
        if status["state"] == "failed":
            tail = [f"  | {line}" for line in status["tail"]]
            raise GpuprovError(status["reason"], *tail, f"The whole log is {status['log']}")
        generation = status["generation"]
        self._say(f"published generation {generation['number']}, built on {generation['node']}")
        for check, reason in generation["unchecked"].items():
            if check != "compatibility":
                self.agent.shell.warn(f"{self.request.label}: {check} is unchecked: {reason}")
        if generation["inspected"]:
            write_evidence(
                self.request.site, self.plan.env, self.plan.arch, generation["inspected"]
            )

    def _start(self) -> Any:
        return self.agent.call("start", lock=f"env-{self.request.label}", plan=asdict(self.plan))

    def _await(self, number: int) -> Any:
        scheduler = self.request.site.scheduler
        patience = {"unknown": _SLURM_SILENCE_SECONDS}
        patience |= {"queued": minutes(scheduler.build.wait) * 60} if scheduler else {}
        status: dict[str, Any] = {}
        entered = said = time.monotonic()
        while True:
            known = status
            status = self.agent.call("watch", env=self.request.label, number=number, known=known)
            if status["state"] in ("published", "failed"):
                return status
            now = time.monotonic()
            entered = entered if status["state"] == known.get("state") else now
            if status != known or now - said > _REMINDER_SECONDS:
                said = now
                self.detail = status["detail"]
                self._say(self.detail)
            if now - entered > patience.get(status["state"], float("inf")):
                raise GpuprovError(
                    f"gave up waiting: {status['detail']}. The next deploy rejoins it."
                )

    def _say_what_goes_on(self) -> None:
        print(
            f"{self.request.label} is still {self.detail}. It will publish itself if it passes, "
            "and the next deploy rejoins it.",
            file=sys.stderr,
        )

    def _say(self, message: str) -> None:
        taken = divmod(round(time.monotonic() - self.began), 60)
        self.agent.shell.log(f"{self.request.label}: {message} [{taken[0]}:{taken[1]:02}]")
