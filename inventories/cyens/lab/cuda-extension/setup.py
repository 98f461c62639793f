"""The lab's stand-in for a CUDA extension: nvcc compiles the module that STAND_IN names."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

MODULE = os.environ["STAND_IN"]

# Like MinkowskiEngine's, this script takes options of its own.
options = dict(a.partition("=")[::2] for a in sys.argv if a.startswith(("--blas", "--force_cuda")))
sys.argv[:] = [argument for argument in sys.argv if argument.partition("=")[0] not in options]


class Nvcc(build_ext):
    def build_extension(self, extension: Extension) -> None:
        library = Path(self.get_ext_fullpath(MODULE))
        library.parent.mkdir(parents=True, exist_ok=True)
        command = ["nvcc", "-shared", "-Xcompiler=-fPIC", *extension.sources, f"-o={library}"]
        command += [f'-DMODULE="{MODULE}"', f"-DINIT=PyInit_{MODULE.rpartition('.')[2]}"]
        command += [f"-I{sysconfig.get_path('include')}", f"-I{sys.prefix}/include"]
        for gpu in os.environ["TORCH_CUDA_ARCH_LIST"].replace(".", "").split(";"):
            command.append(f"-gencode=arch=compute_{gpu},code=sm_{gpu}")
        if "--blas" in options:
            command += [f"-I{options['--blas_include_dirs']}", "--pre-include=cblas.h"]
        subprocess.run(command, check=True)


setup(
    name=MODULE.partition(".")[0],
    version="0",
    ext_modules=[Extension(MODULE, ["extension.cu"])],
    cmdclass={"build_ext": Nvcc},
)
