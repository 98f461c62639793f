"""A generation under construction, and running commands in it."""

import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gpuprov.node.agent import AgentError, phase
from gpuprov.node.agent.plan import Plan
from gpuprov.node.flock import lockable

Environment = dict[str, str]

_GIVEN_GPUS = ("CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL")
_INHERITED = ("HOME", "USER", "LOGNAME", "TMPDIR", *_GIVEN_GPUS)


@dataclass
class BuildContext:
    plan: Plan
    number: int

    @property
    def prefix(self) -> Path:
        return self.plan.paths.prefix(self.number)

    @property
    def own(self) -> Path:
        return self.plan.paths.own(self.number)

    @property
    def python(self) -> Path:
        return self.prefix / "bin" / "python"

    @cached_property
    def site_packages(self) -> Path:
        return next(self.prefix.glob("lib/python[0-9]*/site-packages")).resolve()

    @property
    def uv_cache(self) -> Path:
        return lockable(Path(self.plan.unpacked, "uv"))

    @property
    def cpus(self) -> int:
        usable = len(os.sched_getaffinity(0))
        return min(usable, int(os.environ.get("SLURM_CPUS_PER_TASK", usable)))

    @property
    def bare(self) -> Environment:
        """Nothing of the submitter's modules, conda or Python gets in, and no index is reached."""
        inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        return inherited | {
            "PATH": "/usr/local/bin:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "PYTHONDONTWRITEBYTECODE": "1",
            "PIP_NO_INDEX": "1",
            "XDG_CACHE_HOME": f"{self.plan.unpacked}/home/cache",
            "XDG_CONFIG_HOME": f"{self.plan.unpacked}/home/config",
        }

    def announce(self, what: str) -> None:
        phase.announce(self.plan.paths.build(self.number), what)

    def environment_after(self, what: str, bash: str) -> Environment:
        script = f"{{\n{bash}\n}} >&2 && exec env -0"
        listing = self.output(what, ["bash", "--noprofile", "--norc", "-c", script], self.bare)
        pairs = (entry.split("=", 1) for entry in listing.split("\0") if "=" in entry)
        return {name: value for name, value in pairs if name.isidentifier() and name != "_"}

    def activated(self, modules: Sequence[str] = ()) -> Environment:
        commands = [f". {self.own}/activate.sh"]
        if modules:
            commands.append('{ [ -n "$gpuprov_module_command" ] || gpuprov_begin keep; }')
            commands += [f"gpuprov_load {shlex.quote(module)}" for module in modules]
            commands.append("gpuprov_take_precedence")
        return self.environment_after("activating the env", " && ".join(commands))

    def install(self, what: str, *arguments: str | Path) -> None:
        self.uv(f"installing {what}", "pip", "install", "--no-deps", *arguments)

    def uv(self, what: str, *arguments: str | Path, env: Environment | None = None) -> None:
        options = ["--offline", "--no-index", "--no-config", f"--python={self.python}"]
        mode = "hardlink" if self.uv_cache.is_relative_to(self.plan.unpacked) else "copy"
        options += [f"--cache-dir={self.uv_cache}", f"--link-mode={mode}"]
        self.run(what, [f"{self.plan.tools}/bin/uv", *arguments, *options], env)

    def run(self, what: str, command: Sequence[str | Path], env: Environment | None = None) -> None:
        self.announce(what)
        _check(what, subprocess.run(command, env=env or self.bare, cwd="/").returncode)

    def output(self, what: str, command: Sequence[str | Path], env: Mapping[str, str]) -> str:
        done = subprocess.run(command, env=env, cwd="/", stdout=subprocess.PIPE)
        _check(what, done.returncode)
        return os.fsdecode(done.stdout)


def _check(what: str, status: int) -> None:
    if status:
        how = f"was killed by signal {-status}" if status < 0 else f"failed with status {status}"
        raise AgentError(f"{what} {how}")
