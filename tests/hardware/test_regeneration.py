"""scripts/tables.py, against an index of tiny wheels."""

import os
import struct
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

from scripts.tables import TABLE, Table
from tests.conftest import CHECKOUT

X86, ARM = "manylinux_2_28_x86_64", "manylinux_2_28_aarch64"
BUILD_INFO = "tensorflow/python/platform/build_info.py"


def fatbin(*capabilities):
    entries = b"".join(struct.pack("<H2xIQ12xI16x", 2, 48, 0, number) for number in capabilities)
    return b"\x50\xed\x55\xba" + struct.pack("<HHQ", 1, 16, len(entries)) + entries


class Index:
    def __init__(self, folder):
        self.folder, self.table = folder / "index", folder / "pypi.toml"
        self.folder.mkdir()
        self.url = self.folder.as_uri()

    def add(self, name, version, platform=X86, files=None, requires=(), python="py3-none"):
        info, tag = f"{name}-{version}.dist-info", f"{python}-{platform}"
        metadata = [f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}", *requires]
        project = self.folder / name
        project.mkdir(exist_ok=True)
        with zipfile.ZipFile(project / f"{name}-{version}-{tag}.whl", "w") as wheel:
            for member, content in (files or {}).items():
                wheel.writestr(member, content)
            wheel.writestr(f"{info}/METADATA", "\nRequires-Dist: ".join(metadata) + "\n")
            wheel.writestr(f"{info}/WHEEL", f"Wheel-Version: 1.0\nTag: {tag}\n")
        links = (f'<a href="{path.name}">{path.name}</a>' for path in project.glob("*.whl"))
        (project / "index.html").write_text("\n".join(links))

    def add_torch(self, version, platform, cuda, library=b""):
        files = {"torch/version.py": f"cuda: Optional[str] = {cuda!r}\n"}
        self.add("torch", version, platform, files | {"torch/lib/libtorch_cuda.so": library})

    def run(self, *arguments):
        ours = {name: value for name, value in os.environ.items() if not name.startswith("UV_")}
        ours |= {"UV_DEFAULT_INDEX": self.url, "UV_NO_CONFIG": "1", "UV_NO_CACHE": "1"}
        command = [sys.executable, CHECKOUT / "scripts/tables.py", "--table", self.table]
        return subprocess.run([*command, *arguments], env=ours, capture_output=True, text=True)

    def read(self, *arguments):
        done = self.run(*arguments)
        assert done.returncode == 0, done.stderr
        return tomllib.loads(self.table.read_text())

    def builds(self, package):
        return [tuple(row.values())[1:] for row in self.read(package)["wheels"]]


@pytest.fixture
def index(tmp_path):
    return Index(tmp_path)


def test_the_shipped_file_is_as_the_script_writes_it():
    assert str(Table.parse(TABLE.read_text())) == TABLE.read_text()


@pytest.mark.slow
def test_torch_is_read_from_the_newest_release_of_each_series(index):
    index.add_torch("2.10.0", X86, "12.8")
    index.add_torch("2.11.0", X86, "12.9", fatbin(70))
    index.add_torch("2.11.1", X86, "13.0", fatbin(75, 120))
    index.add_torch("2.12.0", X86, "13.0", fatbin(75, 120) * 3 + fatbin(89))
    index.add_torch("2.13.0rc1", X86, "13.2", fatbin(80))
    index.add_torch("2.10.0", ARM, None)
    index.add_torch("2.11.1", ARM, "13.0", fatbin(90))
    assert index.builds("torch") == [
        ("linux-64", "2.10", "12.8"),
        ("linux-64", "2.11 2.12", "13.0", "sm_75 sm_120"),
        ("linux-aarch64", "2.10"),
        ("linux-aarch64", "2.11", "13.0", "sm_90"),
    ]


