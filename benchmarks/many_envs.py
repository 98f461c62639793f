"""How `validate`, `check`, `guide` and `drift` grow with the number of envs.

    python -m benchmarks.many_envs

One env is really locked and built, on this machine. The others are copies of its lock and of its
generation's records, which is all that these commands read.
"""

import compileall
import os
import shutil
import sys
import tempfile
from pathlib import Path

import yaml

from benchmarks.fleet.jobs import CHECKOUT, Job, Output, in_turn

SIZES = (100, 1000)
ROUNDS = 3
BIN = Path(sys.executable).parent


def deploy(folder: Path, count: int) -> None:
    site = {"schema": 1, "name": "many", "root": "root", "compute": {"here": {"nodes": "@local"}}}
    site["envs"] = {f"e{index}": {"file": f"e{index}.yml"} for index in range(count)}
    (folder / "site.yaml").write_text(yaml.safe_dump(site))
    inventory = folder / "inventory.py"
    groups = f"groups({str(folder / 'site.yaml')!r})"
    inventory.write_text(f"from gpuprov.inventory import groups\nglobals().update({groups})\n")
    Job([BIN / "pyinfra", "-y", inventory, CHECKOUT / "deploys/gpu_env.py"], lambda _: True).run()


def copy_first_env(folder: Path, name: str) -> None:
    shutil.copy(folder / "e0.yml", folder / f"{name}.yml")
    for file in list(folder.glob("locks/e0_*")):
        shutil.copy(file, file.with_name(file.name.replace("e0", name, 1)))
    first, copy = (folder / f"root/generations/{each}_here/1" for each in ("e0", name))
    shutil.copytree(first / ".gpuprov", copy / ".gpuprov")
    (copy / "bin").mkdir()
    (copy / "bin/python").symlink_to(first / "bin/python")
    activate = copy / ".gpuprov/activate.sh"
    activate.chmod(0o644)
    activate.write_text(activate.read_text().replace("e0_here", f"{name}_here"))
    os.utime(copy / ".gpuprov/generation.json")  # What is newer counts as edited.
    (folder / f"root/envs/{name}_here").symlink_to(f"../generations/{name}_here/1")


def commands(folder: Path, count: int) -> dict[str, Job]:
    def names_every_env(output: Output) -> bool:
        return all(f"e{index}" in output.stdout for index in range(count))

    words = {"validate": [], "check": [], "guide": [], "drift": ["--json"]}
    return {
        name: Job([BIN / "gpuprov", name, folder, *options], names_every_env)
        for name, options in words.items()
    }


def main() -> None:
    compileall.compile_dir(CHECKOUT / "src", quiet=1)
    seconds = {}
    with tempfile.TemporaryDirectory() as temporary:
        folder, made = Path(temporary), 1
        (folder / "e0.yml").write_text("dependencies: [python=3.12, numpy]\n")
        deploy(folder, made)
        for size in SIZES:
            for index in range(made, made := size):
                copy_first_env(folder, f"e{index}")
            deploy(folder, size)
            for name, cost in in_turn(commands(folder, size), ROUNDS).items():
                seconds.setdefault(name, []).append(cost.cpu)
    print("| CPU seconds |", *(f"{size} envs |" for size in SIZES), "Last / the one before |")
    print("| --- " * (len(SIZES) + 2) + "|")
    for name, row in seconds.items():
        print(f"| `{name}` |", *(f"{each:.1f} |" for each in row), f"{row[-1] / row[-2]:.1f} |")


if __name__ == "__main__":
    main()
