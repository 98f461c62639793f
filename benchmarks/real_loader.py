"""The link on paper beside the real loader, on envs that are installed here.

python -m benchmarks.real_loader [NAME...]. It needs micromamba, and about 25 GB for a while.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import yaml
from uv import find_uv_bin

from gpuprov.envs.locking import request_for, valid_lock
from gpuprov.resources.envs.planning import Planner
from gpuprov.site import load_site

GPUPROV = Path(sys.executable).with_name("gpuprov")
CACHE = Path(__file__).parents[1] / ".cache" / "verdicts"
PRELUDE = """
import ctypes, glob, site, subprocess, sys
def load(pattern, mode=0):
    [path] = glob.glob(f"{site.getsitepackages()[0]}/{pattern}")
    ctypes.CDLL(path, mode)
"""
ORT = """import onnxruntime
load("onnxruntime/capi/*_shared.so", ctypes.RTLD_GLOBAL)
for line in subprocess.getoutput(f"ldd {onnxruntime.__path__[0]}/capi/*_cuda.so").splitlines():
    if "not found" in line:
        ctypes.CDLL(line.split()[0])  # there only if something has loaded it
"""
OPENMM = """import openmm
for failure in openmm.Platform.getPluginLoadFailures():
    assert "libOpenMMCUDA" not in failure.split(":")[0], failure
"""
TORCH = "torch==2.8.0 numpy"


@dataclass(frozen=True)
class Env:
    pip: str
    code: str
    conda: str = ""
    older_toolkit: bool = False
    """CUDA 12.3's nvJitLink is on LD_LIBRARY_PATH, as its module would put it."""


ENVS = {
    "torchvision": Env(f"{TORCH} torchvision==0.23.0", "import torch; load('torchvision/_C.so')"),
    "xformers": Env(f"{TORCH} xformers==0.0.32.post2", "import torch; load('xformers/_C.so')"),
    "onnxruntime-torch": Env(f"{TORCH} onnxruntime-gpu==1.23.2", f"import torch\n{ORT}"),
    "torch-2.8-module": Env(TORCH, "import torch", older_toolkit=True),
    "bitsandbytes": Env(
        "torch==2.5.1 bitsandbytes==0.45.5", "import torch; load('bitsandbytes/*_cuda124.so')"
    ),
    "scientific": Env("numba scipy pandas pyarrow h5py", "import numba, scipy.stats, pandas, h5py"),
    "tensorflow": Env("tensorflow[and-cuda]==2.20.0", "import tensorflow"),
    "openmm": Env("", OPENMM, conda="openmm"),
    "gromacs": Env("", "subprocess.run([sys.prefix + '/bin/gmx', '-h'], check=True)", "gromacs"),
    "torchaudio-cuda-13": Env(f"{TORCH} torchaudio==2.11.0", "import torchaudio"),
    "autoawq-too-old": Env("torch==2.3.0 numpy<2 autoawq-kernels==0.0.6", "import torch, awq_ext"),
    "bitsandbytes-newer-cpu-part": Env(
        "torch==2.5.1 bitsandbytes==0.45.3", "import torch; load('bitsandbytes/*_cuda124.so')"
    ),
    "onnxruntime-cuda-11": Env(
        "torch==2.8.0 numpy<2 onnxruntime-gpu==1.17.0", f"import torch\n{ORT}"
    ),
    "onnxruntime-alone": Env("onnxruntime-gpu==1.23.2", ORT),
    "torch-2.5-module": Env("torch==2.5.1", "import torch", older_toolkit=True),
    "no-ffmpeg": Env("torch==2.8.0 torchcodec==0.7.0", "import torchcodec.decoders"),
    "autoawq-new-torch": Env(f"{TORCH} autoawq-kernels==0.0.9", "import torch, awq_ext"),
    "h5py-numpy-2": Env("h5py==3.8.0 numpy==2.0.2", "import h5py"),
    "numpy-2": Env("pandas==2.0.3 numpy==2.0.2", "import pandas"),
    "openmm-mixed": Env("openmm==8.3.1 openmm-cuda-12==8.6.1 nvidia-cufft-cu12", OPENMM),
    "cupy-alone": Env("cupy-cuda12x==13.6.0", "from cupy_backends.cuda.libs import cublas"),
}