@pytest.mark.slow
def test_tensorflow_is_read_in_each_of_its_forms(index):
    old = "build_info = {'cuda_version': '11.0', 'is_cuda_build': True}"
    new = "build_info = collections.OrderedDict([('is_cuda_build', {})])".format
    header = "tensorflow/include/third_party/gpus/cuda/cuda_config.h"
    files = {BUILD_INFO: new(True), header: '#define TF_CUDA_VERSION "12.5.1"'}
    aws = ['tensorflow-cpu-aws==2.12.0; platform_machine == "aarch64"']
    index.add("tensorflow", "2.12.0", X86, {BUILD_INFO: old}, aws)
    index.add("tensorflow", "2.22.0", X86, files | {"tensorflow/libtensorflow_cc.so.2": fatbin(60)})
    index.add("tensorflow", "2.12.0", ARM, requires=aws)
    index.add("tensorflow", "2.22.0", ARM, {BUILD_INFO: new(False)})
    assert index.builds("tensorflow") == [
        ("linux-64", "2.12", "11.0"),
        ("linux-64", "2.22", "12.5", "sm_60"),
        ("linux-aarch64", "2.12 2.22"),
    ]


def test_only_exact_pins_that_hold_on_linux_count(index, serve):
    index.url = serve(index.folder)
    index.add("vllm", "0.2", requires=["torch (==2.0.1)"], python="cp38-cp38")
    index.add("vllm", "0.3", requires=["torchvision==0.1", "torch==2.1.2"])
    index.add("vllm", "0.3.post1", requires=['torch==9; sys_platform == "darwin"', "torch==2.1.2"])
    index.add("vllm", "0.4", requires=["torch>=2.1", 'torch==2.2.0; extra == "test"'])
    index.add("vllm", "0.5", requires=["torch==2.3.*"])
    pins = {"2.0.1": "0.2", "2.1.2": "0.3 0.3.post1", "none": "0.4 0.5"}
    assert index.read("vllm")["torch_pins"] == {"vllm": pins}


@pytest.mark.slow
def test_known_releases_are_read_only_on_request(index):
    index.add("vllm", "0.2", requires=["torch==2.0.1"])
    index.read("vllm")
    index.add("vllm", "0.2", requires=["torch>=2"])
    index.add("vllm", "0.3", requires=["torch==2.1.2"])
    assert index.read("vllm")["torch_pins"]["vllm"] == {"2.0.1": "0.2", "2.1.2": "0.3"}
    assert index.read("vllm", "--again")["torch_pins"]["vllm"] == {"none": "0.2", "2.1.2": "0.3"}


def test_little_of_a_wheel_is_fetched_for_its_metadata(index, tmp_path):
    index.add("vllm", "0.2", files={"large": bytes(4_000_000)}, requires=["torch==2.0.1"])
    log = tmp_path / "ranges"
    command = [sys.executable, Path(__file__).with_name("range_server.py"), index.folder, log]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            index.url = server.stdout.readline().strip()
            assert index.read("vllm")["torch_pins"]["vllm"] == {"2.0.1": "0.2"}
        finally:
            server.kill()
    assert sum(map(int, log.read_text().split())) < 1_000_000


def test_an_unreadable_wheel_adds_no_row_and_loses_none(index):
    index.add_torch("2.12.0", X86, "13.0", fatbin(75))
    index.add_torch("2.11.0", X86, "13.0", b"no code")
    done = index.run("torch")
    assert (done.returncode, done.stdout.splitlines()[-1]) == (1, "torch 2.11.0 for linux-64")
    assert done.stderr == "error: No GPU code was found in torch/lib/libtorch_cuda.so.\n"
    assert [row["versions"] for row in tomllib.loads(index.table.read_text())["wheels"]] == ["2.12"]


def test_an_index_without_the_package_is_not_taken_for_no_news(index):
    done = index.run("vllm")
    assert done.returncode == 1
    assert "The index has no wheel of vllm" in done.stderr
