"""The agent's commands. Each takes JSON on stdin, and answers with one line of JSON."""

import json
import os
import stat
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gpuprov.node.agent import AgentError, launch, slurm
from gpuprov.node.agent.generations import Generations
from gpuprov.node.agent.plan import Plan
from gpuprov.node.agent.records import Record
from gpuprov.node.agent.sweep import sweep
from gpuprov.node.layout import EnvPaths


def _env(request: Record) -> Generations:
    return Generations(EnvPaths(Path(request["root"]), request["env"]))


def _list(request: Record) -> Record:
    folders = sorted(Path(request["root"], "generations").iterdir())
    return {f.name: _env(request | {"env": f.name}).describe() for f in folders}


def _lock(request: Record) -> Any:
    if request["number"] in _env(request).finished():
        return json.loads((_env(request).paths.own(request["number"]) / "lock.json").read_bytes())
    raise AgentError(f"{request['env']} has no generation {request['number']}")


_COMMANDS: dict[str, Callable[[Record], Any]] = {
    "start": lambda r: launch.start(Plan.from_json(r["plan"])),
    "watch": lambda r: launch.watch(_env(r).paths, r["number"], r["known"]),
    "list": _list,
    "lock": _lock,
    "rollback": lambda r: _env(r).roll_back(r["number"]),
    "release": lambda r: _env(r).release(),
    "remove": lambda r: _env(r).remove(r["number"]),
    "sweep": lambda r: sweep(Path(r["root"])),
    "oldest-job": lambda _: slurm.oldest_submission(),
}


def main() -> None:
    if sys.argv[1] == "build":
        from gpuprov.node.agent.build import run_build  # the other commands start quicker without

        folder = Path(sys.argv[2])
        os.umask(0o002 if folder.stat().st_mode & stat.S_IWGRP else 0o022)
        sys.exit(not run_build(folder))
    try:
        print(json.dumps(_COMMANDS[sys.argv[1]](json.load(sys.stdin))))
    except (AgentError, OSError) as error:
        sys.exit(str(error))
