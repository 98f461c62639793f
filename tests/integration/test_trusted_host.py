"""A deploy from a pip index whose certificate nobody vouches for."""

import shutil

import pytest

from tests.integration.building import ONE_ARCH, deployed, output_in_env, refused
from tests.packages import make_index, make_wheel

pytestmark = pytest.mark.slow


def test_its_wheels_are_installed_if_they_are_those_of_the_lock(make_lab, serve, tmp_path):
    wheel = make_wheel(tmp_path, "private", "1", files={"private/made.py": f"# {tmp_path}"})
    make_index(wheel)
    pip = f"-i {serve(tmp_path, self_signed=True)}, --trusted-host 127.0.0.1, private"
    files = {"env.yaml": f"dependencies: [python=3.11, pip: [{pip}]]"}
    lab = make_lab(ONE_ARCH + "envs: {main: {file: env.yaml}}", files=files, warm=True)
    cache = {"GPUPROV_CACHE": str(tmp_path / "cache")}
    assert lab.gpuprov("lock", lab.site_file, env=cache).returncode == 0
    shutil.rmtree(tmp_path / "cache/files")  # as on another admin's machine

    locked = wheel.read_bytes()
    make_index(make_wheel(tmp_path, "private", "1", files={"private/made.py": "# swapped"}))
    assert "It was not used" in refused(lab, env=cache)
    wheel.write_bytes(locked)
    make_index(wheel)
    assert "could not download" not in deployed(lab, env=cache)
    output_in_env(lab.host("gpu1"), "python -c 'import private.made'")
