"""Building and activating envs, beside conda, on one lab: python benchmarks/envs.py [ROUNDS]"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = "/shared/gpuprov"
ARCHS = ("haswell", "skylake", "rome")
ENV = """
channels: [conda-forge]
dependencies: [python=3.11, pip, dill, h5py, pyyaml, scikit-image, scikit-learn, tqdm, zarr]
"""
SITE = f"""
schema: 1
name: bench
root: {ROOT}
scheduler: {{partition: gpu}}
login: {{nodes: head}}
compute:
  haswell: {{nodes: haswell, cpu: haswell, gpu: {{model: V100}}}}
  skylake: {{nodes: skylake, cpu: skylake_avx512, gpu: {{model: V100}}}}
  rome: {{nodes: rome, cpu: zen2, gpu: {{model: A100}}}}
envs: {{ml: {{file: env.yaml, imports: [numpy], checks: ["true %d"]}}}}
"""
INVENTORY = "from gpuprov.inventory import groups\nglobals().update(groups('site.yaml'))\n"
DEPLOY = str(Path(__file__).resolve().parents[1] / "deploys" / "gpu_env.py")


def run(*command: str, stdin: str = "") -> str:
    done = subprocess.run(command, input=stdin, text=True, capture_output=True, check=False)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return done.stdout


def on_node(script: str) -> str:
    return run("ssh", "rome", "bash -e", stdin=script)


def deploy(round_number: int) -> float:
    """A new check makes every architecture's env out of date."""
    Path("site.yaml").write_text(SITE % round_number)
    began = time.monotonic()
    run("pyinfra", "-y", "inventory.py", DEPLOY)
    return time.monotonic() - began


def conda_env_create(side_by_side: bool, names: tuple[str, ...] = ARCHS) -> float:
    on_node("rm -rf /shared/peer")
    create = f"{ROOT}/conda/bin/conda env create -q -f /shared/env.yaml -p /shared/peer/"
    separator = " &\n" if side_by_side else "\n"
    began = time.monotonic()
    on_node("".join(create + name + separator for name in names) + "wait")
    seconds = time.monotonic() - began
    on_node("\n".join(f"/shared/peer/{name}/bin/python -c 'import numpy'" for name in names))
    return seconds


def activation_ms(command: str, times: int) -> float:
    loop = f"for _ in $(seq {times}); do ({command}); done"
    script = f". {ROOT}/conda/etc/profile.d/conda.sh; a=$(date +%s%N); {loop}; b=$(date +%s%N)"
    return int(on_node(f"{script}; echo $((b - a))")) / times / 1e6


def mebibytes(folders: str) -> int:
    """Hard-linked files count once."""
    return int(on_node(f"du -cm {folders} | tail -n 1").split()[0])


def measure(rounds: int) -> None:
    on_node(f"cat >/shared/env.yaml <<END{ENV}END")
    deploy(0)
    conda_env_create(False, ARCHS[:1])
    samples = [
        (deploy(number + 1), conda_env_create(False), conda_env_create(True))
        for number in range(rounds)
    ]
    ours, in_turn, at_once = map(statistics.median, zip(*samples, strict=True))
    print(f"three architectures: {ours:.1f} s")
    print(f"  three conda env create in turn: {in_turn:.1f} s, {in_turn / ours:.1f} times as long")
    print(f"  the same at once: {at_once:.1f} s, {at_once / ours:.1f} times as long")
    three, one = mebibytes(f"{ROOT}/envs/*/"), mebibytes("/shared/peer/rome")
    print(f"disk: {three} MiB, against one conda env's {one} MiB: {three / one:.2f} times")
    plain = activation_ms(f"source {ROOT}/bin/activate_gpu_env", 200)
    conda = activation_ms("conda activate /shared/peer/rome", 10)
    print(f"activation: {plain:.1f} ms, against {conda:.0f} ms: {conda / plain:.0f} times faster")


def main(rounds: str = "3") -> None:
    if "GPUPROV_OVERLAY" in os.environ:
        measure(int(rounds))
        return
    with tempfile.TemporaryDirectory() as folder:
        files = {"site.yaml": SITE % 0, "env.yaml": ENV, "inventory.py": INVENTORY}
        for name, text in files.items():
            Path(folder, name).write_text(text)
        inside = [sys.executable, str(Path(__file__).resolve()), rounds]
        subprocess.run(
            ["gpuprov", "lab", "run", "site.yaml", "--", *inside], cwd=folder, check=True
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
