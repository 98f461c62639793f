"""ROOT/bin/gpu_health under a real slurmd. The GPUs are stand-ins."""

import os
import time

import pytest

from gpuprov.lab.plan import CONTROLLER
from tests.integration.warm_root import ROOT

SITE = """
    tool: true
    scheduler: {partition: gpu}
    login: {nodes: head}
    compute: {a100: {nodes: "gpu[1-2]", cpu: zen2, gpu: {model: A100, count: 2}}}
"""


@pytest.mark.slow
def test_slurmd_drains_the_faulty_node_alone_and_only_when_asked(make_lab):
    lab = make_lab(SITE, warm=True)
    deployed = lab.deploy()
    assert deployed.returncode == 0, deployed.stderr

    def drained():
        return lab.slurm("sinfo", "--noheader", "--states=drain", "--format=%N %E").strip()

    lab.fault("gpu2", "ecc")
    assert lab.host("gpu1", "labuser").run(f"{ROOT}/bin/gpu_health").rc == 0
    unasked = lab.host("gpu2").run(f"{ROOT}/bin/gpu_health")
    assert (unasked.rc, "uncorrected" in unasked.stdout, drained()) == (1, True, "")

    program = lab.path("/shared/health")
    done = "touch /shared/checked-$SLURMD_NODENAME"
    program.write_text(f"#!/bin/sh\n{ROOT}/bin/gpu_health --drain\n{done}\n")
    program.chmod(0o755)
    with (lab.lab.folder.common / "slurm/slurm.conf").open("a") as conf:
        conf.write("HealthCheckProgram=/shared/health\nHealthCheckInterval=30\n")
    for nodes in (CONTROLLER, "gpu[1-2]"):
        lab.fault(nodes, "reboot")
    deadline = time.monotonic() + 300
    while not (drained() and lab.path("/shared/checked-gpu1").exists()):
        assert time.monotonic() < deadline
        time.sleep(1)
    assert drained().startswith("gpu2 gpuprov: nvidia.ecc: ")


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() != 0, reason="only root may write to a node's /run")
def test_an_xid_drains_once_and_a_new_one_drains_again(make_lab):
    lab = make_lab(SITE, warm=True)
    deployed = lab.deploy()
    assert deployed.returncode == 0, deployed.stderr
    root = lab.host("gpu2", "root")

    def reason_after(options):
        assert root.run(f"{ROOT}/bin/gpu_health {options}").rc in (0, 1)
        return lab.slurm("sinfo", "--noheader", "--states=drain", "--format=%E").strip()

    def update(*values):
        lab.slurm("scontrol", "update", "NodeName=gpu2", *values)

    lab.fault("gpu2", "xid", 119)
    assert "Xid 119" in reason_after("--drain")
    update("State=RESUME")
    assert reason_after("--drain") == ""
    verified = lab.gpuprov("verify", lab.inventory, "--health-only")
    assert (verified.returncode, "before its repair" in verified.stdout) == (0, True)

    lab.fault("gpu2", "xid", 119)
    assert "Xid 119" in reason_after("--drain")
    update("State=RESUME")

    update("State=DRAIN", "Reason=new disk")
    lab.fault("gpu2", "xid", 119)
    assert reason_after("--drain") == "new disk"
    update("State=RESUME")
    assert root.run(f"{ROOT}/bin/gpu_health --nhc").rc == 1

    update("State=DRAIN", 'Reason=NHC: check_cmd_status:  1 returned by "gpu_health --nhc".')
    assert root.run(f"{ROOT}/bin/gpu_health --nhc").rc == 1
    update("State=RESUME")
    assert root.run(f"{ROOT}/bin/gpu_health --nhc").rc == 0
