"""The envs that are published under a root."""

from gpuprov.facts.base import Data, ProbeCommand, ProbeFact
from gpuprov.probe.state import NodeState
from gpuprov.resources.root.probe import installed_section, parse_installed


class Envs(ProbeFact):
    """The envs under `root`. The status is `ok`, `absent`, `error` or `timeout`.

    .. code:: python

        {
            "status": "ok",
            "envs": {"train_rome": {"generation": 3, "modules": ["GCC/12.3.0"], "held": False}},
        }
    """

    def command(self, root: str) -> ProbeCommand:
        return self.ask(installed_section(root))

    def view(self, state: NodeState) -> Data:
        reading = state.readings["installed"]
        envs = {
            label: {"generation": e.generation, "modules": list(e.modules), "held": bool(e.held_at)}
            for label, e in parse_installed(reading).envs.items()
        }
        return {"status": reading.status, "envs": envs}
