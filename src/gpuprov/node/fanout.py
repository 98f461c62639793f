"""Runs a command for each of many nodes, with a ClusterShell that arrives on stdin.

Runs on a login node, under Python 3.6 or later, and writes nothing. Its request is compressed
JSON. Each line of its output is one node's result, as JSON, in the order in which they finish.
"""

import base64
import importlib
import importlib.util
import json
import sys
import zlib
from typing import Any


class Library:
    """Imports modules from their source text, by file name."""

    def __init__(self, sources: "dict[str, str]") -> None:
        self.sources = sources

    def find_spec(self, name: str, *_where: Any) -> Any:
        for suffix in (".py", "/__init__.py"):
            file = name.replace(".", "/") + suffix
            if file in self.sources:
                loader: Any = self
                return importlib.util.spec_from_loader(
                    name, loader, origin=file, is_package=suffix != ".py"
                )
        return None

    def create_module(self, _spec: Any) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        file = module.__spec__.origin
        exec(compile(self.sources[file], file, "exec"), vars(module))


class Reporter:
    """ClusterShell's events for one node."""

    def __init__(self, node: str) -> None:
        self.node = node
        self.status = None  # type: Any
        self.lines = {"stdout": [], "stderr": []}  # type: dict[str, list[bytes]]

    def ev_read(self, _worker: Any, _node: Any, stream: str, line: bytes) -> None:
        self.lines[stream].append(line)

    def ev_hup(self, _worker: Any, _node: Any, status: int) -> None:
        self.status = status

    def ev_close(self, _worker: Any, _timed_out: bool) -> None:
        stdout = base64.b64encode(zlib.compress(b"\n".join(self.lines.pop("stdout")), 1))
        stderr = b"\n".join(self.lines.pop("stderr")[-20:]).decode(errors="replace")
        print(json.dumps([self.node, self.status, stdout.decode(), stderr]), flush=True)


def main() -> None:
    request = json.loads(zlib.decompress(sys.stdin.buffer.read()).decode())
    library: Any = Library(request["library"])
    sys.meta_path.insert(0, library)
    events = importlib.import_module("ClusterShell.Event").EventHandler
    handler = type("Handler", (Reporter, events), {})
    task = importlib.import_module("ClusterShell.Task").task_self()
    task.set_info("fanout", request["at_once"])
    for stream in ("stdout", "stderr"):
        task.set_default(stream + "_msgtree", False)
    for script, commands in request["work"]:
        stdin = script.encode()
        for node, command in commands.items():
            worker = task.shell(
                command, key=node, handler=handler(node), timeout=request["seconds"], stderr=True
            )
            worker.write(stdin)
            worker.set_write_eof()
    task.run()


if __name__ == "__main__":
    main()
