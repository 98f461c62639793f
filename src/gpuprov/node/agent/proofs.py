"""What a generation must pass, on its own architecture, before it is published."""

import re
import subprocess
import zipfile
from collections.abc import Iterator
from importlib.metadata import Distribution
from pathlib import Path

from gpuprov.node.agent import AgentError
from gpuprov.node.agent.computation import check_computation
from gpuprov.node.agent.context import BuildContext
from gpuprov.node.agent.loading import check_loading
from gpuprov.node.agent.module_packages import Packages, installed, top_level
from gpuprov.node.agent.package_files import canonical
from gpuprov.node.binaries import missing_code
from gpuprov.node.flock import scratch

_FRAMEWORK_FILES = ("torch", "torchvision", "tensorflow", "jaxlib", "jax_plugins")


def prove(context: BuildContext, from_module: Packages, wheels: list[Path]) -> dict[str, str]:
    """Returns the checks that were not made, each with the reason."""
    plan, env = context.plan, context.activated()
    built = [canonical(wheel.name.partition("-")[0]) for wheel in wheels]
    if plan.gpus and "gpu-code" not in plan.waived:
        _check_gpu_code(context, from_module, wheels)
    if from_module:
        _check_module_versions(context, from_module)
    packages = installed([context.site_packages]) | from_module
    named = dict.fromkeys([*from_module, *plan.requested, *built])
    (context.own / "named").write_text("\n".join(named) + "\n")  # the probes read it
    unchecked = {c: why for c, why in plan.waived.items() if plan.gpus or c == "compatibility"}
    if "compatibility" not in plan.waived:
        unchecked |= check_loading(context, named, env)
    imports = plan.contents.imports or [
        module for name in named if name in packages for module in _main_module(packages[name])
    ]
    # In one process, as in a job: some packages fail only after another has loaded its libraries.
    statement = f"import {', '.join(imports or ['ssl'])}"
    context.run(statement, [context.python, "-c", statement], env)
    for check in plan.contents.checks:
        context.run(f"the check `{check}`", ["bash", "-c", check], env)
    if "computation" not in plan.waived:
        unchecked |= check_computation(context, env)
    return unchecked


def _check_module_versions(context: BuildContext, from_module: Packages) -> None:
    """The solver cannot know a module's versions, so what is required of them is checked here."""
    uv = f"{context.plan.tools}/bin/uv"
    command = [uv, "pip", "check", "--no-cache", f"--python={context.python}"]
    env = context.bare | {"TMPDIR": str(scratch("tmp"))}  # uv locks even a temporary cache.
    report = subprocess.run(command, env=env, capture_output=True, text=True)
    for match in re.finditer(r".* requires `([\w.-]+).*` is installed", report.stderr):
        if canonical(match[1]) in from_module:
            raise AgentError(f"{match[0]} from the module. Pin a version that suits the module.")


def _main_module(package: Distribution) -> list[str]:
    """The one named like the package, or else its only one."""
    paths = [p for p in top_level(package) if p.suffix == ".py" or (p / "__init__.py").exists()]
    stems = (path.stem for path in paths if path.stem.isidentifier())
    names = [stem for stem in stems if not stem.startswith(("_", "test"))]
    namesakes = [name for name in names if canonical(name) == canonical(package.name)]
    return namesakes or (names if len(names) == 1 else [])


def _check_gpu_code(context: BuildContext, from_module: Packages, wheels: list[Path]) -> None:
    plan, gaps = context.plan, []
    context.announce(f"looking for code that runs on {', '.join(plan.gpus)}")
    for files in _gpu_users(context, from_module, wheels):
        gaps += missing_code(files, plan.gpus, plan.cuda)
    if gaps:
        raise AgentError("\n".join(gaps))


def _gpu_users(
    context: BuildContext, from_module: Packages, wheels: list[Path]
) -> Iterator[list[Path]]:
    """The files of each package that must serve every GPU by itself."""
    yield list(context.prefix.glob("lib/libtorch_*.so"))
    yield from ([context.site_packages / name] for name in _FRAMEWORK_FILES)
    yield from map(top_level, from_module.values())
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            files = [context.site_packages / name for name in archive.namelist()]
        yield [file for file in files if file.is_file()]
