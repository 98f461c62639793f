"""What a deploy shows of its downloads and its builds."""

import os
import re

import pytest

from tests.integration.building import ONE_ARCH, deployed, generation, write_site
from tests.integration.warm_root import ROOT
from tests.packages import make_channel, make_wheel
from tests.terminals import left_on_the_screen, shown_on_a_terminal, without_colour

pytestmark = pytest.mark.slow

# Unless compatibility is waived, the controller downloads the packages to read them.
ON_THE_NODE, ON_THE_CONTROLLER = "downloading on the node", r"ml_rome: downloading \d+ files"
WAIVERS = {ON_THE_NODE: "{compatibility: test}", ON_THE_CONTROLLER: "{}"}
PHASE = "the check `sleep 8`"


@pytest.fixture(scope="module")
def lab(make_module_lab):
    return make_module_lab(ONE_ARCH, warm=True)


@pytest.fixture(params=WAIVERS, ids=["node", "controller"])
def download(request, lab, serve, tmp_path):
    """Locks an env with a conda package and a wheel, 4 MiB each, from a slow server."""
    url, name = f"{serve(tmp_path)}/slow", f"big{os.urandom(4).hex()}"
    package = {f"{name} 1 0": ([], {"share/big": os.urandom(4 << 20), "info/files": "share/big"})}
    make_channel(tmp_path / "slow/channel", package)
    wheel = make_wheel(tmp_path / "slow", "large", "1", files={"large/data": os.urandom(4 << 20)})
    (lab.folder / "env.yaml").write_text(
        f"channels: [conda-forge, '{url}/channel']\n"
        f"dependencies: [python=3.11, {name}, {{pip: ['{url}/{wheel.name}']}}]"
    )
    env = f"{{file: env.yaml, checks: [sleep 8], waive: {WAIVERS[request.param]}}}"
    write_site(lab, f"{ONE_ARCH}probe_timeout: 120\nenvs: {{ml: {env}}}")
    elsewhere = {"GPUPROV_CACHE": str(tmp_path / "cache")}
    locked = lab.gpuprov("lock", lab.inventory, "--no-read", "--env=ml", env=elsewhere)
    assert locked.returncode == 0, locked.stderr
    return request.param


def names_the_log(lab, output):
    log = f"{ROOT}/generations/ml_rome/builds/{generation(lab, 'ml_rome')}/log"
    assert PHASE in lab.path(log).read_text()
    return re.search(rf"ml_rome: running as job \d+ on gpu1, with its log in {log}", output)


def test_a_pipe_gets_lines(lab, download):
    output = deployed(lab)
    assert re.search(rf"{download}: [\d.]+( of [\d.]+)? MiB, [\d.]+ MiB/s\n", output), output
    assert float(re.search(rf"{download}: ([\d.]+) MiB in \d+ s", output)[1]) >= 8
    assert names_the_log(lab, output)
    assert output.count(f"ml_rome: {PHASE} [") == 1
    assert "\x1b" not in output
    assert len(re.findall(r"MiB/s|ml_rome: .* \[\d+:\d+\]", output)) < 20


def test_a_terminal_gets_bars(lab, download):
    shown = shown_on_a_terminal(lab.popen, "pyinfra", "-y", lab.inventory, "deploys/gpu_env.py")
    drawn, left = without_colour(shown), left_on_the_screen(shown)
    what = download.removeprefix("ml_rome: ")
    steps = re.findall(rf"{what} +[━╸╺]+ \S+ (\S+)(?: of \S+)? MiB, \S+ MiB/s", drawn)
    assert len(set(steps)) > 2, drawn
    assert re.search(rf"ml_rome +━+ \S+ {PHASE}", drawn)
    assert names_the_log(lab, left)
    assert "━" not in left
    assert PHASE not in left
    assert not re.search(r"^ +[-/|\\] ", left, re.MULTILINE), "pyinfra's spinner left a line"
