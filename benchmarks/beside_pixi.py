"""A deploy on this machine, beside pixi: python -m benchmarks.beside_pixi [ROUNDS]

In each round, each tool makes an env from nothing, and then adds one package to it.
"""

import compileall
import json
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.project_tools import PIXI_WORKSPACE
from tests.toolchains import conda_prefix

CHECKOUT = Path(__file__).parents[1]
MEASURE = CHECKOUT / "benchmarks" / "fleet" / "measure.py"
DEPLOY = CHECKOUT / "deploys" / "gpu_env.py"
PYINFRA = Path(sys.executable).with_name("pyinfra")

PYTHON = "3.12"
MODULES = {
    "numpy": "numpy",
    "h5py": "h5py",
    "scikit-image": "skimage",
    "scikit-learn": "sklearn",
    "zarr": "zarr",
}
WORK = {"first deploy": MODULES, "add one package": MODULES | {"tqdm": "tqdm"}}

SITE = """
schema: 1
name: bench
root: root
compute: {local: {nodes: "@local"}}
envs: {ml: {file: env.yaml, imports: [%s]}}
"""
INVENTORY = "from gpuprov.inventory import groups\nglobals().update(groups('site.yaml'))\n"
CHECK = """
import h5py, numpy, skimage.filters, sklearn.cluster, zarr, %s
assert skimage.filters.sobel(numpy.eye(8)).any()
assert len(set(sklearn.cluster.KMeans(2).fit_predict(numpy.eye(4)))) == 2
"""

Modules = dict[str, str]
"""By package."""
Cost = dict[str, float]


@dataclass(frozen=True)
class Run:
    command: list[str | Path]
    variables: dict[str, str]
    prefix: Path


def gpuprov(folder: Path, modules: Modules) -> Run:
    """The deploy imports the modules itself, before it publishes the env."""
    specs = ", ".join([f"python={PYTHON}", *modules])
    (folder / "env.yaml").write_text(f"channels: [conda-forge]\ndependencies: [{specs}]\n")
    (folder / "site.yaml").write_text(SITE % ", ".join(modules.values()))
    (folder / "inventory.py").write_text(INVENTORY)
    return Run([PYINFRA, "-y", "inventory.py", DEPLOY], {}, folder / "root/envs/ml_local")


def pixi(folder: Path, modules: Modules) -> Run:
    """It gets pip too, which gpuprov adds to every env."""
    specs = [f'python = "{PYTHON}.*"', *(f'{name} = "*"' for name in ("pip", *modules))]
    (folder / "pixi.toml").write_text("\n".join([PIXI_WORKSPACE, "[dependencies]", *specs, ""]))
    (folder / "map.json").write_text("{}")
    program, prefix = conda_prefix("pixi") / "bin" / "pixi", folder / ".pixi/envs/default"
    script = f"{program} install && {prefix}/bin/python -c 'import {', '.join(modules.values())}'"
    variables = {"PIXI_CACHE_DIR": f"{folder}/cache", "PIXI_HOME": f"{folder}/home"}
    return Run(["sh", "-c", script], variables, prefix)


def measured(folder: Path, run: Run) -> Cost:
    # PYTHONDONTWRITEBYTECODE, for one, would make each of pixi's imports as slow as its first.
    settings = ("GPUPROV_", "PIXI_", "PYTHON")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(settings)}
    command = [sys.executable, MEASURE, folder / "cost.json", *run.command]
    os.sync()  # so that no run waits for the writes of the one before
    done = subprocess.run(
        command, cwd=folder, env=inherited | run.variables, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return json.loads((folder / "cost.json").read_text())


def checked(prefix: Path, modules: Modules) -> set[str]:
    """The env's packages, once it has computed. -B leaves no bytecode for the next run to use."""
    program = CHECK % ", ".join(modules.values())
    subprocess.run([prefix / "bin" / "python", "-IBc", program], check=True)
    return {record.stem for record in prefix.glob("conda-meta/*.json")}


def one_round(top: Path, number: int) -> dict[tuple[str, str], Cost]:
    tools = (pixi, gpuprov) if number % 2 else (gpuprov, pixi)
    costs = {}
    for work, modules in WORK.items():
        packages = []
        for tool in tools:
            (folder := top / tool.__name__).mkdir(exist_ok=True)
            run = tool(folder, modules)
            cost = costs[work, tool.__name__] = measured(folder, run)
            packages.append(checked(run.prefix, modules))
            print(f"round {number + 1}, {work}, {tool.__name__}: {cost['wall']:.1f} s", flush=True)
        if different := packages[0] ^ packages[1]:
            sys.exit(f"the two envs differ in {', '.join(sorted(different))}")
    return costs


def main(rounds: str = "3") -> None:
    compileall.compile_dir(CHECKOUT / "src", quiet=1)  # as its installation does
    samples = []
    for number in range(int(rounds)):
        with tempfile.TemporaryDirectory() as top:
            samples.append(one_round(Path(top), number))
    print(f"\n{'medians':18}{'gpuprov':>18}{'pixi':>18}{'ratio':>8}")
    for work in WORK:
        for key, unit in (("wall", "s"), ("cpu", "CPU s")):
            ours, theirs = (
                statistics.median(sample[work, tool][key] for sample in samples)
                for tool in ("gpuprov", "pixi")
            )
            cells = "".join(f"{f'{seconds:.1f} {unit}':>18}" for seconds in (ours, theirs))
            print(f"{work:18}{cells}{ours / theirs:8.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
