"""Running the scripts that change a driver."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from gpuprov.node import script
from gpuprov.resources import Node
from gpuprov.site.conda import Network

_HERE = Path(__file__).parent
_FUNCTIONS = _HERE.with_name("privileges") / "functions.sh", _HERE / "as_root.sh"
_INSTALL_SECONDS = 3 * 3600  # ROCm is 30 GB, and DKMS compiles for each kernel.


@dataclass(frozen=True)
class RootShell:
    """Each of these raises RemoteError if it fails."""

    node: Node
    network: Network

    def run(self, text: str, seconds: int = 300) -> list[str]:
        variables = self.network.variables.items()
        exports = [f"export {name}={shlex.quote(value)}" for name, value in variables]
        return self.node.run("\n".join([script(*_FUNCTIONS), *exports, text]), seconds, True)

    def call(self, *calls: list[str]) -> None:
        """Functions of as_root.sh, or other commands, until one fails."""
        if calls:
            self.run("\n".join(["set -e", *map(shlex.join, calls)]))

    def detached(self, *commands: str) -> None:
        """After any that an interrupted run has left going."""
        self.run(shlex.join(["detached", "\n".join(commands)]), _INSTALL_SECONDS)
