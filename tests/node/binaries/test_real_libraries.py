import json
import re
import subprocess
import sys
import zipfile
from collections import Counter

import pytest

from gpuprov.hardware.lookup import SHIPPED
from gpuprov.node.binaries import inspect_path, missing_code
from gpuprov.node.compute.hip_probe import SOURCE
from tests.toolchains import conda_prefix, wheel

pytestmark = pytest.mark.slow

LIBRARY = "torch/lib/libtorch_cuda.so"


@pytest.fixture(scope="module")
def torch_wheel():
    return wheel("torch==2.14.1")


@pytest.fixture(scope="module")
def unpacked(torch_wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("torch")
    with zipfile.ZipFile(torch_wheel) as archive:
        archive.extractall(folder, [name for name in archive.namelist() if ".so" in name])
    return folder


def test_pytorch_agrees_with_its_own_list_and_the_table(torch_wheel, unpacked):
    # The string that torch.cuda.get_arch_list() splits.
    binding = (unpacked / "torch/lib/libtorch_python.so").read_bytes()
    own = re.search(rb"\0(sm_\d+( (sm|compute)_\d+)+)\0", binding)[1].decode().split()
    assert inspect_path(torch_wheel).code[LIBRARY].main_targets == own
    [row] = [
        row
        for row in SHIPPED.published("torch", "linux-64")
        if row.series == "2.14" and row.runtime.version == "13.0"
    ]
    assert list(row.targets) == own


def test_pytorch_s_unit_counts_agree_with_cuobjdump(unpacked, cuobjdump):
    text = subprocess.check_output([cuobjdump, unpacked / LIBRARY], text=True)
    dumped = Counter(re.findall(r"Fatbin elf code:\n=+\narch = (\w+)", text))
    assert inspect_path(unpacked).code[LIBRARY].counts == dumped


def test_pytorch_passes_on_its_own_gpus_alone(unpacked):
    assert missing_code([unpacked], ["sm_75", "sm_86", "sm_89", "sm_90", "sm_103", "sm_121"]) == []
    [sentence] = missing_code([unpacked], ["sm_70"], "13.0")
    assert "libtorch_cuda.so has no code for sm_70" in sentence


def test_debian_s_rocrand(tmp_path):
    subprocess.run(["apt-get", "download", "librocrand1"], cwd=tmp_path, check=True)
    subprocess.run(["dpkg", "-x", next(tmp_path.glob("*.deb")), tmp_path / "tree"], check=True)
    content = next(tmp_path.rglob("librocrand.so.1")).read_bytes()
    named = {name.decode() for name in re.findall(rb"amdhsa--(gfx[0-9a-f]+)", content)}
    command = [sys.executable, "-c", "from gpuprov.cli import main; main()", "inspect", "--json"]
    found = json.loads(subprocess.check_output([*command, tmp_path / "tree"]))
    assert {"gfx908", "gfx90a"} <= set(found["rocm"]["targets"]) == named


@pytest.mark.parametrize("options", [[], ["--offload-compress"]])
def test_clang_builds_the_hip_probe_s_kernel(tmp_path, options):
    clang = conda_prefix("clang 22.*", "clang-tools 22.*", "lld 22.*") / "bin" / "clang"
    # Without HIP's headers, the host's side of a launch must be declared.
    launch = b'struct dim3 { unsigned x, y, z; }; extern "C" int hipLaunchKernel('
    launch += b"const void *, dim3, dim3, void **, unsigned long, void *);"
    (tmp_path / "kernel.hip").write_bytes(launch + SOURCE)
    command = [clang, "-c", "-nogpuinc", "-nogpulib", "--no-offload-new-driver", *options]
    targets = "--offload-arch=gfx908,gfx90a:xnack-,gfx11-generic"
    subprocess.run([*command, targets, "kernel.hip"], cwd=tmp_path, check=True)
    assert (b"CCOB" in (tmp_path / "kernel.o").read_bytes()) == bool(options)
    found = inspect_path(tmp_path / "kernel.o").to_json()
    assert found["rocm"]["targets"] == ["gfx908", "gfx90a", "gfx11-generic"]
