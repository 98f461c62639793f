"""Every command of a generated guide, run as it is written."""

import os
import re
import shlex

import pytest

from tests.integration.warm_root import TINY_ENV

OWN_MACHINE = "# On your own machine"
# The lab's config, which follows the pasted blocks, would hide ssh's default key.
LAPTOP_SSH = "ssh -F laptop_config -i ~/.ssh/id_ed25519"
COMMON = """
profiles: {tools: {modules: [GCC]}}
envs: {ml: {file: env.yaml, profile: tools}}
"""
MODULES = "modules: {GCC/11.2.0: {}, GCC/12.3.0: {default: true}}\n"
CLUSTER = """
scheduler: {partition: gpu, account: lab, gpu_request: feature}
login: {nodes: head}
compute: {rome: {nodes: gpu1, cpu: zen2, gpu: {model: A100, count: 2, type: A100}}}
groups: {vision: {members: [labadmin, labuser]}}
filesystems:
  /lustreFS: {type: lustre, work: data, quotas: {each_group: {space: 30T}}}
  /projects: {type: nfs, server: {node: head}, quotas: {each_user: {space: 20G}}}
"""
AS_ROOT = os.geteuid() == 0
USER = "labuser" if AS_ROOT else "labadmin"


def guide_of(lab):
    deployed = lab.deploy()
    assert deployed.returncode == 0, deployed.stderr
    done = lab.gpuprov("guide", lab.inventory, "--live")
    assert done.returncode == 0, done.stderr
    return done.stdout


def follow(lab, guide, node):
    """What the commands print, in one shell. A subshell with its own ssh config is the laptop."""
    script = ["set -e", "exec </dev/null"]
    for kind, block in re.findall(r"```(sh|ssh-config)\n(.*?)```", guide, re.DOTALL):
        if kind == "ssh-config":
            script.append(f"echo {shlex.quote(block.replace('YOUR_NAME', USER))} > pasted")
            script.append("cat ~/.ssh/id_ed25519.pub >> ~/.ssh/authorized_keys")  # the admin's part
        elif block.startswith(OWN_MACHINE):
            script.append(f'(\nssh() {{ command {LAPTOP_SSH} "$@"; }}\n{block})')
        else:
            script.append(block)
        if kind == "ssh-config" or block == "gpu_sshd config\n":
            script += ["gpu_sshd config >> pasted"] if kind == "sh" else []
            script.append("cat pasted /etc/ssh/ssh_config > laptop_config")
    host = lab.host(node, USER)
    done = host.run("timeout 900 bash -lc %s", "\n".join(script))
    assert done.rc == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
def test_a_clusters_guide(make_lab):
    site = CLUSTER + COMMON + f"system: {{sudo: {AS_ROOT}}}"
    lab = make_lab(site, {"env.yaml": TINY_ENV}, MODULES + f"sudo: {AS_ROOT}", warm=True)
    guide = guide_of(lab)
    assert "| `tools` | rome | `GCC` | `GCC/12.3.0` |" in guide

    said = follow(lab, guide, "head")

    assert "ended with status 0" in said
    assert "Disk quotas for grp vision" in said
    user = lab.host("head", USER)
    assert "['--epochs', '3']" in user.check_output("cat .gpu_submissions/hello.*.log")
    assert ("hello.sh", "CANCELLED") in [(job["JobName"], job["JobState"]) for job in lab.jobs()]
    user.check_output("sbatch --wait -o batch.log hello.sh")
    assert "Hello from /shared/gpuprov/" in user.file("batch.log").content_string

    lab.fault("gpu1", "down")
    done = lab.gpuprov("guide", lab.inventory, "--live")
    assert (done.returncode, done.stderr) == (3, "no node of class rome answered\n")
    assert "| `GCC` | unknown |" in done.stdout


@pytest.mark.slow
def test_a_lone_servers_guide(make_lab):
    hardware = "classes: {box: {gpu: {model: V100, count: 2}}}"
    site = "compute: {box: {nodes: box1}}" + COMMON
    lab = make_lab(site, {"env.yaml": TINY_ENV}, MODULES + hardware, warm=True)
    guide = guide_of(lab)
    assert re.search(r"\| `box1` \| 2 x .*V100", guide)

    said = follow(lab, guide, "box1")

    assert "ended with status 0" in said
    lab.host("box1", USER).check_output(
        "timeout 60 sh -c 'while pgrep -f \"idle[.]py\"; do sleep 0.2; done'"
    )
