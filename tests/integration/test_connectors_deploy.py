"""The whole deploy, with real packages, over the harder ways to a cluster."""

import json
import re
import shutil

import pytest

from tests.integration.connecting import (
    connecting,
    needing_an_open_master,
    needing_host_certificates,
)

pytestmark = pytest.mark.slow

SITE = """
    scheduler: {partition: gpu, gpu_request: feature}
    login: {nodes: head}
    compute:
      haswell: {nodes: gpu1, cpu: haswell, gpu: {model: V100, count: 2, type: V100}}
      rome: {nodes: "gpu[2-3]", cpu: zen2, gpu: {model: A100, count: 4, type: A100}}
    envs: {tiny: {file: tiny.yaml}}
"""


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = make_module_lab(SITE, files={"tiny.yaml": "dependencies: [python=3.12]"})
    lab.fault("gpu[1-3]", "sshd-stopped")
    done = lab.deploy(env=connecting(lab, via="slurm"))
    assert done.returncode == 0, done.stderr
    lab.clear_faults()
    return lab


def test_ssh_finds_nothing_to_add_to_a_deploy_through_slurm(lab):
    done = lab.deploy(env=connecting(lab))
    assert done.returncode == 0, done.stderr
    assert "] Success" not in done.stderr
    assert lab.host("gpu3").run("/shared/gpuprov/envs/tiny_rome/bin/python -V").succeeded


def test_a_faulty_node_looks_the_same_through_slurm_as_over_ssh(lab):
    def seen(via):
        env = connecting(lab, via=via)
        deploy = lab.deploy(env=env)
        facts = json.loads(lab.gpuprov("facts", "--json", lab.site_file, env=env).stdout)
        return deploy.returncode, sorted(re.findall(r"\[gpu\d\].*", deploy.stderr)), facts

    lab.fault("gpu3", "gpu-count", 3)
    try:
        over_ssh = seen("openssh")
        lab.fault("gpu[1-3]", "sshd-stopped")
        assert seen("slurm") == over_ssh
    finally:
        lab.clear_faults()
    assert over_ssh[0] == 1
    assert len(over_ssh[2]["nodes"]["gpu3"]["gpus"]) == 3


@pytest.mark.parametrize("site", [needing_host_certificates, needing_an_open_master])
def test_a_site_that_only_openssh_can_reach_deploys(lab, site, tmp_path_factory):
    shutil.rmtree(lab.path("/shared/gpuprov/bin"))
    with site(lab, tmp_path_factory.mktemp("s")) as env:
        done = lab.deploy(env=env)
    assert done.returncode == 0, done.stderr
    assert lab.host("gpu1").file("/shared/gpuprov/bin/activate_gpu_env").exists
