"""`AGENT build FOLDER` runs a build. `AGENT call` answers the one request on stdin."""

import os
import pkgutil
import stat
import sys
from pathlib import Path

from gpuprov.node.agent import AgentError, protocol
from gpuprov.slurm import SlurmError


def main() -> None:
    if sys.argv[1] == "build":
        from gpuprov.node.agent.build import run_build  # a slow import, which calls skip

        folder = Path(sys.argv[2])
        os.umask(0o002 if folder.stat().st_mode & stat.S_IWGRP else 0o022)
        sys.exit(not run_build(folder))
    request: protocol.Request = protocol.decode(sys.stdin.read())
    try:
        print(protocol.encode(pkgutil.resolve_name(request.function)(*request.arguments)))
    except (AgentError, SlurmError, OSError) as error:
        sys.exit(str(error))
