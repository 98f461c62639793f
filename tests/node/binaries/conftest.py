import subprocess
from functools import cache

import pytest

KERNEL = "__global__ void twice(float *x) { x[threadIdx.x] *= 2; }\n"


@pytest.fixture(scope="session")
def cuda_build(nvcc, tmp_path_factory):
    """Compile a kernel with these options. Each set is built once."""

    @cache
    def build(options, name="kernel.so"):
        folder = tmp_path_factory.mktemp("nvcc")
        (folder / "kernel.cu").write_text(KERNEL)
        command = [nvcc, "-Xcompiler=-fPIC", *options.split(), "kernel.cu", "-o", name]
        subprocess.run(command, cwd=folder, check=True)
        return folder / name

    return build
