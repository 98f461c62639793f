"""Nodes whose bash is 4.4, as RHEL 8's is. Their sh is this machine's, which on Debian is dash."""

import os

import pytest

from tests.integration.building import deployed, output_in_env
from tests.integration.warm_root import ROOT, TINY_ENV

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(os.geteuid() != 0, reason="a lab without root cannot mount"),
]

SITE = """
scheduler: {partition: gpu}
login: {nodes: head}
compute: {rome: {nodes: gpu1, cpu: zen2, gpu: {model: A100}}}
profiles:
  gcc: {steps: [purge, {load: GCC}, {compute: {HERE: uname -n}}, {append: {FLAGS: -O2}}]}
envs:
  ml: {file: env.yaml, profile: gcc, checks: ['test -n "$EBROOTGCC"']}
"""
LAB = "modules: {GCC/12: {}, bash/4.4: {conda: [bash=4.4]}}"


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = make_module_lab(SITE, files={"env.yaml": TINY_ENV}, lab=LAB, warm=True)
    for node in lab.site.nodes:
        replace = "mount -n --bind /easybuild/*/software/bash/4.4/bin/bash /bin/bash"
        lab.host(node, "root").check_output(replace)
        assert lab.host(node).check_output("echo $BASH_VERSION").startswith("4.4")
    deployed(lab)
    return lab


@pytest.mark.parametrize("name", ["", "ml"])
def test_activation(lab, name):
    shown = output_in_env(lab.host("gpu1"), "echo $LOADEDMODULES $HERE $FLAGS", name=name)
    assert shown == "GCC/12 gpu1 -O2"


def test_a_scripts_own_arguments_name_no_env(lab):
    script = f"source {ROOT}/bin/activate_gpu_env; echo $GPU_PY"
    assert "ml_rome" in lab.host("gpu1").check_output("bash -euc %s script other", script)


def test_a_job(lab):
    head = lab.host("head")
    head.check_output(f"{ROOT}/bin/submit_gpu_job touch %s --wait", "two\nlines")
    assert head.run("test -e %s", "two\nlines").succeeded


def test_drift_and_verify(lab):
    assert lab.gpuprov("drift", lab.site_file).returncode == 0
    verified = lab.gpuprov("verify", lab.site_file)
    assert verified.returncode in (0, 3), verified.stdout
