"""A job's script, run by bash on a site with no env."""

import os
import subprocess

import pytest

from gpuprov.node.commands.job import Job
from gpuprov.node.commands.request import parse
from gpuprov.node.commands.script import read_script
from gpuprov.node.commands.settings import Settings
from gpuprov.site.commands import Jobs


@pytest.fixture
def script(tmp_path, monkeypatch):
    monkeypatch.delenv("CLUSTER_GPU_ENV", raising=False)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    jobs = Jobs(gpus=0).model_dump()
    settings = Settings(str(tmp_path), None, None, {}, "", str(tmp_path), False, {}, jobs, {})
    return lambda *command: Job(settings, parse(command), read_script(command)).text([])


def log_of(text):
    return subprocess.run(["bash", "-c", text], capture_output=True, check=True).stdout.decode()


def test_no_argument_becomes_a_directive(script):
    arguments = ["it's\n#PBS -q other\r\n#BSUB -n 9\n", "\n", ""]
    text = script("printf", "<%s>", *arguments)
    assert [line for line in text.split("\n") if line.startswith("#")] == ["#!/bin/bash"]
    assert "\r\n" not in text
    assert log_of(text).endswith("".join(f"<{argument}>" for argument in arguments))


@pytest.mark.parametrize("label", ["CUDA Version", "CUDA UMD Version"])
def test_the_log_names_the_drivers_cuda(script, tmp_path, label):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '| NVIDIA-SMI    {label}: 13.3  |'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    assert "driver supports 13.3\n" in log_of(script("true"))


def version_py(cuda=None, hip=None, rocm=None):
    """As PyTorch's generate_torch_version.py writes it."""
    values = {"cuda": cuda, "hip": hip, "rocm": rocm}
    head = "from typing import Optional\n\n__all__ = ['__version__', 'cuda', 'hip', 'rocm']\n"
    return head + "".join(f"{name}: Optional[str] = {value!r}\n" for name, value in values.items())


PACKAGES = "env/lib/python3.12/site-packages"
MODULES_TORCH = "env/.gpuprov/module-packages/torch/version.py"
ENVS_TORCH = f"{PACKAGES}/torch/version.py"


@pytest.mark.parametrize(
    ("path", "text", "said"),
    [
        (MODULES_TORCH, version_py("13.0"), "13.0 in the module's torch"),
        (MODULES_TORCH, "cuda = '11.3'\nhip = None\n", "11.3 in the module's torch"),
        (MODULES_TORCH, version_py(hip="6.4.43482-0f2d60242"), "ROCm 6.4 in the module's torch"),
        (MODULES_TORCH, version_py(), "none found in the env"),
        (ENVS_TORCH, version_py("11.8"), "11.8 in the env's torch"),
        (ENVS_TORCH, version_py(hip="7.1.25424", rocm="7.2.0"), "ROCm 7.2 in the env's torch"),
        (ENVS_TORCH.replace("env/", "layer/"), version_py("12.8"), "12.8 in the layer's torch"),
        (f"{PACKAGES}/nvidia_cuda_runtime-13.0.96.dist-info/METADATA", "", "13.0 in the env"),
        (f"{PACKAGES}/nvidia_cuda_runtime_cu12-12.9.79.dist-info/METADATA", "", "12.9 in the env"),
        (f"{PACKAGES}/cuda_toolkit-13.0.2.dist-info/METADATA", "", "13.0 in the env"),
        ("env/conda-meta/cuda-version-12.6-h7480c83_3.json", "", "12.6 in the env"),
    ],
)
def test_the_log_names_the_envs_cuda(script, tmp_path, monkeypatch, path, text, said):
    (tmp_path / path).parent.mkdir(parents=True)
    (tmp_path / path).write_text(text)
    monkeypatch.delenv("EBVERSIONCUDA", raising=False)
    monkeypatch.setenv("GPUPROV_GENERATION", str(tmp_path / "env"))
    monkeypatch.setenv("GPUPROV_LAYER", str(tmp_path / "layer"))
    assert f"CUDA:   {said}, " in log_of(script("true"))
