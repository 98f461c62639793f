import json
import subprocess

import pytest
from click.testing import CliRunner

from gpuprov.cli import main


def inspect(*arguments):
    return CliRunner().invoke(main, ["inspect", *map(str, arguments)], catch_exceptions=False)


def test_a_library_as_text_and_as_json(nvcc, tmp_path):
    (tmp_path / "k.cu").write_text("__global__ void k(int *x) { *x = 1; }")
    command = [nvcc, "-shared", "-Xcompiler=-fPIC", "-arch=sm_80", "k.cu", "-o", "k.so"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert "k.so\n  built for  sm_80 compute_80, in 1 unit\n" in inspect(tmp_path).stdout
    found = json.loads(inspect(tmp_path / "k.so", "--json").stdout)
    assert found["cuda"] == {"cubin": ["sm_80"], "ptx": ["compute_80"]}
    assert (found["schema"], found["rocm"], found["glibc"][:2]) == (1, {"targets": []}, "2.")


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("absent.so", None, "No such file"),
        ("notes.txt", b"text", "not a 64-bit ELF file"),
        ("half.whl", b"PK", "no readable wheel"),
        ("half.so", b"\x7fELF\x02\x01", "cut short"),
    ],
)
def test_bad_input(tmp_path, name, content, said):
    if content:
        (tmp_path / name).write_bytes(content)
    done = inspect(tmp_path / name, "--json")
    assert (done.exit_code, done.stdout) == (2, "")
    assert said in done.stderr


def test_a_binary_that_was_not_read_is_not_green(tmp_path):
    (tmp_path / "half.so").write_bytes(b"\x7fELF\x02\x01")
    done = inspect(tmp_path)
    assert done.exit_code == 3
    assert "half.so was not read" in done.stdout
