"""EMBL's cluster with sshd stopped on every compute node, beside the same cluster over ssh."""

import json
import re
from pathlib import Path

import pytest

from tests.integration.building import build_jobs, deployed, refused
from tests.integration.connecting import connecting, logins
from tests.integration.test_deploy import SHORT

pytestmark = pytest.mark.slow

COMPUTE = "gpu[4-23]"


def through(lab, via):
    return connecting(lab, via=via, queue_wait=300)


def said_of_nodes(output):
    """But for "Connected": a deploy through Slurm contacts no node until it has a question."""
    return sorted(re.findall(r"\[(?:gpu\d+|embl-login)\] +(?! |Connected).*", output))


def report(lab, command, env):
    done = lab.gpuprov(command, "--json", lab.site_file, env=env)
    return done.returncode, json.loads(done.stdout)


@pytest.fixture(scope="module")
def lab(make_module_lab):
    files = {"short.yaml": "dependencies: [python 3.11.*, tqdm, {pip: [iniconfig]}]"}
    lab = make_module_lab(Path("inventories/embl.py"), files=files, lab=SHORT)
    lab.fault(COMPUTE, "sshd-stopped")
    deployed(lab, env=through(lab, "slurm"))
    assert len(build_jobs(lab)) == 3
    assert not any(logins(lab, node) for node in lab.site.class_of)
    lab.clear_faults()
    return lab


def test_ssh_finds_nothing_to_add_to_the_deploy(lab):
    assert "] Success" not in deployed(lab, env=through(lab, "openssh"))


def test_deploy_drift_and_verify_say_the_same_of_faulty_nodes(lab):
    def seen(via):
        env = through(lab, via)
        deploy = said_of_nodes(refused(lab, env=env))
        return deploy, report(lab, "drift", env), report(lab, "verify", env)

    lab.fault("gpu14", "driver", "550.54.15")
    lab.fault("gpu7", "mismatch")
    lab.fault("gpu22", "ecc")
    deploy, drift, verify = seen("openssh")
    assert any(line.startswith("[gpu7]") and "Error" in line for line in deploy)
    for (status, said), faulty in ((drift, {"gpu7", "gpu14"}), (verify, {"gpu7", "gpu22"})):
        assert status == 1
        assert all(node in json.dumps(said["findings"]) for node in faulty)

    lab.fault(COMPUTE, "sshd-stopped")
    assert lab.run("ssh", "gpu11", "true").returncode == 255
    assert seen("slurm") == (deploy, drift, verify)