def on_paper(folder: Path, env: Env) -> dict[str, str]:
    """Compatibility is waived, so that `lock` holds nothing back. `check` ignores the waiver."""
    node = {"cpu": "x86_64_v3", "glibc": "2.36", "driver": "620", "gpu": {"model": "A100"}}
    site = {
        "schema": 1,
        "name": "loader",
        "root": "/shared",
        "cache": str(CACHE),
        "compute": {"node": {"nodes": "gpu1", **node}},
        "profiles": {"site": {"modules": ["CUDA/12.3.0"] if env.older_toolkit else []}},
        "envs": {"env": {"file": "env.yaml", "profile": "site"}},
        "waive": {"compatibility": "broken envs are wanted"},
    }
    packages = ["python=3.11", *env.conda.split(), {"pip": env.pip.split()}]
    (folder / "site.yaml").write_text(yaml.dump(site))
    (folder / "env.yaml").write_text(yaml.dump({"dependencies": packages}))
    subprocess.run([GPUPROV, "lock", folder], capture_output=True, check=True)
    done = subprocess.run([GPUPROV, "check", "--json", folder], capture_output=True)
    return json.loads(done.stdout)["results"][0]


def for_real(folder: Path, work: Path, env: Env) -> str:
    """The last line of the error, or nothing."""
    request = request_for(load_site(folder / "site.yaml"), "env", "node")
    files = list(map(request.downloads.local_copy, Planner(request, valid_lock(request)).artifacts))
    wheels = [file for file in files if file.suffix == ".whl"]
    listing = ["@EXPLICIT", *(file.as_uri() for file in files if file not in wheels)]
    (folder / "conda.txt").write_text("\n".join(listing))
    create = ["micromamba", "create", "-qy", "--no-rc", "--offline", "-r", work / "mamba"]
    subprocess.run([*create, "-p", folder / "env", "-f", folder / "conda.txt"], check=True)
    python = folder / "env/bin/python"
    install = [find_uv_bin(), "pip", "install", "-q", "--no-deps", f"--cache-dir={work}/uv"]
    if wheels:
        subprocess.run([*install, f"--python={python}", *wheels], check=True)
    path = [str(work / "driver")]
    if env.older_toolkit:
        target = f"--target={work}/toolkit"
        subprocess.run(
            [*install, "--system-certs", target, "nvidia-nvjitlink-cu12==12.3.101"], check=True
        )
        path.append(f"{work}/toolkit/nvidia/nvjitlink/lib")
    variables = {"PATH": os.defpath, "HOME": str(work), "LD_LIBRARY_PATH": ":".join(path)}
    command = [python, "-c", PRELUDE + env.code]
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    return done.stderr.strip().splitlines()[-1][:300] if done.returncode else ""


def install_driver_stub(work: Path) -> None:
    """NVIDIA's own stub stands in for the driver's library."""
    create = ["micromamba", "create", "-qy", "--no-rc", "-r", work / "mamba", "-p", work / "stub"]
    subprocess.run([*create, "-c", "conda-forge", "cuda-driver-dev_linux-64"], check=True)
    (work / "driver").mkdir()
    shutil.copy(next(work.glob("stub/**/stubs/libcuda.so")), work / "driver/libcuda.so.1")


def main() -> None:
    with tempfile.TemporaryDirectory() as work:
        install_driver_stub(Path(work))
        for name in sys.argv[1:] or ENVS:
            with tempfile.TemporaryDirectory(dir=work) as folder:
                paper = on_paper(Path(folder), ENVS[name])
                error = for_real(Path(folder), Path(work), ENVS[name])
            agrees = paper["verdict"] == ("fails" if error else "works")
            outcome = "undecided" if paper["verdict"] == "unknown" else "DIFFERS"
            print(f"{name}: {'agrees' if agrees else outcome}")
            print(
                f"  paper: {paper['verdict']}. {paper['reason']}\n  real: {error or 'loads'}",
                flush=True,
            )


if __name__ == "__main__":
    main()
