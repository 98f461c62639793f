"""Conda."""

from gpuprov.facts.base import Data, ProbeCommand, ProbeFact
from gpuprov.probe.state import NodeState
from gpuprov.report.facts import plain
from gpuprov.resources.conda.probe import conda_section, parse_conda


class Conda(ProbeFact):
    """The conda at `prefix`, or else the one on PATH or in a usual place.

    The status is `ok`, `absent`, `error` (half installed) or `timeout`.

    .. code:: python

        {
            "status": "ok",
            "prefix": "/opt/conda",
            "version": "25.7.0",
            "python": "3.12.11",
            "envs": ["/opt/conda/envs/analysis"],
        }
    """

    def command(self, prefix: str | None = None) -> ProbeCommand:
        return self.ask(conda_section(prefix))

    def view(self, state: NodeState) -> Data:
        return plain(parse_conda(state.readings["conda"]))
