"""Compiling wheels from source, or finding them compiled already."""

import hashlib
import json
import re
import shutil
import subprocess
import tempfile
from dataclasses import asdict
from pathlib import Path

from gpuprov.node.agent import AgentError
from gpuprov.node.agent.context import BuildContext, Environment
from gpuprov.node.agent.plan import SourceBuild
from gpuprov.node.agent.wheels import install_wheels, is_intact
from gpuprov.node.atomic import replacing


def install_sources(context: BuildContext, module_stamp: str | None) -> list[Path]:
    """In order, so that each is built against those before it. Returns the wheels."""
    wheels: list[Path] = []
    plan = context.plan
    for source in plan.contents.sources:
        env = _build_environment(context, source)
        # pip and uv would reuse a wheel that was built for other GPUs, so this key is our own.
        inputs = [asdict(source), _toolchain(env), plan.contents.compile_for, module_stamp]
        inputs += [plan.native, plan.platform, [wheel.parent.name for wheel in wheels]]
        key = hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:32]
        folder = Path(plan.root, "cache", "wheels", key)
        for wheel in folder.glob("*.whl"):
            if not is_intact(wheel):
                print(f"== {wheel} is damaged, and is built again", flush=True)
                wheel.unlink(missing_ok=True)
        if any(folder.glob("*.whl")):
            print(f"== {source.name} was built before, with the same targets and tools", flush=True)
        else:
            _build(context, source, env, folder)
        wheels.append(next(folder.glob("*.whl")))
        install_wheels(context, source.name, wheels[-1:])
    return wheels


def _build_environment(context: BuildContext, source: SourceBuild) -> Environment:
    env = context.activated(source.modules) | context.plan.contents.compile_for
    env["MAX_JOBS"] = env["CMAKE_BUILD_PARALLEL_LEVEL"] = str(context.cpus)
    if flags := _cpu_flags(context, env):
        for name in ("CFLAGS", "CXXFLAGS"):
            # Some versions of setuptools let these replace Python's own flags, -O2 among them.
            env[name] = f"{env.get(name, '-O2')} {flags}"
    for name, value in source.variables.items():
        env[name] = _expand(value, env)
    return env


def _cpu_flags(context: BuildContext, env: Environment) -> str | None:
    """The best that this compiler knows. `native` would follow one node, not the architecture."""
    for flags in context.plan.contents.cpu_flags:
        if _shell_output(f"${{CC:-cc}} {flags} -fsyntax-only -x c /dev/null && echo yes", env):
            return flags
    return None


def _toolchain(env: Environment) -> list[str]:
    tools = ("${CC:-cc}", "${CXX:-c++}", "${CUDA_HOME:+$CUDA_HOME/bin/}nvcc", "hipcc")
    flags = [env.get(name, "") for name in ("CFLAGS", "CXXFLAGS", "LOADEDMODULES")]
    # A generation's number must not count, or nothing would ever be found again.
    lines = [*(_shell_output(f"{tool} --version", env) for tool in tools), *flags]
    return [line.replace(env["CONDA_PREFIX"], "") for line in lines]


def _shell_output(command: str, env: Environment) -> str:
    done = subprocess.run(["sh", "-c", command], env=env, capture_output=True)
    return done.stdout.decode(errors="replace")


def _build(context: BuildContext, source: SourceBuild, env: Environment, folder: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="gpuprov-", ignore_cleanup_errors=True) as name:
        work = Path(name)
        top = _unpack(context.plan.file(source.archive), work / "source")
        tree = top / (source.subdirectory or "")
        if not tree.is_dir():
            raise AgentError(f"{source.name} has no folder {source.subdirectory}")
        for path, text in source.files.items():
            (tree / path).parent.mkdir(parents=True, exist_ok=True)
            (tree / path).write_text(_expand(text, env))
        if source.build_tools:
            tools = work / "tools"
            wheels = list(map(context.plan.file, source.build_tools))
            install_wheels(context, f"the build tools of {source.name}", wheels, tools)
            path = ":".join(filter(None, [str(tools), env.get("PYTHONPATH")]))
            env = env | {"PYTHONPATH": path, "PATH": f"{tools}/bin:{env['PATH']}"}
        options = ["--wheel", "--no-build-isolation", "--force-pep517", f"--out-dir={work}/out"]
        options += [f"--config-setting={_expand(setting, env)}" for setting in source.settings]
        context.uv(f"compiling {source.name}", "build", tree, *options, env=env)
        wheel = next((work / "out").glob("*.whl"))
        with replacing(folder / wheel.name) as draft:
            shutil.copyfile(wheel, draft)


def _unpack(archive: Path, folder: Path) -> Path:
    if archive.suffix == ".zip":
        shutil.unpack_archive(archive, folder)
    else:
        shutil.unpack_archive(archive, folder, filter="tar")
    entries = list(folder.iterdir())
    return entries[0] if len(entries) == 1 and entries[0].is_dir() else folder


def _expand(text: str, env: Environment) -> str:
    def value(match: re.Match[str]) -> str:
        if match[1] not in env:
            raise AgentError(f"{match[0]} is not set on this node. Does a module need loading?")
        return env[match[1]]

    return re.sub(r"\$\{([A-Za-z_]\w*)\}", value, text)
