"""`gpuprov check FILE`, with no site."""

import json
import os
import subprocess
import sys

import pytest

from tests.elf import extension
from tests.packages import make_channel, make_wheel

V100, A100 = (("--gpu", gpu, "--driver", "550.54.15") for gpu in ("V100", "A100"))


@pytest.fixture
def check(tmp_path):
    def run(*arguments):
        command = [sys.executable, "-c", "from gpuprov.cli import main; main()", "check"]
        env = os.environ | {"GPUPROV_CACHE": str(tmp_path / "cache")}
        options = {"cwd": tmp_path, "env": env, "capture_output": True, "text": True}
        done = subprocess.run([*command, *arguments], **options)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run


@pytest.fixture
def manifest(tmp_path):
    make_channel(tmp_path / "channel", {"python 3.11.9 0": ([], {}), "pip 25 0": (["python"], {})})
    for version, gpu in {"1.1": "sm_70 sm_80", "1.2": "sm_80"}.items():
        files = {"kernels/_C.so": extension(gpu=gpu)}
        make_wheel(tmp_path / "index/kernels", "kernels", version, files=files)
    links = (f'<a href="{path.name}">x</a>' for path in (tmp_path / "index/kernels").iterdir())
    (tmp_path / "index/kernels/index.html").write_text("".join(links))
    (path := tmp_path / "project" / "pixi.toml").parent.mkdir()
    path.write_text(
        f'[workspace]\nchannels = ["file://{tmp_path}/channel"]\n[pypi-dependencies]\n'
        f'kernels = "*"\n[pypi-options]\nindex-url = "file://{tmp_path}/index"\n'
    )
    return path


def test_it_judges_what_the_projects_tool_would_install_and_writes_nothing(check, manifest):
    works, fails = check(manifest, *A100), check(manifest, *V100, "--json")
    assert works.returncode == 0
    assert "pixi.toml on A100: works. kernels 1.2 has code for sm_80." in works.stdout
    assert "examined 3 locked packages" in works.stdout
    [row] = json.loads(fails.stdout)["results"]
    assert (fails.returncode, row["class"], row["verdict"]) == (1, "V100", "fails")
    assert "Use kernels==1.1." in row["fix"]
    assert list(manifest.parent.iterdir()) == [manifest]


def test_without_a_gpu_named_it_reads_this_machine(check, manifest):
    done = check(manifest)
    assert f"glibc {os.confstr('CS_GNU_LIBC_VERSION').split()[1]}" in done.stderr
    assert "pixi.toml on this machine: " in done.stdout


def test_what_cannot_be_installed_fails_and_what_cannot_be_asked_is_unknown(check, manifest):
    text = manifest.read_text()
    manifest.write_text(text.replace('"*"', '">2"'))
    assert "fails. It cannot be installed." in check(manifest, *A100).stdout
    manifest.write_text(text.replace("/channel", "/gone"))
    assert check(manifest, *A100).returncode == 3


def test_a_pin_that_the_tables_rule_out_needs_no_download(check, tmp_path):
    (tmp_path / "requirements.txt").write_text("torch==2.7.1\nnumpy\n")
    done = check("requirements.txt", "--gpu", "B200", "--driver", "580.65.06")
    assert "no code for sm_100. Use torch==2.7.1+cu128." in done.stdout
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["requirements.txt", "--gpu", "A100"], "--gpu needs --driver"),
        (["requirements.txt", "--gpu", "A101"], 'no GPU is known as "A101"'),
        (["requirements.txt", *A100, "--python", "three"], "not a Python version"),
        (["setup.py", *A100], "Reading it would run it"),
    ],
)
def test_bad_arguments(check, tmp_path, arguments, said):
    (tmp_path / arguments[0]).write_text("numpy\n")
    done = check(*arguments)
    assert (done.returncode, said in done.stderr) == (2, True), done.stderr
