"""AMD GPUs."""

from gpuprov.facts.base import Data, ProbeCommand, ProbeFact
from gpuprov.probe.state import AMD, SYSTEM, TOOLKITS, NodeState
from gpuprov.report.facts import amd_data


class Rocm(ProbeFact):
    """AMD's driver, GPUs and ROCm releases.

    The status is `ok`, `absent` (no GPU), `error` (a broken driver) or `timeout` (a hung one).

    .. code:: python

        {
            "status": "ok",
            "reason": None,
            "driver": "6.8.5",
            "rocm": "6.2.4",
            "gpus": [{"vendor": "amd", "model": "AMD Instinct MI210", "arch": "gfx90a", ...}],
            "toolkits": [{"path": "/opt/rocm", "version": "6.2.4"}],
        }
    """

    def command(self) -> ProbeCommand:
        return self.ask(SYSTEM, AMD, TOOLKITS)

    def view(self, state: NodeState) -> Data:
        return amd_data(state.amd)
