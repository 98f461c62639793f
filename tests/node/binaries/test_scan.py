import os
import platform
import re
import shutil
import subprocess
import sys
import zipfile

import pytest

from gpuprov import node
from gpuprov.node.binaries import Inspection, inspect_path

SOURCE = "#include <filesystem>\nbool has(const char *p) { return std::filesystem::exists(p); }\n"


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("cxx") / "libhas.so"
    level = ["-Wl,-z,x86-64-v3"] if platform.machine() == "x86_64" else []
    command = ["g++", "-std=c++17", "-shared", "-fPIC", *level, "-xc++", "-", "-o", path]
    subprocess.run(command, input=SOURCE.encode(), check=True)
    return path


@pytest.mark.parametrize("need", ["glibc", "glibcxx", "cxxabi"])
def test_symbol_versions_agree_with_readelf(library, need):
    listing = subprocess.check_output(["readelf", "--version-info", library], text=True)
    versions = re.findall(rf"Name: {need.upper()}_([\d.]+)", listing)
    newest = max(versions, key=lambda version: list(map(int, version.split("."))))
    assert getattr(inspect_path(library), need) == newest


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has levels")
def test_declared_cpu_level(library):
    assert inspect_path(library).cpu == "x86_64_v3"


def test_a_wheel_is_read_like_its_folder(library, cuda_build, tmp_path):
    tree = tmp_path / "tree"
    (tree / "ops").mkdir(parents=True)
    shutil.copy(library, tree / "ops")
    shutil.copy(cuda_build("-shared -gencode=arch=compute_86,code=sm_86"), tree / "ops")
    (tree / "ops" / "LICENSE").write_text("text")
    with zipfile.ZipFile(tmp_path / "ops.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
        for file in (tree / "ops").iterdir():
            wheel.write(file, file.relative_to(tree))
    found = inspect_path(tmp_path / "ops.whl")
    assert found == inspect_path(tree)
    assert (found.binaries, list(found.code)) == (2, ["ops/kernel.so"])


def test_links_count_once_and_odd_files_are_passed_over(library, tmp_path):
    (tmp_path / "liba.so").symlink_to(library)
    (tmp_path / "liba.so.1").symlink_to(library)
    (tmp_path / "gone.so").symlink_to("nowhere")
    (tmp_path / "up").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "short.so").write_bytes(library.read_bytes()[:5000])
    found = inspect_path(tmp_path)
    assert (found.binaries, list(found.unread)) == (1, ["short.so"])


@pytest.mark.parametrize("data", [{"schema": 2}, {"schema": 1}, {"schema": 1, "code": []}])
def test_foreign_json_is_refused(data):
    with pytest.raises(ValueError, match="inspection"):
        Inspection.from_json(data)


def test_runs_apart_from_gpuprov_on_the_standard_library(library, tmp_path):
    shutil.copytree(node.FOLDER / "binaries", tmp_path / "binaries")
    code = f"import binaries; print(binaries.inspect_path({str(library)!r}).binaries)"
    assert subprocess.check_output([sys.executable, "-S", "-c", code], cwd=tmp_path) == b"1\n"
