"""docs/first-site.md, followed word for word."""

import os
import re
import subprocess
import sys

import pytest

from tests.conftest import CHECKOUT


@pytest.mark.slow
def test_the_first_site_page(tmp_path):
    page = (CHECKOUT / "docs/first-site.md").read_text()
    *before, enter_lab, in_lab = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)
    # A user types these at the lab's prompt. Here they come from a file, as ssh would eat stdin.
    (tmp_path / "typed").write_text(in_lab)
    script = "".join([*before, f"{enter_lab.strip()} -e {tmp_path}/typed"])
    env = os.environ | {
        "PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}",
        "GPUPROV_LAB_TOOLS": str(CHECKOUT / ".cache/lab-tools"),
    }
    done = subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Python 3.12" in done.stdout
    assert "submit_gpu_job" in (tmp_path / "mysite/GUIDE.md").read_text()
