"""What the tests of drivers and rollouts share."""

import json
import os
import re
import threading

import pytest

from tests.integration.administering import NEW, OLD, Admin
from tests.integration.warm_root import TINY_ENV

needs_root = pytest.mark.skipif(os.geteuid(), reason="only root can install packages")

RECORD = "/var/lib/gpuprov/maintenance.json"
SLURM = "scheduler: {partition: gpu}\nlogin: {nodes: head}"
SITE = """
{scheduler}
system: {{sudo: [compute]}}
probe_timeout: 120
compute:
  hopper:
    nodes: "{nodes}"
    cpu: zen2
    glibc: "2.28"
    gpu: {{model: H100, count: 2}}
    driver: {driver}
    install: {{driver: vendor, burn_in: 1, reboot_timeout: 120}}
"""
ENVS = "envs: {tiny: {file: env.yaml}}\n"
# The stand-in for libcuda computes on the CPU, so the lab's waiver can go.
LAB = "sudo: true\nsite: {waive: {computation: }}\n"


def cluster(make, nodes, *, scheduler=SLURM, envs=True, driver=OLD, system="debian12"):
    """Nodes whose driver was installed by hand. The site declares that one."""
    site = SITE.format(scheduler=scheduler, nodes=nodes, driver=driver)
    settings = f"{LAB}classes: {{hopper: {{os: {system}}}}}"
    lab = make(site + ENVS * envs, files={"env.yaml": TINY_ENV}, lab=settings, warm=envs)
    if envs:
        done = lab.deploy()
        assert done.returncode == 0, done.stderr
    return lab


def edit(lab, pattern, replacement):
    text, count = re.subn(pattern, replacement, lab.site_file.read_text())
    assert count
    lab.site_file.write_text(text)


def declare(lab, driver=NEW):
    edit(lab, r"driver: \d[\d.]*", f"driver: {driver}")
    lab.lab.refresh_packages()


def rollout(lab, *arguments, status=0, **options):
    done = lab.gpuprov("rollout", lab.site_file, "-y", *arguments, **options)
    assert (done.returncode, done.stderr) == (status, ""), done.stdout + done.stderr
    return done.stdout


def start_rollout(lab, *arguments, **options):
    command = "gpuprov", "rollout", lab.site_file, "-y", *arguments
    process = lab.popen(*command, **options)
    # A rollout waits without a limit, and so would a test that reads from it.
    watchdog = threading.Timer(900, process.kill)
    watchdog.daemon = True
    watchdog.start()
    return process


def read_until(process, text):
    said = ""
    while text not in said:
        line = process.stdout.readline()
        assert line, said
        said += line
    return said


def gpu_node(lab, *arguments, status=0):
    done = lab.deploy(*arguments, deploy="deploys/gpu_node.py")
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done.stderr


def loaded(lab, node):
    return Admin(lab, node)("cat /sys/module/nvidia/version /sys/module/amdgpu/version 2>&- || :")


def out_of_service(lab):
    """Slurm's reason for each node that is drained or down."""
    rows = lab.slurm("sinfo", "-hN", "-t", "drain,down", "-o", "%N %E").splitlines()
    return dict(row.split(" ", 1) for row in rows)


def install_findings(lab, *arguments):
    done = lab.gpuprov("drift", lab.site_file, "--json", *arguments)
    report = json.loads(done.stdout)
    assert not [each for each in report["unchecked"] if each["check"].startswith("install")]
    return {f["check"]: f for f in report["findings"] if f["check"].startswith("install")}


def boot_id(lab, node):
    return Admin(lab, node)("cat /proc/sys/kernel/random/boot_id")
