import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("call", "said"),
    [
        ("envs.activation(ROOT, ['e'], {'a': 'n[1-2]', 'b': 'n[2-3]'})", "n2 is in both a and b"),
        ("envs.built(ROOT, env='e')", "missing a required argument: 'file'"),
        ("envs.built(ROOT, 'e', 'e.yml', from_module=['torch'])", "needs a profile"),
        ("conda.installed(ROOT, flavour='x')", 'unknown key "flavour"'),
        ("conda.installed(site='site.yaml')", "site_of(host)"),
    ],
)
def test_bad_arguments_fail_the_host_and_write_nothing(tmp_path, call, said):
    code = f"from gpuprov.operations import conda, envs\nROOT = '{tmp_path}/root'\n{call}"
    (tmp_path / "deploy.py").write_text(code)
    command = [sys.executable, "-m", "pyinfra", "-y", "@local", "deploy.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, said in done.stderr) == (1, True), done.stderr
    assert "Traceback" not in done.stderr
    assert not (tmp_path / "root").exists()
