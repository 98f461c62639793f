"""NVIDIA GPUs."""

from gpuprov.facts.base import Data, ProbeCommand, ProbeFact
from gpuprov.probe.state import NVIDIA, SYSTEM, TOOLKITS, NodeState
from gpuprov.report.facts import nvidia_data


class Cuda(ProbeFact):
    """NVIDIA's driver, GPUs and toolkits.

    The status is `ok`, `absent` (no GPU), `error` (a broken driver) or `timeout` (a hung one).

    .. code:: python

        {
            "status": "ok",
            "reason": None,
            "driver": "535.104.05",
            "cuda": "12.2",
            "gpus": [{"vendor": "nvidia", "model": "Tesla T4", "arch": "sm_75", ...}],
            "toolkits": [{"path": "/usr/local/cuda", "version": "12.2.2"}],
        }
    """

    def command(self) -> ProbeCommand:
        return self.ask(SYSTEM, NVIDIA, TOOLKITS)

    def view(self, state: NodeState) -> Data:
        return nvidia_data(state.nvidia)
